from typing import Annotated
from uuid import UUID

from django.utils.translation import gettext as _
from pydantic import Field

from approvals.access import deciding_user, load_request
from approvals.actions import _transitions as transitions
from approvals.actions._waiting import waiting_fields
from approvals.actors import Actor
from approvals.arguments.secrets import blotter
from approvals.audit.vocabulary import Action
from approvals.errors import InvalidInput, WrongStatus
from approvals.in_force import in_force
from approvals.inputs import Input, Storable, Text
from approvals.models import Request, Status
from approvals.quorum import deciders
from approvals.transactions import writing


class Handover(Input):
    to: Annotated[str, Field(max_length=150), Storable]
    note: Text = ""


def hand_over(request_id: UUID, handover: Handover, *, actor: Actor) -> Request:
    """Moves a request from one reviewer's queue to the top of another's. Whoever could decide it still can."""
    with writing("hand_over"):
        request = load_request(request_id)
        reviewer = deciding_user(actor, request)
        if request.status != Status.PENDING:
            raise WrongStatus(f"The request is {request.status}, not pending.", request_status=request.status)
        if handover.to not in colleagues(request, reviewer.username):
            raise InvalidInput(_("to: it must be a colleague who may decide this request, and has not approved it."))
        note = blotter([request])(handover.note)
        fields = waiting_fields(request, handed_by=reviewer.username, handed_to=handover.to, handover_note=note)
        transitions.change(
            request, Action.HANDED_OVER, actor=actor, details={"to": handover.to, "note": note}, **fields
        )
        return request


def colleagues(request: Request, username: str) -> list[str]:
    able = deciders(request, request.demands, in_force().users.values())
    return [user.username for user in able if user.username not in (username, *request.voters)]
