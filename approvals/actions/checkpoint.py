from django.utils import timezone

from approvals import limits
from approvals.actors import Actor
from approvals.audit.chain import append, next_entry
from approvals.audit.format import Line, line_of
from approvals.audit.signing import signature_details
from approvals.audit.vocabulary import Action
from approvals.models import AuditEntry
from approvals.transactions import locked_head, writing


def checkpoint(*, actor: Actor) -> Line:
    """Signs the log as it stands. A copy kept elsewhere reveals a later truncation or rewrite."""
    with writing("checkpoint"):
        head = locked_head()
        entry, log = next_entry(head, Action.CHECKPOINT, actor), str(head.log)
        return line_of(append(entry, signature_details(entry, log)), log)


def checkpoint_is_due() -> bool:
    entries = AuditEntry.objects.order_by("seq")
    signed = entries.filter(action=Action.CHECKPOINT).values_list("seq", flat=True).last() or 0
    oldest_unsigned = entries.filter(seq__gt=signed).values_list("at", flat=True).first()
    return oldest_unsigned is not None and timezone.now() - oldest_unsigned >= limits.CHECKPOINT_INTERVAL
