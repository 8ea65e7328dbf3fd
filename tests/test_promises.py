"""The five promises, held by a seeded state machine over outside agents, hosted runs, crashes and time."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from agents.actions.end import cancel_run
from agents.actions.turn import take_turn
from agents.advance import advance
from agents.execution import execute
from agents.models import Run
from approvals import sweep
from approvals.actions.cancel import cancel
from approvals.actions.claim import Lease, claim
from approvals.actions.resolve import Resolution, resolve
from approvals.actors import WORKER
from approvals.errors import Refusal
from approvals.models import OPEN, AuditEntry, Request
from tests.support import cast
from tests.support.upstream import call

ALLOWED_UP_TO, DENIED_FROM = 20, 5000
amounts = st.sampled_from([5, 40, 100, 9000])
picks = st.integers(0, 3)
LAST_ACTION = {"pending": {"proposed", "reopened"}, "executing": {"claimed", "attempt_in_doubt"}}


class Gate(RuleBasedStateMachine):
    def __init__(self, database, upstream, later, seen):
        super().__init__()
        database.reset()
        cast.configure(users=cast.USERS[:4])
        cast.hosted_setup(upstream)
        cast.rule("allow", f"args.amount <= {ALLOWED_UP_TO}", "small")
        cast.rule("deny", f"args.amount >= {DENIED_FROM}", "absurd")
        upstream.effects.clear()
        upstream.turns = [[call("refund", cast.refund_of(n)) for n in turn] for turn in ([100, 5], [100, 9000])]
        self.upstream, self.later, self.seen = upstream, later, seen
        self.outside_effects = []  # (request id, amount)
        self.approvals = {}  # request id: the amount that a person approved
        self.acknowledged = {}  # request id: its status when last seen

    def pick(self, index, *statuses, **filters):
        """Usually a request in one of the statuses, and otherwise any: every action must refuse what doesn't fit."""
        requests = Request.objects.filter(**filters).order_by("created_seq")
        found = list(requests.filter(status__in=statuses)) if index < 3 else []
        found = found or list(requests)
        return found[index % len(found)]

    @initialize(repeatable=st.booleans(), in_doubt=st.booleans())
    def begin(self, repeatable, in_doubt):
        self.the_tool_changes(repeatable)
        self.propose(100)
        self.start_run()
        if in_doubt:  # a head start, or the search would seldom get as far as a retry
            self.a_worker_gets_messages(0, [500, 500])

    @rule(amount=amounts)
    def propose(self, amount):
        self.acknowledged[cast.file(cast.refund_of(amount)).pk] = "pending"

    @rule()
    def start_run(self):
        advance(cast.start().pk)

    @rule(index=picks, by=st.sampled_from(["ana", "ben"]), edit=st.none() | amounts)
    def approve(self, index, by, edit):
        request = self.pick(index, "pending")
        with suppress(Refusal):
            cast.vote(request, by=by, arguments=edit and cast.refund_of(edit))
            self.approvals[str(request.pk)] = edit or request.current.arguments["amount"]

    @rule(index=picks, how=st.sampled_from(["reject", "cancel", "cancel the run"]))
    def refuse(self, index, how):
        request = self.pick(index, "pending", "approved")
        with suppress(Refusal):
            if how == "reject":
                cast.vote(request, "reject")
            elif how == "cancel" or not request.run:
                cancel(request.pk, actor=cast.actor("bot"))
            else:
                cancel_run(request.run, actor=cast.actor("bot"))
            if cast.fresh(request).attempts == 0:
                self.approvals.pop(str(request.pk), None)

    @rule(index=picks, outcome=st.sampled_from(["succeeded", "unknown", None]))
    def an_outside_agent_acts(self, index, outcome):
        with suppress(Refusal):
            request = self.outside_agent_takes(
                self.pick(index, "approved", "executing", "unknown", executor="requester")
            )
            if outcome:
                cast.report(request, outcome)

    @rule(index=picks, statuses=st.lists(st.sampled_from([500, 200, 404]), min_size=1, max_size=4))
    def a_worker_gets_messages(self, index, statuses):
        request = self.pick(index, "approved", "executing", "unknown", executor="worker")
        for status in statuses:
            self.upstream.on_effect = lambda effect, status=status: (status, "")
            execute(request.pk)
            self.later(seconds=3)
        advance(request.run)

    @rule(index=picks)
    def a_worker_dies_holding_its_leases(self, index):
        request = self.pick(index, "approved", executor="worker")
        take_turn(request.run)
        with suppress(Refusal):
            claim(request.pk, Lease(), actor=WORKER)

    @rule(index=picks, outcome=st.sampled_from(["succeeded", "failed"]))
    def resolve(self, index, outcome):
        with suppress(Refusal):
            resolve(self.pick(index, "unknown").pk, Resolution(outcome=outcome), actor=cast.actor("ana"))

    @rule(hours=st.sampled_from([0.01, 0.01, 25, 200]), swept=st.booleans())
    def time_passes(self, hours, swept):
        self.later(hours=hours)
        if swept:
            sweep.lapse_overdue()

    @rule(repeatable=st.booleans())
    def the_tool_changes(self, repeatable):
        cast.http_tool(self.upstream, parameters=cast.REFUND_SCHEMA, repeatable=repeatable)

    @rule(change=st.sampled_from(["ben leaves", "refunds are frozen"]), index=picks)
    def a_claim_meets_a_change(self, change, index):
        request, before = self.pick(index, "approved"), len(self.effects)
        if change == "ben leaves":
            cast.configure(users=[{"username": "ben", "roles": []}])
        else:
            cast.rule("deny", "true", "freeze")
        with suppress(Refusal):
            execute(request.pk) if request.run else self.outside_agent_takes(request)
        if change != "ben leaves" or request.decided_by == "ben":
            assert len(self.effects) == before
        cast.configure(users=cast.USERS[3:4], rules=[{"name": "freeze", "when": "false", "then": "deny"}])

    def outside_agent_takes(self, request):
        request = cast.take(request)
        self.outside_effects.append((str(request.pk), request.current.arguments["amount"]))
        return request

    @property
    def effects(self):
        return self.outside_effects + [(e.headers["Idempotency-Key"], e.json["amount"]) for e in self.upstream.effects]

    @invariant()
    def nothing_runs_unapproved(self):
        for request_id, amount in self.effects:
            assert amount < DENIED_FROM
            assert amount == self.approvals.get(request_id, min(amount, ALLOWED_UP_TO))

    @invariant()
    def nothing_runs_twice(self):
        repeatable = set(
            map(str, Request.objects.filter(repeatable=True, executor="worker").values_list("pk", flat=True))
        )
        for request_id, times in Counter(request_id for request_id, _ in self.effects).items():
            assert times <= (3 if request_id in repeatable else 1)

    @invariant()
    def nothing_acknowledged_is_lost(self):
        now = dict(Request.objects.values_list("pk", "status"))
        for request_id, status in self.acknowledged.items():
            assert request_id in now
            assert status in OPEN or now[request_id] == status
        self.acknowledged = now
        self.seen.update(now.values(), ["retried"] * Request.objects.filter(attempts__gt=1).exists())

    @invariant()
    def waiting_is_free(self):
        for run in Run.objects.all():
            statuses = {request.status for request in cast.requests_of(run)}
            if run.status == "waiting":
                assert run.due_at is None
                assert statuses & set(OPEN), "nothing would ever wake this run"
            elif not run.is_active:
                assert not statuses & {"pending", "approved"}

    @invariant()
    def everything_is_on_the_record(self):
        actions = dict(AuditEntry.objects.exclude(request=None).values_list("seq", "action"))
        for status, seq in Request.objects.values_list("status", "changed_seq"):
            assert actions[seq].removeprefix("request.") in LAST_ACTION.get(status, {status, "resolved"})

    def teardown(self):
        cast.verified()


@pytest.mark.both_databases
def test_the_five_promises_hold(database, upstream, later):
    seen = set()
    options = settings(max_examples=30, stateful_step_count=30)
    run_state_machine_as_test(lambda: Gate(database, upstream, later, seen), settings=options)
    assert seen >= {*OPEN, "succeeded", "failed", "rejected", "expired", "cancelled", "retried"}, (
        "the search is too shallow"
    )
