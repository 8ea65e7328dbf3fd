from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from approvals.access import READERS, visible_requests
from approvals.models import Status
from approvals.views.pages import page, viewer

_SHOWN = 100


@page()
def queue(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    if user.is_staff and not any(map(user.has_role, READERS)):
        return redirect("admin:index")
    visible = visible_requests(user).defer("output", "parameters")
    pending = visible.filter(status=Status.PENDING)
    context = {
        "unknown": visible.filter(status=Status.UNKNOWN).order_by("created_seq")[:_SHOWN],
        "pending": pending.order_by("created_seq")[:_SHOWN],
        "pending_count": pending.count(),
        "recent": visible.exclude(status__in=[Status.PENDING, Status.UNKNOWN]).order_by("-created_seq")[:10],
    }
    return render(request, "approvals/queue.html", context)
