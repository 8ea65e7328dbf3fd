"""The log and its requests as rows, for people with spreadsheets."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from approvals.arguments.secrets import shown_json, without_secrets
from approvals.audit.export import Row
from approvals.audit.format import timestamp
from approvals.audit.sentences import sentence
from approvals.canonical import plain
from approvals.erasure import ERASED
from approvals.models import AuditEntry, Decision, Request, Revision
from approvals.text import shortened

ENTRY_COLUMNS = [
    *("seq", "at", "actor", "via", "action", "sentence", "subject"),
    *("request", "revision", "run", "details", "hash"),
]
REQUEST_COLUMNS = [
    *(
        "request",
        "proposed_at",
        "requester",
        "assistant",
        "run",
        "reference",
        "kind",
        "tool",
        "summary",
        "asked",
        "ran",
    ),
    *("revisions", "rules", "status", "decided_by", "decided_at", "why", "answer", "settled_by", "ended_at", "result"),
    "erased_at",
]
_FORGOTTEN = "[not known: a backup was restored]"
_BATCH, _RESULT_CHARACTERS = 100, 2000


def entry_rows(rows: Iterable[Row]) -> Iterator[tuple[Any, ...]]:
    for seq, _, at, actor, _, via, action, subject, request, revision, run, _, _, _, own, _, details in rows:
        said = sentence(action, actor, subject, details)
        yield seq, at, actor, via, action, said, subject, request, revision, run, details, own


def request_rows(requests: QuerySet[Request], last_seq: int) -> Iterator[tuple[Any, ...]]:
    """What was asked, what ran, by which rule, and who decided, when and why."""
    after, ordered = 0, requests.filter(created_seq__lte=last_seq).order_by("created_seq")
    while keys := list(ordered.filter(created_seq__gt=after).values_list("created_seq", "pk", "decided_seq")[:_BATCH]):
        after, ids = keys[-1][0], [key[1] for key in keys]
        times = dict(AuditEntry.objects.filter(seq__in=[key[2] for key in keys if key[2]]).values_list("seq", "at"))
        votes: dict[int, list[Decision]] = {}
        for vote in Decision.objects.filter(revision__request__in=ids, withdrawn_at=None).order_by("pk"):
            votes.setdefault(vote.revision_id, []).append(vote)
        batch = Request.objects.filter(pk__in=ids).select_related("current", "requester").order_by("created_seq")
        for request in batch.iterator(chunk_size=10):
            yield _request_row(request, votes.get(request.current_id, []), times.get(request.decided_seq or 0))


def _request_row(request: Request, votes: list[Decision], decided_at: Any) -> tuple[Any, ...]:
    current = request.current
    first = current if current.number == 1 else Revision.objects.get(request=request, number=1)
    why = "; ".join(f"{vote.actor}: {vote.comment}" for vote in votes if vote.comment) or request.comment
    return (
        *(str(request.pk), timestamp(request.created_at), request.requester.username, request.assistant),
        *(str(request.run or ""), request.reference, request.kind, request.tool, request.summary),
        shown_json(request, first.arguments_json) or ERASED,
        (shown_json(request) or ERASED) if request.attempts else _FORGOTTEN if request.was_unknown else "",
        current.number,
        "; ".join(f"{match['rule']} v{match['version']} ({match['then']})" for match in current.matches),
        request.status,
        ", ".join(vote.actor for vote in votes),
        timestamp(decided_at) if decided_at and (request.decided_by or not request.was_unknown) else "",
        why,
        plain(request.answer) if request.answer else "",
        request.resolved_by,
        timestamp(request.ended_at) if request.ended_at else "",
        shortened(plain(without_secrets(request, request.output)), _RESULT_CHARACTERS) if request.output else "",
        timestamp(request.erased_at) if request.erased_at else "",
    )
