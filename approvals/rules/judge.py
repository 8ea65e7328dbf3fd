"""What today's rules say about a call."""

from dataclasses import dataclass
from typing import Any, TypedDict

from django.utils import timezone

from approvals import canonical
from approvals.actors import Actor
from approvals.models import Kind, Request, Rule, Then
from approvals.rules.expressions import ExpressionError, Scope


class Match(TypedDict):
    rule: str
    version: int
    then: str
    error: str | None


@dataclass(frozen=True)
class Verdict:
    then: Then
    matches: list[Match]

    @property
    def actor(self) -> Actor:
        """The rule that allowed or denied the call."""
        return Actor.rule(self._deciding["rule"])

    @property
    def denial(self) -> str:
        match = self._deciding
        cause = f" It could not be evaluated, which counts as a match: {match['error']}" if match["error"] else ""
        return f'The rule "{match["rule"]}" denies this call.{cause}'

    @property
    def _deciding(self) -> Match:
        return next(match for match in self.matches if match["then"] == self.then)


def judge(request: Request, arguments: dict[str, Any], *, risk: str | None = None) -> Verdict:
    """Deny beats review, review beats allow, and no match means review."""
    if request.kind != Kind.ACTION:
        return Verdict(Then.REVIEW, [])
    scope = Scope(
        {
            "tool": request.tool,
            "requester": request.requester.username,
            "assistant": request.assistant,
            "risk": str(risk or request.risk),
            "args": arguments,
            "facts": {},
            "metadata": canonical.loads(request.metadata),
            "now": timezone.now(),
        }
    )
    matches = [match for rule in Rule.objects.filter(active=True).order_by("name") if (match := _match(rule, scope))]
    said = {match["then"] for match in matches}
    return Verdict(next((then for then in (Then.DENY, Then.REVIEW, Then.ALLOW) if then in said), Then.REVIEW), matches)


def _match(rule: Rule, scope: Scope) -> Match | None:
    try:
        matched, error = scope.holds(rule.when), None
    except ExpressionError as failure:
        # An error never helps a call: otherwise "50000", sent as a string, would slip past a limit.
        matched, error = rule.then != Then.ALLOW, str(failure)
    return Match(rule=rule.name, version=rule.version, then=rule.then, error=error) if matched else None
