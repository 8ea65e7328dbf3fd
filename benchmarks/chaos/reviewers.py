"""Reviewers who race to approve, edit and reject, and who settle an `unknown` by looking at the ledger."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.chaos.api import Api
from benchmarks.chaos.ledger import Decision, Ledger
from benchmarks.chaos.plan import REVIEWERS

_AT_ONCE = 6
_PAUSE_SECONDS = 0.25

Sending = tuple[Decision, str, dict[str, Any]]


class Reviewers:
    def __init__(self, api: Api, ledger: Ledger, seed: int) -> None:
        self._api, self._ledger, self._seed = api, ledger, seed
        self._looks: Counter[str] = Counter()

    def work(self) -> None:
        with ThreadPoolExecutor(_AT_ONCE) as hands:
            while True:
                for status, react in (("pending", self._votes), ("unknown", self._resolutions)):
                    found = [*self._api.every(REVIEWERS[0], f"/requests?status={status}")]
                    [*hands.map(self._send, (sending for request in found for sending in react(request)))]
                time.sleep(_PAUSE_SECONDS)

    def _racers(self, request: dict[str, Any], but: list[str]) -> tuple[list[str], random.Random]:
        order = request["arguments"]["order"]
        self._looks[order] += 1
        dice = random.Random(f"{self._seed}/{order}/{self._looks[order]}")
        free = [name for name in REVIEWERS if name not in but]
        return dice.sample(free, min(len(free), dice.choice([1, 1, 1, 2, 3]))), dice

    def _votes(self, request: dict[str, Any]) -> list[Sending]:
        racers, dice = self._racers(request, but=request["approved_by"])
        votes: list[Sending] = []
        for name in racers:
            roll, arguments, revision = dice.random(), request["arguments"], request["revision"]
            body = {"decision": "reject" if roll < 0.12 else "approve", "revision": revision}
            if roll > 0.85:  # each racer's edit is another
                arguments = body["arguments"] = arguments | {"amount": arguments["amount"] + 1 + REVIEWERS.index(name)}
                revision += 1
            votes.append((Decision(name, request["id"], body["decision"], arguments, revision), "decisions", body))
        return votes

    def _resolutions(self, request: dict[str, Any]) -> list[Sending]:
        arguments, looked_at = request["arguments"], time.monotonic()
        body: dict[str, Any] = {"outcome": "succeeded" if self._ledger.effects(arguments["order"]) else "failed"}
        return [
            (
                Decision(name, request["id"], body["outcome"], arguments, request["revision"], looked_at),
                "resolution",
                body,
            )
            for name in self._racers(request, but=[])[0]
        ]

    def _send(self, sending: Sending) -> None:
        """Only once. If it wasn't taken, the request is in the next list."""
        decision, route, body = sending
        self._ledger.decisions[decision.arguments["order"]].append(decision)
        status, answer = self._api.once(decision.reviewer, f"POST /requests/{decision.request}/{route}", body)
        if 0 < status < 500:
            decision.answer = "taken" if status == 200 else "refused"
            if status not in (200, 409, 429):
                raise RuntimeError(f"{route}: {answer}")
