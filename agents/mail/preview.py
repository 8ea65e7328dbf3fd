"""A mail merge's list, for its reviewer."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from agents.mail.recipients import INVALID, Recipients, placeholders
from agents.mail.tracking import State, messages_of
from agents.tools.specs import folder_of
from approvals.desk.markup import visible
from approvals.models import OPEN, Request, Status
from approvals.text import shortened

_SHOWN_CELLS, _SHOWN_ROWS, _CELL_CHARACTERS, _OTHER_MERGES = 5000, 1000, 260, 10


def merge_preview(request: Request, arguments: dict[str, Any], recipients: Recipients) -> dict[str, Any]:
    shown = min(_SHOWN_ROWS, _SHOWN_CELLS // len(recipients.columns))
    used = {name: recipients.columns.index(name) for name in placeholders(arguments["subject"], arguments["body"])}
    blanks = {name: sum(not row[place].strip() for row in recipients.rows) for name, place in used.items()}
    return {
        "recipients": recipients,
        "digest": arguments["digest"],
        "rows": [(_cells(row), state) for state, row in islice(with_outcomes(request, recipients), shown)],
        "skipped": [(_cells(row), cause) for cause, row in islice(with_causes(recipients), shown)],
        "blanks": {name: count for name, count in blanks.items() if count},
        "overlap": _overlap(request, recipients) if request.status == Status.PENDING else [],
        "unsent": len(recipients.rows) - messages_of(request).filter(state=State.SENT).count()
        if request.attempts
        else 0,
        "shown": ":50",
    }


def with_outcomes(request: Request, recipients: Recipients) -> Iterator[tuple[str, list[str]]]:
    """An outcome is empty until sending has begun."""
    begun = {place: rest for place, *rest in messages_of(request).values_list("position", "state", "cause")}
    for position, row in enumerate(recipients.rows):
        if position in begun:
            state, cause = begun[position]
            yield f"{State(state).label}: {cause}".removesuffix(": "), row
        else:
            yield _("Not sent") if request.attempts else "", row


def with_causes(recipients: Recipients) -> Iterator[tuple[str, list[str]]]:
    for cause, *row in recipients.skipped:
        yield _("Invalid address") if cause == INVALID else _("Duplicate address"), row


def _cells(row: list[str]) -> SafeString:
    """Not in the template, which would take a second for a long list."""
    return mark_safe("".join(f"<td><bdi>{visible(shortened(cell, _CELL_CHARACTERS))}</bdi></td>" for cell in row))


def _overlap(request: Request, recipients: Recipients) -> list[str]:
    """One customer on two rows of a file may fall in two segments."""
    others = Request.objects.filter(tree=request.tree, tool=request.tool, status__in=[*OPEN, Status.SUCCEEDED])
    theirs: set[str] = set()
    for other in others.exclude(pk=request.pk).select_related("current").order_by("-created_seq")[:_OTHER_MERGES]:
        if listed := Recipients.thawed(folder_of(request), str(other.current.arguments.get("digest"))):
            theirs |= {address.lower() for address in listed.addresses}
    return [address for address in recipients.addresses if address.lower() in theirs]
