"""Lets the gate's pages show a run, though the gate knows nothing of runs."""

from django import template

from agents.transcript import Entry, load_transcript
from approvals.models import Request

register = template.Library()


@register.simple_tag
def conversation_before(request: Request) -> list[Entry]:
    """The steps that led to a request, up to the reply that made it."""
    entries = []
    for entry in load_transcript(request.run) if request.run else []:
        entries.append(entry)
        if any(exchange.request == request for exchange in entry.exchanges):
            break
    return entries
