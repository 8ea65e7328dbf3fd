from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from approvals import canonical
from approvals.access import READERS, can_decide, visible_request
from approvals.actions.decide import Vote, decide
from approvals.actions.resolve import Resolution, resolve
from approvals.errors import Refusal
from approvals.models import AuditEntry, Request, Role
from approvals.repeats import earlier_equal_calls
from approvals.views.pages import actor_of, page, typed, viewer


@page(*READERS)
def show(request: HttpRequest, request_id: UUID) -> HttpResponse:
    return _render(request, request_id)


def _render(request: HttpRequest, request_id: UUID, refusal: Refusal | None = None) -> HttpResponse:
    item = visible_request(viewer(request), request_id)
    context = {
        "item": item,
        "may_decide": can_decide(viewer(request), item),
        "revisions": item.revisions.select_related("editor"),
        "earlier": earlier_equal_calls(item),
        "entries": AuditEntry.objects.filter(request=item.pk).defer("details").order_by("seq"),
        "refusal": refusal,
    }
    return render(request, "approvals/request.html", context, status=refusal.status if refusal else 200)


@page(Role.REVIEWER, methods=("POST",))
def decision(request: HttpRequest, request_id: UUID) -> HttpResponse:
    return _act(request, request_id, lambda: decide(request_id, _vote(request), actor=actor_of(request)))


@page(Role.REVIEWER, methods=("POST",))
def resolution(request: HttpRequest, request_id: UUID) -> HttpResponse:
    values = {"outcome": typed(request, "outcome"), "comment": typed(request, "comment")}
    return _act(request, request_id, lambda: resolve(request_id, Resolution.read(values), actor=actor_of(request)))


def _vote(request: HttpRequest) -> Vote:
    values: dict[str, Any] = {name: typed(request, name) for name in ("decision", "comment")}
    values["revision"] = canonical.loads(typed(request, "revision") or "null")
    if "arguments" in request.POST:
        # Any other value must be refused, never taken for "no edit".
        edited = canonical.loads(typed(request, "arguments"))
        values["arguments"] = "null" if edited is None else edited
    if values["decision"] == "answer":
        values["answer"] = typed(request, "answer") or None
    return Vote.read(values)


def _act(request: HttpRequest, request_id: UUID, action: Callable[[], Request]) -> HttpResponse:
    visible_request(viewer(request), request_id)
    try:
        item = action()
    except Refusal as refusal:
        # Shown again with what was typed, so that nothing is lost.
        return _render(request, request_id, refusal)
    messages.success(request, _("%(what)s: %(status)s.") % {"what": item.tool or item.kind, "status": item.status})
    return redirect("queue")
