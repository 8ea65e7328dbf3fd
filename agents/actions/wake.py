"""Moves runs and executors on when a request's status changes. It runs inside the action that changed it."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents.actions.budget import take_decision
from agents.models import Run, RunStatus
from agents.usage.days import count_action
from agents.wakeups import wake_executor, wake_run
from approvals.models import OPEN, Executor, Kind, Request, Status
from approvals.prepared import prepared, update


def on_status_changed(request: Request, **signal: Any) -> None:
    if request.status == Status.APPROVED and request.executor == Executor.WORKER:
        wake_executor(request.pk)
    elif request.run and request.kind == Kind.BUDGET:
        for run in take_decision(request):
            queue_if_settled(run.pk)
    elif request.run and not request.is_open:
        if request.status == Status.SUCCEEDED and not request.read_only:
            count_action(request.assistant)
        queue_if_settled(request.run)


@prepared
def _an_open_request(run_id: UUID) -> QuerySet[Request, str]:
    return Request.objects.filter(run=run_id, status__in=OPEN).values_list("status", flat=True)[:1]


def queue_if_settled(run_id: UUID) -> None:
    if _an_open_request(run_id):
        return
    if update(Run, {"id": run_id, "status": RunStatus.WAITING}, status=RunStatus.QUEUED, due_at=timezone.now()):
        wake_run(run_id)
