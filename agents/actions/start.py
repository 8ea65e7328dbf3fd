import json
from typing import Any

from django.utils import timezone
from pydantic import Field

from agents.actions.message import Said
from agents.models import Assistant, Run, RunStatus, Step
from agents.wakeups import wake_run
from approvals import canonical, limits
from approvals.access import acting_user
from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import InvalidInput
from approvals.idempotency import Idempotency
from approvals.inputs import Input, Key, Name, suggestion
from approvals.models import Role
from approvals.transactions import writing


class Assignment(Input):
    assistant: Name
    task: Said
    reference: Key = ""
    metadata: dict[str, Any] = Field(default_factory=dict)


def start_run(assignment: Assignment, *, actor: Actor, idempotency_key: str = "") -> tuple[Run, bool]:
    """Returns the run, and whether it is new."""
    once = Idempotency.of(idempotency_key, assignment)
    metadata = canonical.bounded(assignment.metadata, "metadata", limits.METADATA_BYTES)
    with writing("start_run"):
        requester = acting_user(actor, Role.REQUESTER)
        if existing := once.find(Run.objects.filter(requester=requester)):
            return existing, False
        assistant = _active_assistant(assignment.assistant)
        now = timezone.now()
        run = Run(
            definition=assistant.versions.get(version=assistant.version),
            requester=requester,
            task=assignment.task,
            reference=assignment.reference,
            metadata=metadata,
            status=RunStatus.QUEUED,
            created_at=now,
            due_at=now,
            **once.fields,
        )
        details = {
            "version": assistant.version,
            "task": run.task,
            "reference": run.reference,
            "metadata_json": metadata,
        }
        entry = record(Action.RUN_STARTED, actor=actor, subject=f"assistant:{assistant}", run=run.pk, details=details)
        run.created_seq = run.last_message_seq = entry.seq
        run.save(force_insert=True)
        content = json.dumps({"text": run.task})
        run.steps.create(number=1, kind=Step.Kind.MESSAGE, content_json=content, author=actor.name, created_at=now)
        wake_run(run.pk)
        return run, True


def _active_assistant(name: str) -> Assistant:
    active = Assistant.objects.filter(active=True)
    if assistant := active.filter(name=name).first():
        return assistant
    hint = suggestion(name, list(active.values_list("name", flat=True)))
    raise InvalidInput(f"assistant: there is no active assistant named {name!r}{hint}.")
