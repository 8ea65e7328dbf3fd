"""What really happened, and what Sayso said yes to. It lives in the driver, which no fault touches."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from benchmarks.chaos.plan import Action

_THAWING_SECONDS = 15


@dataclass(frozen=True)
class Call:
    """One that reached a tool's back end."""

    tool: str
    arguments: dict[str, Any]
    key: str
    sender: int  # a process id
    had_effect: bool
    at: float = field(default_factory=time.monotonic)


@dataclass
class Decision:
    """It is noted before it is sent. Without an answer that says either, it may or may not have been taken."""

    reviewer: str
    request: str
    kind: Literal["approve", "reject", "succeeded", "failed"]  # the last two settle an `unknown`
    arguments: dict[str, Any]
    revision: int
    at: float = field(default_factory=time.monotonic)
    answer: Literal["taken", "refused", "none"] = "none"


class Ledger:
    """Actions, calls and decisions are kept by order."""

    def __init__(self) -> None:
        self.actions: dict[str, Action] = {}
        self.calls: defaultdict[str, list[Call]] = defaultdict(list)
        self.decisions: defaultdict[str, list[Decision]] = defaultdict(list)
        self.runs: set[str] = set()  # the ids that got a 2xx
        self.requests: set[str] = set()
        self.thaws: list[tuple[int, float]] = []  # which frozen process was let go, and when

    def receive(self, tool: str, arguments: dict[str, Any], key: str, sender: int) -> int:
        """Returns the back end's HTTP status."""
        order = arguments.get("order", "")
        fate = self.actions[order].fate if order in self.actions else "works"
        if fate != "refuses" and self.calls[order]:
            fate = "works"
        self.calls[order].append(Call(tool, arguments, key, sender, fate in ("works", "breaks after")))
        return {"works": 200, "refuses": 409}.get(fate, 500)

    def was_found_unsent(self, since: float) -> bool:
        """Whether a reviewer has settled a call as not done that has yet to arrive."""
        unsent = [each for order, made in self.decisions.copy().items() if not self.calls.get(order) for each in made]
        return any(each.kind == "failed" and each.answer == "taken" and each.at > since for each in unsent)

    def was_just_thawed(self, call: Call) -> bool:
        return any(sender == call.sender and 0 <= call.at - at < _THAWING_SECONDS for sender, at in self.thaws)

    def effects(self, order: str) -> list[Call]:
        return [call for call in self.calls.get(order, ()) if call.had_effect]
