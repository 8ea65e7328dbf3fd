"""A worker's hold on a run for one call to a model. Taking it, keeping it and putting it off are bookkeeping."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.actions.budget import ask_to_raise, reached_budget
from agents.actions.end import end
from agents.models import Run, RunStatus
from agents.wakeups import wake_run, wake_run_later
from approvals import limits
from approvals.actors import WORKER
from approvals.faults import fault_point
from approvals.transactions import writing


class LeaseLost(Exception):
    """The run was cancelled, or another worker has taken it over."""


@dataclass(frozen=True)
class Turn:
    run: Run

    @property
    def held(self) -> QuerySet[Run]:
        return Run.objects.filter(pk=self.run.pk, status=RunStatus.RUNNING, fence=self.run.fence)

    def check(self) -> None:
        """Inside an action. It locks the row too: taking a lease doesn't wait for the head of the log."""
        if not self.held.select_for_update().values_list("pk"):
            raise LeaseLost


def take_turn(run_id: UUID) -> Turn | None:
    """Leases a run that is due, or whose last worker has died."""
    due = Run.objects.filter(pk=run_id, due_at__lte=timezone.now())
    related = ("requester", "definition__assistant", "definition__model__provider")
    with transaction.atomic():
        if not due.update(
            status=RunStatus.RUNNING, fence=F("fence") + 1, due_at=_lease_end(), provider="", budget="", draft=""
        ):
            return None
        run = Run.objects.select_related(*related).get(pk=run_id)
        fault_point("take_turn:before")
    fault_point("take_turn:after")
    return Turn(run)


def renew_turn(turn: Turn) -> bool:
    with transaction.atomic():
        return bool(turn.held.update(due_at=_lease_end()))


def show_draft(turn: Turn, text: str) -> bool:
    with transaction.atomic():
        return bool(turn.held.update(draft=text))


def put_off(turn: Turn, until: datetime | None = None, *, waits_for: str = "", **fields: Any) -> None:
    """Lets go of the worker. Without a time, the run is due again at once."""
    with transaction.atomic():
        turn.held.update(
            status=RunStatus.QUEUED, due_at=until or timezone.now(), waits_for=waits_for, draft="", **fields
        )
        wake_run_later() if until else wake_run(turn.run.pk)


def waits_for_budget(turn: Turn) -> bool:
    if not reached_budget(turn.run):
        return False
    with writing("hold_run"):
        turn.check()
        if budget := reached_budget(turn.run):  # again, as it may just have been raised
            turn.held.update(status=RunStatus.WAITING, due_at=None, budget=budget.key)
            ask_to_raise(turn.run, budget)
        return budget is not None


def fail_run(turn: Turn, cause: str) -> None:
    with writing("fail_run"):
        turn.check()
        end(turn.run, RunStatus.FAILED, actor=WORKER, error=cause)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=limits.LEASE_SECONDS)
