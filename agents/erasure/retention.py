"""The server's own part: it applies the retention age, and finishes what any erasure has left."""

import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from django.conf import settings
from django.utils import timezone
from filelock import FileLock, Timeout

from agents.actions.erase import erase
from agents.erasure.leftovers import clear_leftovers, due_leftovers
from agents.erasure.selection import Work
from agents.wakeups import wake_retention
from approvals.actors import SYSTEM
from approvals.arguments import schemas
from approvals.audit.vocabulary import Action
from approvals.desk.listing import drop_rendered_rows
from approvals.models import AuditEntry

logger = logging.getLogger(__name__)


class Retention:
    """For the sweep. The work itself goes to a worker, so the sweep never waits for it."""

    def __init__(self) -> None:
        self._last_erasure: int | None = None

    def look(self) -> None:
        if settings.SAYSO_RETENTION_DAYS or due_leftovers().exists():
            wake_retention()
        last = AuditEntry.objects.filter(action=Action.ERASED).order_by("seq").values_list("seq", flat=True).last()
        if last != self._last_erasure:
            self._last_erasure = last
            _drop_copies()


def apply_retention() -> None:
    with suppress(Timeout), FileLock(settings.SAYSO_HOME / "retention.lock", blocking=False):
        try:
            if days := settings.SAYSO_RETENTION_DAYS:
                # A day's work at a time, because the search index is refilled after any erasure.
                midnight = datetime.combine(timezone.now().astimezone(UTC).date(), time(), UTC)
                erase(Work(midnight - timedelta(days=days)), actor=SYSTEM)
        finally:
            for problem in clear_leftovers():
                logger.warning("An erasure is not finished, and will be tried again. %s", problem)


def _drop_copies() -> None:
    """None of them is shown or recalled again, but they would stay in this process's memory."""
    drop_rendered_rows()
    schemas.load.cache_clear()
    if indexes := sys.modules.get("agents.memory.indexes"):  # importing it would bring numpy
        indexes.drop_all()
