"""Lets the gate's pages show a run, though the gate knows nothing of runs."""

from dataclasses import dataclass

from django import template

from agents.models import Run, Step
from agents.timeline import Moment, timeline
from agents.transcript import conversation, load_transcript
from approvals.models import Request

register = template.Library()


@dataclass(frozen=True)
class Said:
    before: list[Moment]
    since: list[Moment]  # messages that came while the request waited


@register.simple_tag
def said_around(request: Request, run_is_hidden: bool) -> Said:
    if not request.run:
        return Said([], [])
    run = Run.objects.only("tree", "strategy").get(pk=request.run)
    transcript = conversation(load_transcript(request.run))
    made_by = next((e.step.number for e in transcript if any(x.request == request for x in e.exchanges)), 0)
    if not made_by:  # a budget, which no reply asked for
        made_by = max((e.step.number for e in transcript if e.step.created_at <= request.created_at), default=0)
    replies = (e.step.number for e in transcript if e.step.kind == Step.Kind.REPLY)
    next_reply = next((number for number in replies if number > made_by), None)
    moments = [
        m for m in timeline(run, transcript, with_calls=False) if m.text and m.step.number < (next_reply or 2**31)
    ]
    if run_is_hidden:  # the model's words may repeat what another group's tool returned
        moments = [m for m in moments if m.step.kind == Step.Kind.MESSAGE]
        moments = [m for m in moments if m.step.number > 1 or not run.is_subtask]  # and so may a sub-task's brief
    return Said([m for m in moments if m.step.number <= made_by], [m for m in moments if m.step.number > made_by])
