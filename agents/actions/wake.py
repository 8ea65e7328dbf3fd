"""Moves runs and executors on when a request's status changes. It runs inside the action that changed it."""

from typing import Any
from uuid import UUID

from django.utils import timezone

from agents.models import Run, RunStatus
from agents.wakeups import wake_executor, wake_run
from approvals.models import OPEN, Executor, Request, Status


def on_status_changed(request: Request, **signal: Any) -> None:
    if request.status == Status.APPROVED and request.executor == Executor.WORKER:
        wake_executor(request.pk)
    elif request.run and not request.is_open:
        queue_if_settled(request.run)


def queue_if_settled(run_id: UUID) -> None:
    if Request.objects.filter(run=run_id, status__in=OPEN).exists():
        return
    if Run.objects.filter(pk=run_id, status=RunStatus.WAITING).update(status=RunStatus.QUEUED, due_at=timezone.now()):
        wake_run(run_id)
