"""A short chaos run, and proof that its verdict can go against Sayso."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.chaos.faults import KILLED_IN_A_CALL, KINDS
from benchmarks.chaos.ledger import Decision, Ledger
from benchmarks.chaos.plan import UNREPEATABLE, Action
from benchmarks.chaos.trial import Trial
from benchmarks.chaos.verdict import Record, Verdict
from tests.support import forks
from tests.support.services import installed


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as made:  # under root, PostgreSQL's user can't reach tmp_path
        yield Path(made)


def found(breaches):
    return {name: cases for name, cases in breaches.items() if cases}


def test_nothing_is_unapproved_doubled_or_lost_under_every_kind_of_fault(folder):
    with installed():
        report = Trial(actions=120, seed=1, lease_seconds=4, launch=forks.launch).run(folder)
    assert not found(report.breaches)
    assert report.faults == dict.fromkeys(KINDS, 1)
    assert report.figures["were unknown"]


def test_a_run_fails_if_an_unrepeatable_call_is_tried_again(folder):
    trial = Trial(1, seed=1, lease_seconds=3, breaks_a_guard=True, kinds=[KILLED_IN_A_CALL], web=1, workers=2)
    with installed():
        assert replace(trial, launch=forks.launch).run(folder).breaches["doubled"]


ACTION = Action("1-0-0", UNREPEATABLE, approvals=2, fate="works")
ARGUMENTS, WORKER = ACTION.arguments, 7


def story(*, votes=(ARGUMENTS, ARGUMENTS), sends=(ARGUMENTS,), status="succeeded", recorded=2, run="completed", **late):
    """One action that needs two approvals."""
    ledger = Ledger()
    ledger.actions[ACTION.order], ledger.runs = ACTION, {"run"}
    ledger.thaws = [(worker, time.monotonic() - late.get("ago", 0)) for worker in late.get("frozen", ())]
    decisions = [Decision(f"r{n}", "id", "approve", each, 1, 0, "taken") for n, each in enumerate(votes)]
    ledger.decisions[ACTION.order] = decisions + [Decision("r0", "id", "failed", ARGUMENTS, 1, 0)] * bool(late)
    for arguments in sends:
        ledger.receive(UNREPEATABLE, arguments, "id", WORKER)
    request = {"id": "id", "arguments": ARGUMENTS, "status": status, "ended_at": "now", "resolved_by": late and "r0"}
    request["output"] = None
    entries = [{"actor": f"r{n}", "request": "id", "revision": 1, "action": "request.voted"} for n in range(recorded)]
    return Verdict(ledger, Record([{"id": "run", "status": run, "error": None}] if run else [], [request], entries))


@pytest.mark.parametrize(
    ("twist", "breaches"),
    [
        ({}, []),
        ({"votes": [ARGUMENTS]}, ["unapproved"]),
        ({"votes": [ARGUMENTS, ARGUMENTS | {"amount": 1}]}, ["unapproved"]),
        ({"sends": [ARGUMENTS | {"amount": 1}]}, ["unapproved", "misreported"]),
        ({"sends": [ARGUMENTS, ARGUMENTS]}, ["doubled"]),
        ({"recorded": 1}, ["lost"]),
        ({"run": None}, ["lost"]),
        ({"sends": []}, ["misreported"]),
        ({"status": "failed"}, ["misreported"]),
        ({"status": "failed", "frozen": {WORKER + 1}}, ["misreported"]),
        ({"status": "failed", "frozen": {WORKER}, "ago": 600}, ["misreported"]),
        ({"sends": [], "status": "failed"}, ["lost"]),
        ({"sends": [], "status": "rejected"}, ["lost"]),
        ({"run": "waiting"}, ["unfinished"]),
    ],
)
def test_the_verdict_names_each_kind_of_breach(twist, breaches):
    assert [*found(story(**twist).breaches())] == breaches


def test_what_a_frozen_worker_sent_late_is_counted_apart():
    verdict = story(status="failed", frozen={WORKER})
    assert (found(verdict.breaches()), len(verdict.sent_late())) == ({}, 1)
