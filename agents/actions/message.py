import json
from typing import Annotated
from uuid import UUID

from django.db.models import F
from pydantic import Field

from agents.access import require_starter
from agents.actions.wake import queue_if_settled
from agents.models import Run, RunStatus, Step
from approvals.actions.annotate import note_message
from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.idempotency import Idempotency
from approvals.inputs import Input, LongText
from approvals.transactions import writing

Said = Annotated[LongText, Field(pattern=r"\S")]


class Message(Input):
    text: Said


def send_message(run_id: UUID, message: Message, *, actor: Actor, idempotency_key: str = "") -> tuple[Run, bool]:
    """Adds to a run's conversation. Returns the run, and whether the message is new.

    A waiting run reads it once its requests have settled, and an ended one goes on. A reply that the model is writing
    now is dropped, because it hasn't seen the message.
    """
    once = Idempotency.of(idempotency_key, message)
    with writing("send_message"):
        run = Run.objects.select_for_update().get(pk=run_id)  # taking a lease doesn't wait for the head of the log
        require_starter(actor, run)
        if once.find(run.steps.all()):
            return run, False
        number = run.next_step_number()
        entry = record(Action.RUN_MESSAGE, actor=actor, run=run.pk, details={"step": number, "text": message.text})
        content = json.dumps({"text": message.text})
        run.steps.create(
            number=number,
            kind=Step.Kind.MESSAGE,
            content_json=content,
            author=actor.name,
            created_at=entry.at,
            **once.fields,
        )
        Run.objects.filter(pk=run.pk).update(
            status=RunStatus.WAITING,
            fence=F("fence") + 1,
            due_at=None,
            ended_at=None,
            output="",
            error="",
            tries={},
            windows=run.windows if run.status != RunStatus.FAILED else {},
            budget=run.budget if run.status == RunStatus.WAITING else "",
            last_message_seq=entry.seq,
        )
        note_message(run.pk, number, actor=actor)
        queue_if_settled(run.pk)
        run.refresh_from_db()
        return run, True
