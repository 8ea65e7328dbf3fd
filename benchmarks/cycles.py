"""One cycle: an agent proposes a refund and waits, a reviewer is told and approves, the tool runs, and the run ends."""

import random
import time
from abc import ABC, abstractmethod
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import psutil

from benchmarks.harness import Upstream, cpu_seconds

AT_ONCE = 16
PATIENCE_SECONDS = 120
_RAMP_SECONDS = 1


@dataclass
class Cycle:
    order: str
    waiting: Future[str] = field(default_factory=Future)  # with the id that the reviewer is to approve
    run: str = ""
    approved_at: float = 0


@dataclass(frozen=True)
class Burst:
    per_second: float
    cpu_ms_each: float


class System(ABC):
    """Every system is driven, timed and checked by this one class."""

    def __init__(self, upstream: Upstream, *processes: psutil.Process) -> None:
        self.upstream, self.processes = upstream, processes
        self.cycles: dict[str, Cycle] = {}

    @abstractmethod
    def start(self, cycle: Cycle) -> None:
        """Starts a run. `cycle.waiting` is to be set once its reviewer is told."""

    @abstractmethod
    def approve(self, cycle: Cycle) -> None: ...

    @abstractmethod
    def await_end(self, cycle: Cycle) -> None: ...

    def propose(self) -> Cycle:
        cycle = Cycle(new_order())
        self.cycles[cycle.order] = cycle
        self.start(cycle)
        cycle.waiting.result(PATIENCE_SECONDS)
        return cycle

    def finish(self, cycle: Cycle) -> float:
        """The seconds from sending the decision to the tool's back end getting the call."""
        cycle.approved_at = time.perf_counter()
        self.approve(cycle)
        self.await_end(cycle)
        return self.upstream.tool_starts[cycle.order] - cycle.approved_at

    def time_decision(self, jitter: float = 0.1) -> float:
        cycle = self.propose()
        time.sleep(0.05 + random.uniform(0, jitter))  # so that it is at rest, and no decision is in step with a poll
        return self.finish(cycle)

    def burst(self, seconds: float) -> Burst:
        """Counts the cycles that end while all clients are busy, which leaves out the start and the drain."""
        opens, cpu = time.perf_counter() + _RAMP_SECONDS, cpu_seconds(*self.processes)

        def keep_busy(client: int) -> list[float]:
            ends = []
            while time.perf_counter() < opens + seconds:
                self.finish(self.propose())
                ends.append(time.perf_counter())
            return ends

        with ThreadPoolExecutor(AT_ONCE) as clients:
            ends = [end for each in clients.map(keep_busy, range(AT_ONCE)) for end in each]
        counted = sum(opens <= end < opens + seconds for end in ends)
        return Burst(counted / seconds, (cpu_seconds(*self.processes) - cpu) / len(ends) * 1000)

    def check_effects(self) -> int:
        """Raises unless each cycle's refund is in the ledger once, after its approval, and no other is."""
        effects = Counter(self.upstream.ledger.read_text().split())
        wrong = {order for order in {*effects, *self.cycles} if effects[order] != 1 or order not in self.cycles}
        starts = self.upstream.tool_starts
        wrong |= {order for order, cycle in self.cycles.items() if starts.get(order, 0) < cycle.approved_at}
        if wrong:
            raise RuntimeError(f"{len(wrong)} refunds didn't happen exactly once after approval, such as {min(wrong)}")
        return len(effects)


def new_order() -> str:
    return f"ord{random.getrandbits(64):016x}"


ORDER = r"ord[0-9a-f]{16}"
