"""The ways in which a run ends. An ended run has no request that could still be approved."""

from uuid import UUID

from django.utils import timezone

from agents.access import require_starter
from agents.models import Run, RunStatus
from agents.signals import run_ended
from approvals.actions.cancel import cancel_requests_of_run
from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import WrongStatus
from approvals.prepared import update
from approvals.text import storable
from approvals.transactions import writing

_ACTIONS = {
    RunStatus.COMPLETED: Action.RUN_COMPLETED,
    RunStatus.FAILED: Action.RUN_FAILED,
    RunStatus.CANCELLED: Action.RUN_CANCELLED,
}


def cancel_run(run_id: UUID, *, actor: Actor) -> Run:
    with writing("cancel_run"):
        run = Run.objects.get(pk=run_id)
        require_starter(actor, run)
        if run.is_active:
            end(run, RunStatus.CANCELLED, actor=actor)
        elif run.status != RunStatus.CANCELLED:
            raise WrongStatus(f"It is too late to cancel: the run has {run.status}.")
        return run


def end(run: Run, status: RunStatus, *, actor: Actor, output: str = "", error: str = "") -> None:
    """Inside an action."""
    run.status, run.output, run.error = status, output, storable(error)
    run.due_at, run.ended_at = None, timezone.now()
    update(Run, {"id": run.pk}, status=status, output=output, error=run.error, due_at=None, ended_at=run.ended_at)
    record(_ACTIONS[status], actor=actor, run=run.pk, details={"output": run.output, "error": run.error})
    cancel_requests_of_run(run.pk, actor=actor, reason=f"Its run was {status}." if not error else "Its run failed.")
    run_ended.send(Run, run=run)
