from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.access import visible_run, visible_runs
from agents.actions.end import cancel_run
from agents.actions.start import Assignment, start_run
from agents.costs import Usage
from agents.models import Assistant
from agents.transcript import load_transcript
from approvals.access import READERS
from approvals.errors import Refusal
from approvals.models import Role
from approvals.views.pages import actor_of, page, typed, viewer

_SHOWN = 100


@page(*READERS)
def listing(request: HttpRequest) -> HttpResponse:
    runs = visible_runs(viewer(request)).defer("output").order_by("-created_seq")[:_SHOWN]
    return render(request, "agents/runs.html", {"runs": runs, "shown": _SHOWN})


@page(Role.REQUESTER, methods=("GET", "HEAD", "POST"))
def new(request: HttpRequest) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        values = {name: typed(request, name) for name in ("assistant", "task", "reference")}
        try:
            # The form carries a key, so that a double click starts one run.
            run, _ = start_run(Assignment.read(values), actor=actor_of(request), idempotency_key=typed(request, "key"))
            return redirect(run)
        except Refusal as refused:
            refusal = refused
    assistants = Assistant.objects.filter(active=True).select_related("model").order_by("name")
    context = {"assistants": assistants, "key": uuid4(), "refusal": refusal}
    return render(request, "agents/new_run.html", context, status=refusal.status if refusal else 200)


@page(*READERS)
def show(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = visible_run(viewer(request), run_id)
    transcript = load_transcript(run.pk)
    context = {"run": run, "transcript": transcript, "usage": Usage.of([entry.step for entry in transcript])}
    return render(request, "agents/run.html", context)


@page(Role.REQUESTER, methods=("POST",))
def cancel(request: HttpRequest, run_id: UUID) -> HttpResponse:
    visible_run(viewer(request), run_id)
    return redirect(cancel_run(run_id, actor=actor_of(request)))
