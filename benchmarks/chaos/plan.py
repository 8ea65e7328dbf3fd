"""What the agents will try. It follows from the seed alone."""

import random
from dataclasses import dataclass
from typing import Any, Literal

UNREPEATABLE, REPEATABLE, EXTERNAL = "refund", "credit", "payout"
REVIEWERS = ("reviewer-1", "reviewer-2", "reviewer-3")
_AMOUNTS = {0: 10, 1: 100, 2: 1000}  # by the approvals that the rules demand

# How the back end takes a call: it acts or not, and then answers truthfully or breaks.
Fate = Literal["works", "refuses", "breaks before", "breaks after"]
_FATES: dict[Fate, int] = {"works": 94, "refuses": 2, "breaks before": 2, "breaks after": 2}


@dataclass(frozen=True)
class Action:
    order: str  # no other action has it, and no edit changes it
    tool: str
    approvals: int
    fate: Fate

    @property
    def arguments(self) -> dict[str, Any]:
        return {"order": self.order, "amount": _AMOUNTS[self.approvals]}


Turns = list[list[Action]]


def job(seed: int, number: int) -> Turns:
    """The calls of one hosted run, turn by turn, or the one call of an outside agent."""
    dice = random.Random(f"{seed}/{number}")

    def action(place: str, tool: str) -> Action:
        [approvals], [fate] = dice.choices([0, 1, 2], [5, 4, 1]), dice.choices([*_FATES], [*_FATES.values()])
        return Action(f"{number}-{place}", tool, approvals, fate)

    if dice.random() < 0.5:
        return [[action("0-0", EXTERNAL)]]
    return [
        [action(f"{turn}-{call}", dice.choice([UNREPEATABLE, REPEATABLE])) for call in range(dice.randint(2, 4))]
        for turn in range(dice.randint(1, 2))
    ]


def configuration(model_port: int, tool_ports: dict[str, int]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}}
    tool = {"kind": "http", "parameters": parameters, "headers": {"Sender": {"env": "CHAOS_SENDER"}}}
    return {
        "users": [
            {"username": "agent", "roles": ["requester"]},
            *({"username": name, "roles": ["reviewer", "auditor"]} for name in REVIEWERS),
        ],
        "providers": [{"name": "scripted", "base_url": f"http://127.0.0.1:{model_port}/v1"}],
        "models": [{"name": "scripted", "provider": "scripted", "model": "scripted"}],
        "tools": [
            {"name": name, "url": f"http://127.0.0.1:{port}/{name}", "repeatable": name == REPEATABLE, **tool}
            for name, port in tool_ports.items()
        ],
        "assistants": [{"name": "support", "model": "scripted", "tools": [UNREPEATABLE, REPEATABLE]}],
        "rules": [
            {"name": "small", "when": "args.amount <= 20", "then": "allow"},
            {"name": "large", "when": "args.amount > 200", "then": "review", "approvals": 2},
        ],
    }
