from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Router

from agents.access import visible_run
from agents.actions.end import cancel_run
from agents.actions.message import Message, send_message
from agents.actions.resume import resume_run
from agents.actions.start import Assignment, start_run
from agents.models import Run, RunStatus, Step
from agents.usage.costs import Usage
from approvals.api.documents import moment
from approvals.api.protocol import Wait, actor_of, answer, caller, idempotency_key
from approvals.canonical import Verbatim
from approvals.links import absolute
from approvals.prepared import prepared

router = Router()


@router.post("")
def create_run(request: HttpRequest, assignment: Assignment) -> HttpResponse:
    run, is_new = start_run(assignment, actor=actor_of(request), idempotency_key=idempotency_key(request))
    return answer(run_document(run), 201 if is_new else 200)


@router.get("/{uuid:run_id}")
def get_run(request: HttpRequest, run_id: UUID, wait: Wait = 0) -> HttpResponse:
    run = visible_run(caller(request), run_id)
    return answer(run_document(run), wait=wait if run.is_active else 0)


@router.post("/{uuid:run_id}/cancel")
def stop_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    visible_run(caller(request), run_id)
    return answer(run_document(cancel_run(run_id, actor=actor_of(request))))


@router.post("/{uuid:run_id}/resume")
def take_run_up(request: HttpRequest, run_id: UUID) -> HttpResponse:
    visible_run(caller(request), run_id)
    return answer(run_document(resume_run(run_id, actor=actor_of(request))))


@router.post("/{uuid:run_id}/messages")
def create_message(request: HttpRequest, run_id: UUID, message: Message) -> HttpResponse:
    visible_run(caller(request), run_id)
    run, is_new = send_message(run_id, message, actor=actor_of(request), idempotency_key=idempotency_key(request))
    return answer(run_document(run), 201 if is_new else 200)


@prepared
def _bare_steps(run_id: UUID) -> QuerySet[Step]:
    return Step.objects.filter(run=run_id).defer("content_json")


def run_document(run: Run) -> dict[str, Any]:
    usage = Usage.of(_bare_steps(run.pk))
    return {
        "id": str(run.pk),
        "url": absolute(run.get_absolute_url()),
        "status": run.status,
        "assistant": run.definition.assistant.name,
        "requester": run.requester.username,
        "task": run.task,
        "reference": run.reference or None,
        "metadata": Verbatim(run.metadata),
        "output": run.output if run.status == RunStatus.COMPLETED else None,
        "error": run.error or None,
        "usage": {
            "input_tokens": usage.tokens.input,
            "cached_tokens": usage.tokens.cached,
            "output_tokens": usage.tokens.output,
            "estimated": usage.tokens.is_estimated,
            "cost": f"{usage.cost:f}",
        },
        "created_at": moment(run.created_at),
        "ended_at": moment(run.ended_at),
    }
