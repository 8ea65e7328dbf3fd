"""A request's facts, for its page."""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from approvals.desk.diff import Difference, differences
from approvals.desk.values import Layout
from approvals.in_force import in_force
from approvals.models import Request

_BUDGET = 60_000


@dataclass(frozen=True)
class ShownFact:
    name: str
    value: SafeString | None
    error: str
    watched: list[str]


@dataclass(frozen=True)
class ShownFacts:
    each: list[ShownFact]
    changes: list[Difference]  # since the revision before


def laid_out_facts(request: Request) -> ShownFacts:
    revision, facts = request.current, request.current.facts
    if not revision.facts_json:
        return ShownFacts([], [])
    tool = in_force().tools.get(request.tool)
    each = [
        ShownFact(
            name,
            Layout(budget=_BUDGET, compact=True).value(facts.values[name]) if name in facts.values else None,
            facts.errors.get(name, ""),
            tool.facts.get(name, {}).get("watch", []) if tool else [],
        )
        for name in (*facts.errors, *facts.values)
    ]
    if revision.number == 1 or revision.editor_id:  # an edit may name another order, whose facts are no change
        return ShownFacts(each, [])
    before = request.revisions.get(number=revision.number - 1).facts.values
    return ShownFacts(each, differences("", {name: before.get(name) for name in facts.values}, facts.values))
