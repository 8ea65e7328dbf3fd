"""Decisions from the desk. Each answers with its outcome, for the script that sent it."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _

from approvals import canonical, limits
from approvals.access import visible_request, visible_requests
from approvals.actions.decide import Vote, decide, how_it_was_decided
from approvals.actions.hand_over import Handover, hand_over
from approvals.actions.resolve import Resolution, resolve
from approvals.arguments.secrets import shown_json
from approvals.errors import InvalidInput, Refusal
from approvals.models import Kind, Risk, Role, Status
from approvals.signin.sessions import actor_of
from approvals.text import shortened, with_markers
from approvals.views.pages import ids, page, position, typed, viewer


@page(Role.REVIEWER, methods=("POST",))
def decision(request: HttpRequest, request_id: UUID) -> HttpResponse:
    item, vote = visible_request(viewer(request), request_id), _vote(request)
    if item.risk == Risk.HIGH and vote.decision == "approve" and not typed(request, "confirmed"):
        raise InvalidInput(_("This request is high risk, so its approval must be confirmed."))
    seen = position(typed(request, "seen")) or 0
    decided = decide(request_id, vote, actor=actor_of(request), seen_seq=seen)
    return JsonResponse({"status": decided.status})


@page(Role.REVIEWER, methods=("POST",))
def resolution(request: HttpRequest, request_id: UUID) -> HttpResponse:
    visible_request(viewer(request), request_id)
    found = Resolution.read({name: typed(request, name) for name in ("outcome", "comment")})
    return JsonResponse({"status": resolve(request_id, found, actor=actor_of(request)).status})


@page(Role.REVIEWER, methods=("POST",))
def handover(request: HttpRequest, request_id: UUID) -> HttpResponse:
    visible_request(viewer(request), request_id)
    found = Handover.read({name: typed(request, name) for name in ("to", "note")})
    return JsonResponse({"status": hand_over(request_id, found, actor=actor_of(request)).status})


@page(Role.REVIEWER, methods=("POST",))
def bulk(request: HttpRequest) -> HttpResponse:
    """Each `request` is ID:REVISION. Each is a decision of its own, so one that is refused stops no other."""
    named = request.POST.getlist("request")
    if not 0 < len(named) <= limits.BULK_DECISIONS:
        raise InvalidInput(_("Choose from 1 to %d requests.") % limits.BULK_DECISIONS)
    try:
        chosen = [(UUID(request_id), int(revision)) for request_id, revision in (text.split(":") for text in named)]
    except ValueError:
        raise InvalidInput("request: each must be ID:REVISION.") from None
    values = {name: typed(request, name) for name in ("decision", "comment")}
    votes = [(request_id, Vote.read(values | {"revision": revision})) for request_id, revision in chosen]
    return JsonResponse({"outcomes": [_one_of_many(request, request_id, vote) for request_id, vote in votes]})


@page(Role.REVIEWER)
def calls(request: HttpRequest) -> HttpResponse:
    """What each selected request would run. A row's words may be only its requester's summary."""
    chosen = visible_requests(viewer(request)).filter(pk__in=ids(request.GET, "id")[: limits.BULK_DECISIONS])
    shown = {str(item.pk): f"{item.tool} {shortened(shown_json(item), 300)}" for item in chosen.iterator(chunk_size=10)}
    return JsonResponse({request_id: with_markers(text) for request_id, text in shown.items()})


@page(Role.REVIEWER)
def standing(request: HttpRequest, request_id: UUID) -> HttpResponse:
    """For a page that finds a decision, or a resolution, which an earlier page sent as it was closing."""
    item, name = visible_request(viewer(request), request_id), viewer(request).username
    if request.GET.get("of") == "resolution":
        detail = "" if item.status == Status.UNKNOWN else _("It has been settled: %s.") % item.get_status_display()
        return JsonResponse({"is_mine": item.resolved_by == name, "detail": detail})
    detail = "" if item.status == Status.PENDING else how_it_was_decided(item)
    if request.GET.get("of") == "handover":
        return JsonResponse({"is_mine": item.handed_by == name, "detail": detail})
    return JsonResponse(
        {
            "is_mine": name in (item.decided_by, *item.voters) or item.current.editor_id == viewer(request).pk,
            "detail": detail,
        }
    )


def _vote(request: HttpRequest) -> Vote:
    values: dict[str, Any] = {name: typed(request, name) for name in ("decision", "comment")}
    values["revision"] = canonical.loads(typed(request, "revision") or "null")
    if "arguments" in request.POST:
        values["arguments"] = canonical.loads(typed(request, "arguments"))
        if values["arguments"] is None:  # which would otherwise mean "no edit", and approve what was proposed
            raise InvalidInput("arguments: they must be a JSON object.")
    if values["decision"] == "answer":
        values["answer"] = typed(request, "answer") or None
    return Vote.read(values)


def _one_of_many(request: HttpRequest, request_id: UUID, vote: Vote) -> dict[str, Any]:
    try:
        item = visible_request(viewer(request), request_id)
        if item.risk == Risk.HIGH:
            raise InvalidInput(_("Left out: high-risk requests are decided one at a time."))
        if item.kind != Kind.ACTION and vote.decision != "reject":
            raise InvalidInput(_("Left out: only actions can be approved together."))
        decided = decide(request_id, vote, actor=actor_of(request), seen_seq=0)
    except Refusal as refusal:
        return {"id": request_id, "done": False, "detail": refusal.detail}
    is_waiting = decided.status == Status.PENDING
    detail = _("Your approval is in, and it needs more") if is_waiting else decided.get_status_display()
    return {"id": request_id, "done": True, "detail": detail}
