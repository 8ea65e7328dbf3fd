"""The claim is the last check before an effect, and it has one winner."""

import secrets
from datetime import timedelta
from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from approvals import limits
from approvals.access import can_decide, require_requester
from approvals.actions import _transitions as transitions
from approvals.actions.expire import expire
from approvals.actions.settle import give_up
from approvals.actors import SYSTEM, WORKER, Actor
from approvals.arguments.calls import prepare
from approvals.audit.vocabulary import Action
from approvals.errors import NotClaimable, Refusal
from approvals.inputs import Input, Key, Seconds
from approvals.models import Executor, Request, Role, Status, Then, Tool
from approvals.rules.judge import Verdict, judge
from approvals.text import storable
from approvals.transactions import writing


class Lease(Input):
    attempt: Key = ""
    lease_seconds: Annotated[Seconds, Field(le=limits.LONGEST_LEASE_SECONDS)] = limits.LEASE_SECONDS


def claim(request_id: UUID, lease: Lease, *, actor: Actor) -> Request:
    """Returns the request to the one caller that may execute it, and raises NotClaimable for every other."""
    with writing("claim"):
        request = transitions.load(request_id)
        if actor is not WORKER:
            require_requester(actor, request)
        if (request.executor == Executor.WORKER) != (actor is WORKER):
            raise NotClaimable(f"Only its {request.executor} may claim this request.", request_status=request.status)
        if lease.attempt and lease.attempt == request.attempt and renew(request.pk, lease):  # its reply was lost
            return transitions.load(request_id)
        if _may_start(request) or _may_retry(request):
            transitions.change(
                request,
                Action.CLAIMED,
                actor=actor,
                details={"attempt": request.attempts + 1, "lease_seconds": lease.lease_seconds},
                status=Status.EXECUTING,
                attempt=lease.attempt or secrets.token_hex(16),
                attempts=request.attempts + 1,
                due_at=timezone.now() + timedelta(seconds=lease.lease_seconds),
            )
            return request
    # Raised after the commit: what the checks changed must stay changed.
    cause = request.current.note if request.status == Status.PENDING else "" if request.attempts else request.comment
    raise NotClaimable(f"The request is {request.status}. {cause}".strip(), request_status=request.status)


def renew(request_id: UUID, lease: Lease) -> bool:
    """Extends a lease that is still alive. Bookkeeping, so it isn't audited."""
    with transaction.atomic():
        now = timezone.now()
        held = Request.objects.filter(pk=request_id, status=Status.EXECUTING, attempt=lease.attempt, due_at__gt=now)
        return bool(held.update(due_at=now + timedelta(seconds=lease.lease_seconds)))


def _may_start(request: Request) -> bool:
    """Whether the approval still holds. If it doesn't, the request is moved to where it now belongs."""
    if request.status != Status.APPROVED or expire(request):
        return False
    tool, verdict = _today(request)
    if not request.requester.has_role(Role.REQUESTER):
        reason = "Its requester may no longer file requests."
        transitions.end_undone(request, Action.CANCELLED, Status.CANCELLED, actor=SYSTEM, reason=reason)
    elif verdict.then == Then.DENY:
        transitions.reject(request, actor=verdict.actor, comment=verdict.denial)
    elif tool and not tool.active:
        transitions.reject(request, actor=SYSTEM, comment="The tool has been turned off.")
    elif doubt := _doubt(request, tool, verdict):
        _reopen(request, tool, doubt)
    return request.status == Status.APPROVED


def _may_retry(request: Request) -> bool:
    """Whether a repeatable call's next attempt is due, and its approval still holds."""
    if request.status != Status.EXECUTING or request.attempt or not request.due_at or request.due_at > timezone.now():
        return False
    tool, verdict = _today(request)
    approved_at = max(request.current.decisions.values_list("created_at", flat=True))
    if (
        request.requester.has_role(Role.REQUESTER)
        and verdict.then != Then.DENY
        and (tool is None or tool.active)
        and not _doubt(request, tool, verdict)
        and timezone.now() < approved_at + limits.APPROVAL_STAYS_FRESH
    ):
        return True
    give_up(request, "An attempt is in doubt, and the approval no longer holds for another.")
    return False


def _today(request: Request) -> tuple[Tool | None, Verdict]:
    tool = Tool.objects.filter(name=request.tool).first()
    return tool, judge(request, request.current.arguments, risk=tool.risk if tool else None)


def _doubt(request: Request, tool: Tool | None, verdict: Verdict) -> str:
    """Why a person must look at an approved request again, if they must."""
    if tool and tool.version != request.tool_version:
        return "The tool changed after this was proposed."
    voters = [decision.reviewer for decision in request.current.decisions.select_related("reviewer")]
    if not any(voters) and verdict.then != Then.ALLOW:
        return "A rule allowed this, but today's rules don't."
    for voter in voters:
        if voter and not can_decide(voter, request):
            return f"{voter.username} approved this, but is no longer a reviewer."
    return ""


def _reopen(request: Request, tool: Tool | None, note: str) -> None:
    fields = transitions.tool_fields(tool) if tool else {}
    try:
        parameters = fields.get("parameters", request.parameters)
        # The one time that a tool's validators run under the lock. It is rare, and the reviewer must see their values.
        arguments = prepare(request.current.arguments, name=request.tool, parameters=parameters, tool=tool)
    except Refusal as refusal:
        cause = storable(f"{note} The arguments no longer fit: {refusal.detail}")
        transitions.reject(request, actor=SYSTEM, comment=cause)
        return
    if request.expires_at <= timezone.now():  # it was decided in time, so it gets as long again
        fields["expires_at"] = timezone.now() + min(request.expires_at - request.created_at, limits.REQUEST_WAITS)
    for name, value in fields.items():
        setattr(request, name, value)
    verdict = judge(request, arguments.value)
    details = transitions.add_revision(request, request.current.number + 1, arguments, verdict, note=note)
    transitions.change(
        request,
        Action.REOPENED,
        actor=SYSTEM,
        details=details | {"reason": note},
        status=Status.PENDING,
        due_at=request.expires_at,
        current=request.current,
        decided_by="",
        decided_seq=None,
        comment="",
        **fields,
        **transitions.listing_fields(request, arguments, tool),
    )
