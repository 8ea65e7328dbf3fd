"""What goes wrong. Each fault is struck, and then mended in the background while the next ones come."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psutil
import psycopg
import redis

from benchmarks.chaos.back_ends import Tools
from benchmarks.chaos.ledger import Ledger
from benchmarks.cluster.processes import Cluster, Member
from benchmarks.cluster.services import ClusterError, eventually

_PATIENCE_SECONDS = 300
_PAST_THE_LEASE_SECONDS = 3  # for a sweep to notice, and a reviewer to settle
_HOLDS_THE_LOG = """
    SELECT 1 FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE application_name = %s AND state = 'idle in transaction' AND backend_xid IS NOT NULL
      AND relation = 'approvals_audithead'::regclass AND mode = 'RowShareLock'
"""


class Faults:
    def __init__(
        self, cluster: Cluster, tools: Tools, ledger: Ledger, spawn: Callable[[Callable[[], None]], object], lease: int
    ) -> None:
        self._cluster, self._tools, self._ledger, self._spawn, self._lease = cluster, tools, ledger, spawn, lease
        self.counts: Counter[str] = Counter()
        self._struck: set[Member] = set()
        self._starting = threading.Lock()  # a process that starts without its database ends at once
        self._is_over = False

    def strike(self, kind: str, dice: random.Random) -> None:
        KINDS[kind](self, dice)
        self.counts[kind] += 1

    def wait_until_mended(self) -> None:
        eventually(lambda: not self._struck, _PATIENCE_SECONDS)
        for member in (*self._cluster.webs, *self._cluster.workers):
            member.require_running()

    def call_off(self) -> None:
        """Nothing starts after this."""
        with self._starting:
            self._is_over = True

    def end_web(self, dice: random.Random, how: signal.Signals) -> None:
        self._end(dice.choice(self._whole(self._cluster.webs)), how)

    def end_worker(self, dice: random.Random, how: signal.Signals) -> None:
        self._in_a_call(partial(self._end, how=how))

    def freeze_in_a_call(self, dice: random.Random) -> None:
        self._in_a_call(self._freeze)

    def freeze_before_a_send(self, dice: random.Random) -> None:
        worker = dice.choice(self._whole(self._cluster.workers))
        worker.process.send_signal(signal.SIGUSR1)
        eventually(lambda: psutil.Process(worker.process.pid).status() == psutil.STATUS_STOPPED, _PATIENCE_SECONDS)
        self._freeze(worker, until=partial(self._ledger.was_found_unsent, since=time.monotonic()))

    def freeze_with_the_lock(self, dice: random.Random) -> None:
        workers = self._whole(self._cluster.workers)
        with psycopg.connect(self._cluster.postgres.url, autocommit=True) as database:

            def caught() -> Member | None:
                worker = dice.choice(workers)
                worker.process.send_signal(signal.SIGSTOP)
                time.sleep(0.01)  # for a commit that was on its way
                if database.execute(_HOLDS_THE_LOG, [worker.name]).fetchone():
                    return worker
                worker.process.send_signal(signal.SIGCONT)
                return None

            worker = eventually(caught, _PATIENCE_SECONDS)
            self._freeze(worker)
            # It is for PostgreSQL's timeout to free the log, and not for the next fault.
            eventually(lambda: not database.execute(_HOLDS_THE_LOG, [worker.name]).fetchone(), _PATIENCE_SECONDS)

    def flush_redis(self, dice: random.Random) -> None:
        with redis.Redis.from_url(self._cluster.redis.url) as server:
            server.flushall()

    def restart_redis(self, dice: random.Random) -> None:
        self._restart(self._cluster.redis.stop, self._cluster.redis.start, dice)

    def restart_postgres(self, dice: random.Random, immediately: bool) -> None:
        self._restart(partial(self._cluster.postgres.stop, immediately=immediately), self._cluster.postgres.start, dice)

    def _restart(self, stop: Callable[[], None], start: Callable[[], None], dice: random.Random) -> None:
        with self._starting:
            stop()
            time.sleep(dice.uniform(0, self._lease / 10))
            if not self._is_over:
                start()

    def _whole(self, members: list[Member]) -> list[Member]:
        """Those that aren't struck, once there are two, so that work goes on when one of them is."""
        eventually(lambda: len(self._struck.intersection(members)) < len(members) - 1, _PATIENCE_SECONDS)
        return [member for member in members if member not in self._struck]

    def _in_a_call(self, strike: Callable[[Member], None]) -> None:
        while True:
            whole = self._whole(self._cluster.workers)
            with self._tools.holding_an_answer(_PATIENCE_SECONDS) as sender:
                if worker := next((worker for worker in whole if worker.process.pid == sender), None):
                    strike(worker)
                    return

    def _end(self, member: Member, how: signal.Signals) -> None:
        def bring_back() -> None:
            if member.process.wait(_PATIENCE_SECONDS) and how == signal.SIGTERM:
                raise ClusterError(f"{member.name} didn't drain cleanly. See {member.log}")
            with self._starting:
                if not self._is_over:
                    member.launch()
                    member.wait_until_up()
            self._struck.remove(member)

        member.require_running()
        self._struck.add(member)
        member.process.send_signal(how)
        self._spawn(bring_back)

    def _freeze(self, worker: Member, until: Callable[[], bool] = lambda: True) -> None:
        def thaw() -> None:
            time.sleep(self._lease + _PAST_THE_LEASE_SECONDS)
            with suppress(TimeoutError):
                eventually(until, self._lease)
            self._ledger.thaws.append((worker.process.pid, time.monotonic()))
            with suppress(ProcessLookupError):
                worker.process.send_signal(signal.SIGCONT)
            self._struck.remove(worker)

        self._struck.add(worker)
        worker.process.send_signal(signal.SIGSTOP)
        self._spawn(thaw)


KILLED_IN_A_CALL = "worker killed in a call"
KINDS: dict[str, Callable[[Faults, random.Random], None]] = {
    "web process killed": partial(Faults.end_web, how=signal.SIGKILL),
    "web process drained": partial(Faults.end_web, how=signal.SIGTERM),
    KILLED_IN_A_CALL: partial(Faults.end_worker, how=signal.SIGKILL),
    "worker drained in a call": partial(Faults.end_worker, how=signal.SIGTERM),
    "worker frozen in a call": Faults.freeze_in_a_call,
    "worker frozen just before a send": Faults.freeze_before_a_send,
    "worker frozen with the log's lock": Faults.freeze_with_the_lock,
    "Redis flushed": Faults.flush_redis,
    "Redis killed and restarted": Faults.restart_redis,
    "PostgreSQL restarted": partial(Faults.restart_postgres, immediately=False),
    "PostgreSQL restarted in immediate mode": partial(Faults.restart_postgres, immediately=True),
}
