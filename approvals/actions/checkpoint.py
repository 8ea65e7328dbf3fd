import json
import os
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from approvals import limits
from approvals.actors import Actor
from approvals.audit.chain import append, next_entry, record
from approvals.audit.export import as_jsonl
from approvals.audit.format import Line, line_of
from approvals.audit.signing import public_key, signature_details
from approvals.audit.vocabulary import Action
from approvals.models import AuditEntry
from approvals.transactions import locked_head, writing


def checkpoint(*, actor: Actor) -> Line:
    """Signs the log as it stands. A copy kept elsewhere reveals a later truncation or rewrite."""
    with writing("checkpoint"):
        head = locked_head()
        entry, log = next_entry(head, Action.CHECKPOINT, actor), str(head.log)
        line = line_of(append(entry, signature_details(entry, log)), log)
    # The data folder keeps the latest, out of reach of someone who has only the database.
    draft = latest_checkpoint_file().with_suffix(f".{os.getpid()}")
    draft.write_text(as_jsonl(line), encoding="ascii")
    draft.replace(latest_checkpoint_file())
    return line


def latest_checkpoint_file() -> Path:
    return Path(settings.SAYSO_HOME) / "checkpoint.jsonl"


def adopt_key(*, actor: Actor, replacing: bool = False) -> bool:
    """Ties the log to this data folder's signing key. False if it is tied to another, and that may not be replaced."""
    if (adopted := _adopted_key()) and not replacing:
        return adopted == public_key()
    key = public_key()
    with writing("adopt_key"):
        if (adopted := _adopted_key()) is None or (replacing and adopted != key):
            record(Action.KEY_ADOPTED, actor=actor, details={"public_key": key})
        return replacing or adopted in (None, key)


def _adopted_key() -> str | None:
    adoptions = AuditEntry.objects.filter(action=Action.KEY_ADOPTED).exclude(details="").order_by("seq")
    details = adoptions.values_list("details", flat=True).last()
    return json.loads(details)["public_key"] if details else None


def checkpoint_is_due() -> bool:
    entries = AuditEntry.objects.order_by("seq")
    signed = entries.filter(action=Action.CHECKPOINT).values_list("seq", flat=True).last() or 0
    oldest_unsigned = entries.filter(seq__gt=signed).values_list("at", flat=True).first()
    return oldest_unsigned is not None and timezone.now() - oldest_unsigned >= limits.CHECKPOINT_INTERVAL
