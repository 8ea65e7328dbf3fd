from typing import Annotated
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field, model_validator

from approvals import limits
from approvals.access import hidden_tools, require_role, sees_others, visible_request, visible_requests
from approvals.actions.cancel import cancel
from approvals.actions.claim import Lease, claim
from approvals.actions.decide import Vote, decide
from approvals.actions.hand_over import Handover, hand_over
from approvals.actions.propose import Proposal, propose
from approvals.actions.resolve import Resolution, resolve
from approvals.actions.reveal import reveal
from approvals.actions.settle import Result, settle
from approvals.api.documents import request_document
from approvals.api.protocol import Wait, actor_of, answer, caller, idempotency_key
from approvals.canonical import Verbatim, dumps
from approvals.inputs import Input, Text
from approvals.models import Request, Role, Status

router = Router()


class Listing(BaseModel):
    status: Status | None = None
    run: UUID | None = None
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_SIZE)] = 50
    cursor: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if value != ""}


class Withdrawal(Input):
    reason: Text = ""


@router.post("")
def create_request(request: HttpRequest, proposal: Proposal) -> HttpResponse:
    filed, is_new = propose(proposal, actor=actor_of(request), idempotency_key=idempotency_key(request))
    return _answer(request, filed, 201 if is_new else 200)


@router.get("")
def list_requests(request: HttpRequest, listing: Query[Listing]) -> HttpResponse:
    """Oldest first. A page of very large requests ends early, with a `next`."""
    found = visible_requests(caller(request)).filter(created_seq__gt=listing.cursor)
    found = found.filter(**listing.model_dump(include={"status"}, exclude_none=True))
    if listing.run:
        found = found.filter(Q(run=listing.run) | Q(tree=listing.run))
    items: list[Verbatim] = []
    size, cursor = 0, listing.cursor
    for item in found.order_by("created_seq")[: listing.limit + 1].iterator(chunk_size=20):
        if len(items) == listing.limit or size > limits.PAGE_BYTES:
            return answer({"items": items, "next": str(cursor)})
        items.append(Verbatim(dumps(request_document(item, caller(request)), sort_keys=False)))
        size, cursor = size + len(items[-1]), item.created_seq
    return answer({"items": items, "next": None})


@router.get("/{uuid:request_id}")
def get_request(request: HttpRequest, request_id: UUID, wait: Wait = 0) -> HttpResponse:
    found = visible_request(caller(request), request_id)
    return _answer(request, found, wait=wait if found.status == Status.PENDING else 0)


@router.post("/{uuid:request_id}/decisions")
def decide_request(request: HttpRequest, request_id: UUID, vote: Vote) -> HttpResponse:
    _admit(request, request_id, Role.REVIEWER)
    return _answer(request, decide(request_id, vote, actor=actor_of(request)))


@router.post("/{uuid:request_id}/handover")
def hand_request_over(request: HttpRequest, request_id: UUID, handover: Handover) -> HttpResponse:
    _admit(request, request_id, Role.REVIEWER)
    return _answer(request, hand_over(request_id, handover, actor=actor_of(request)))


@router.post("/{uuid:request_id}/claim")
def claim_request(request: HttpRequest, request_id: UUID, lease: Lease | None = None) -> HttpResponse:
    _admit(request, request_id, Role.REQUESTER)
    return _answer(request, claim(request_id, lease or Lease(), actor=actor_of(request)))


@router.post("/{uuid:request_id}/result")
def report_result(request: HttpRequest, request_id: UUID, result: Result) -> HttpResponse:
    _admit(request, request_id, Role.REQUESTER)
    return _answer(request, settle(request_id, result, actor=actor_of(request)))


@router.post("/{uuid:request_id}/resolution")
def resolve_request(request: HttpRequest, request_id: UUID, resolution: Resolution) -> HttpResponse:
    _admit(request, request_id, Role.REVIEWER)
    return _answer(request, resolve(request_id, resolution, actor=actor_of(request)))


@router.post("/{uuid:request_id}/cancel")
def cancel_request(request: HttpRequest, request_id: UUID, withdrawal: Withdrawal | None = None) -> HttpResponse:
    _admit(request, request_id, Role.REQUESTER)
    reason = withdrawal.reason if withdrawal else ""
    return _answer(request, cancel(request_id, actor=actor_of(request), reason=reason))


@router.post("/{uuid:request_id}/reveal")
def reveal_request(request: HttpRequest, request_id: UUID) -> HttpResponse:
    return answer(request_document(reveal(request_id, actor=actor_of(request)), caller(request), revealed=True))


def _answer(request: HttpRequest, item: Request, status: int = 200, *, wait: float = 0) -> HttpResponse:
    return answer(request_document(item, caller(request)), status, wait=wait)


def _admit(request: HttpRequest, request_id: UUID, role: Role) -> None:
    """Refuses before the lock is taken, and never reveals that someone else's request exists."""
    user = caller(request)
    if not sees_others(user) or hidden_tools(user):
        visible_request(user, request_id)
    require_role(user, role)
