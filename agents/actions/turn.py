"""A worker's hold on a run for one model turn, and what it may write while it holds it."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.actions.end import end
from agents.actions.wake import queue_if_settled
from agents.calls import Invalid
from agents.costs import picodollars
from agents.models import Run, RunStatus, Step
from agents.models.runs import StoredCall
from agents.providers.replies import Reply
from agents.tools import ask
from approvals import limits
from approvals.actions.propose import Checked, Origin, file_request
from approvals.actors import WORKER, Actor, Via
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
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


def take_turn(run_id: UUID) -> Turn | None:
    """Leases a run that is queued, or whose last worker has died. Bookkeeping, so it isn't audited."""
    due = Run.objects.filter(pk=run_id, due_at__lte=timezone.now())
    with transaction.atomic():
        if not due.update(status=RunStatus.RUNNING, fence=F("fence") + 1, due_at=_lease_end()):
            return None
        run = Run.objects.select_related("requester", "definition__assistant", "definition__model__provider").get(
            pk=run_id
        )
        fault_point("take_turn:before")
    fault_point("take_turn:after")
    return Turn(run)


def renew_turn(turn: Turn) -> bool:
    with transaction.atomic():
        return bool(turn.held.update(due_at=_lease_end()))


def store_reply(turn: Turn, reply: Reply, calls: list[Checked | Invalid]) -> None:
    """Stores a reply and all its requests together. The run then waits for them, or ends if there are no calls."""
    run = turn.run
    with writing("store_reply"):
        _check_lease(turn)
        number = run.next_step_number()
        usage = _usage(run, reply)
        author = run.definition.model.name
        invalid = [call.error for call in calls if isinstance(call, Invalid)]
        details = {"step": number, "model": author, "text": reply.text, "invalid_calls": invalid, **usage}
        record(Action.RUN_STEPPED, actor=WORKER, run=run.pk, details=details)
        content = json.dumps({"text": reply.text, "calls": [_file(run, call) for call in calls]})
        now = timezone.now()
        run.steps.create(
            number=number, kind=Step.Kind.REPLY, content_json=content, author=author, created_at=now, **usage
        )
        if calls:
            turn.held.update(status=RunStatus.WAITING, due_at=None)
            queue_if_settled(run.pk)
        elif reply.was_cut:
            end(run, RunStatus.FAILED, actor=WORKER, error="The model's answer was cut off at its token limit.")
        else:
            end(run, RunStatus.COMPLETED, actor=WORKER, output=reply.text)


def fail_run(turn: Turn, cause: str) -> None:
    with writing("fail_run"):
        _check_lease(turn)
        end(turn.run, RunStatus.FAILED, actor=WORKER, error=cause)


def _check_lease(turn: Turn) -> None:
    # Locks the row too: taking a lease doesn't wait for the head of the log.
    if not turn.held.select_for_update().values_list("pk"):
        raise LeaseLost


def _file(run: Run, call: Checked | Invalid) -> StoredCall:
    if isinstance(call, Invalid):
        return StoredCall(name=call.name, error=call.error)
    origin = Origin(run.pk, run.pk, run.definition.assistant.name, run.last_message_seq)
    request = file_request(call, actor=Actor.of(run.requester, Via.ASSISTANT), origin=origin)
    return StoredCall(name=request.tool or ask.NAME, request=str(request.pk))


def _usage(run: Run, reply: Reply) -> dict[str, Any]:
    cost = None
    if reply.input_tokens is not None and reply.output_tokens is not None:
        cost = picodollars(run.definition.model, reply.input_tokens, reply.output_tokens)
    return {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens, "cost_picodollars": cost}


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=limits.LEASE_SECONDS)
