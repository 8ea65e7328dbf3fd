from uuid import UUID

from django.db.models import F

from agents.access import require_content, require_starter, require_top
from agents.actions.wake import queue_if_settled
from agents.models import Run, RunStatus
from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import WrongStatus
from approvals.transactions import writing


def resume_run(run_id: UUID, *, actor: Actor) -> Run:
    """Takes a failed run up again at the step where it failed. Nothing that it has done is done again."""
    with writing("resume_run"):
        run = Run.objects.get(pk=run_id)
        require_starter(actor, run)
        require_top(run)
        require_content(run)
        if run.status == RunStatus.FAILED:
            if run.is_out_of_steps():
                raise WrongStatus("The run has used all its steps. Send it a message to give it more.")
            record(Action.RUN_RESUMED, actor=actor, run=run.pk)
            afresh: dict[str, object] = {"tries": {}, "windows": {}, "budget": "", "error": "", "ended_at": None}
            Run.objects.filter(pk=run.pk).update(status=RunStatus.WAITING, fence=F("fence") + 1, **afresh)
            queue_if_settled(run.pk)
            run.refresh_from_db()
        elif not run.is_active:
            raise WrongStatus(f"Only a failed run can be resumed, and this one is {run.status}. Send it a message.")
        return run
