from uuid import UUID

from approvals.actions import _transitions as transitions
from approvals.actors import Actor
from approvals.audit.vocabulary import Action
from approvals.models import Request, Status


def note_message(run: UUID, step: int, *, actor: Actor) -> None:
    """Inside the action that adds a message to a run: its pending requests may no longer be wanted, so they say so."""
    for request in Request.objects.filter(run=run, status=Status.PENDING).select_related("current"):
        transitions.change(request, Action.MESSAGE_ARRIVED, actor=actor, details={"step": step}, has_new_message=True)
