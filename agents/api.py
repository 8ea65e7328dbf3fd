from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from ninja import Router

from agents.access import visible_run, visible_runs
from agents.actions.end import cancel_run
from agents.actions.message import Message, send_message
from agents.actions.resume import resume_run
from agents.actions.start import Assignment, start_run
from agents.files.downloads import download
from agents.files.uploads import uploads_of
from agents.models import Run, RunStatus
from agents.strategies.outline import usage_of
from approvals import canonical
from approvals.api.documents import moment
from approvals.api.protocol import Wait, actor_of, answer, caller, idempotency_key, json_body
from approvals.canonical import Verbatim
from approvals.links import absolute

router = Router()


@router.post("")
def create_run(request: HttpRequest) -> HttpResponse:
    is_form = request.content_type == "multipart/form-data"
    uploads = uploads_of(request) if is_form else []
    assignment = Assignment.read(_form_fields(request) if is_form else json_body(request))
    run, is_new = start_run(
        assignment, actor=actor_of(request), idempotency_key=idempotency_key(request), uploads=uploads
    )
    return answer(run_document(run), 201 if is_new else 200)


def _form_fields(request: HttpRequest) -> dict[str, Any]:
    return {key: canonical.loads(text) if key == "metadata" else text for key, text in request.POST.dict().items()}


@router.get("/{uuid:run_id}/subtasks")
def list_subtasks(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = visible_run(caller(request), run_id)
    found = visible_runs(caller(request)).filter(tree=run.pk).exclude(pk=run.pk).order_by("created_seq")
    return answer({"items": [*map(run_document, found)]})


@router.get("/{uuid:run_id}/files")
def list_files(request: HttpRequest, run_id: UUID) -> HttpResponse:
    return answer({"items": [asdict(file) for file in visible_run(caller(request), run_id).folder.listing()]})


@router.get("/{uuid:run_id}/files/{path:path}")
def get_file(request: HttpRequest, run_id: UUID, path: str) -> HttpResponseBase:
    return download(visible_run(caller(request), run_id).folder, path)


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


def run_document(run: Run) -> dict[str, Any]:
    usage = usage_of(run)
    return {
        "id": str(run.pk),
        "url": absolute(run.get_absolute_url()),
        "status": run.status,
        "assistant": run.definition.assistant.name,
        "requester": run.requester.username,
        "strategy": run.strategy,
        "top_run": str(run.tree),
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
