from agents.models import Run
from approvals.actions.propose import Checked, Origin, file_request
from approvals.actors import Actor, Via
from approvals.models import Request


def file_for(run: Run, checked: Checked) -> Request:
    """Inside an action: files a request in the name of whoever started the run."""
    origin = Origin(run.pk, run.pk, run.definition.assistant.name, run.last_message_seq)
    return file_request(checked, actor=Actor.of(run.requester, Via.ASSISTANT), origin=origin)
