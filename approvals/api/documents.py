"""A request, as the API shows it."""

from datetime import datetime
from typing import Any

from approvals.audit.format import timestamp
from approvals.canonical import Verbatim
from approvals.links import absolute
from approvals.models import Request, Status


def request_document(request: Request) -> dict[str, Any]:
    revision = request.current
    return {
        "id": str(request.pk),
        "url": absolute(request.get_absolute_url()),
        "kind": request.kind,
        "status": request.status,
        "tool": request.tool or None,
        "risk": request.risk,
        "summary": request.summary,
        "revision": revision.number,
        "arguments": Verbatim(revision.arguments_json),
        "arguments_json": revision.arguments_json,
        "facts": {},
        "rules": revision.matches,
        "requester": request.requester.username,
        "run": str(request.run) if request.run else None,
        "reference": request.reference or None,
        "metadata": Verbatim(request.metadata),
        "repeat_of": str(request.repeat_of_id) if request.repeat_of_id else None,
        "decided_by": request.decided_by or None,
        "comment": request.comment or None,
        "answer": Verbatim(request.answer or "null"),
        "output": Verbatim(request.output or "null"),
        "resolved_by": request.resolved_by or None,
        "created_at": moment(request.created_at),
        "expires_at": moment(request.expires_at),
        "lease_expires_at": moment(request.due_at) if request.status == Status.EXECUTING else None,
        "ended_at": moment(request.ended_at),
    }


def moment(value: datetime | None) -> str | None:
    return timestamp(value) if value else None
