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
JITTER = 0.1
ORDER = r"ord[0-9a-f]{16}"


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

    def time_decision(self, jitter: float) -> float:
        cycle = self.propose()
        pause(jitter)
        return self.finish(cycle)

    def burst(self, seconds: float) -> Burst:
        """Each client starts one cycle after another for that long. The time runs until the last has ended."""
        began, cpu, earlier = time.perf_counter(), cpu_seconds(*self.processes), len(self.cycles)

        def keep_busy(client: int) -> None:
            while time.perf_counter() < began + seconds:
                self.finish(self.propose())

        with ThreadPoolExecutor(AT_ONCE) as clients:
            list(clients.map(keep_busy, range(AT_ONCE)))
        count = len(self.cycles) - earlier
        return Burst(count / (time.perf_counter() - began), (cpu_seconds(*self.processes) - cpu) / count * 1000)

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


def pause(jitter: float = JITTER) -> None:
    """Before a decision, so that the system is at rest, and the decision is never in step with a poll or a sweep."""
    time.sleep(0.05 + random.uniform(0, jitter))
