from uuid import UUID

from django.utils import timezone

from approvals.actions import _transitions as transitions
from approvals.actions.settle import lose_attempt
from approvals.actors import SYSTEM
from approvals.audit.vocabulary import Action
from approvals.models import Request, Status
from approvals.transactions import writing

_REASONS: dict[str, str] = {
    Status.PENDING: "Nobody decided before the deadline.",
    Status.APPROVED: "The approval lapsed before the action was started.",
}


def lapse(request_id: UUID) -> None:
    """Does what the passing of a request's deadline, approval or lease calls for, if one has passed."""
    with writing("lapse"):
        request = transitions.load(request_id)
        if request.status == Status.EXECUTING and request.attempt and _is_overdue(request):
            lose_attempt(request, "The executor stopped answering after it had claimed the request.")
        else:
            expire(request)


def expire(request: Request) -> bool:
    """Inside an action: expires a request that has waited too long, and says whether it did."""
    if request.status not in _REASONS or not _is_overdue(request):
        return False
    transitions.end_undone(request, Action.EXPIRED, Status.EXPIRED, actor=SYSTEM, reason=_REASONS[request.status])
    return True


def _is_overdue(request: Request) -> bool:
    return request.due_at is not None and request.due_at <= timezone.now()
