"""Real cycles on top of a long history against a short one. Both servers are up at once, and take turns."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from statistics import mean

from benchmarks.cycles import AT_ONCE, Burst
from benchmarks.harness import Sayso
from benchmarks.reviewing import SaysoSystem
from benchmarks.scale.copies import seeded
from benchmarks.scale.ratios import print_heading, print_ratio

_ROUNDS = 6


def measure(sizes: Sequence[int], seconds: int) -> None:
    with ExitStack() as stack:
        bursts = dict[SaysoSystem, list[Burst]]()
        for size in sizes:
            sayso, copies = stack.enter_context(seeded(size, is_finished=True))
            del copies[:]  # or this process's garbage collector would pause for them while it times
            system = SaysoSystem(sayso, stack.enter_context(sayso.serving()))
            stack.enter_context(system.listening())
            system.burst(2)  # to warm up
            bursts[system] = []
        systems = list(bursts)
        before = {system: (_bytes_used(system.sayso), len(system.cycles)) for system in systems}
        for number in range(_ROUNDS):
            for system in systems[:: -1 if number % 2 else 1]:
                bursts[system].append(system.burst(seconds / _ROUNDS))
        added, whole, counts = [], [], []
        for size, (system, (used, earlier)) in zip(sizes, before.items(), strict=True):
            now, cycles = _bytes_used(system.sayso), system.check_effects()
            counts.append(cycles - earlier)
            added.append((now - used) / (cycles - earlier) / 1000)
            whole.append((system.sayso.home / "sayso.db").stat().st_size / (size + cycles) / 1000)
        print_heading("Approvals in the history", sizes)
        rates = [mean(burst.per_second for burst in each) for each in bursts.values()]
        print_ratio(f"Time for each, {AT_ONCE} at once, ms", [1000 / rate for rate in rates])
        print_ratio("The server's CPU for each, ms", [mean(b.cpu_ms_each for b in each) for each in bursts.values()])
        print_ratio("Disk that each real one added, KB", added)
        print_ratio("The whole file, for each, KB", whole)
        print(f"That is over {counts[0]:,} and {counts[1]:,} real cycles.")
        print("The shorter log, seeded and real:", systems[0].sayso.command("audit", "verify").splitlines()[0])


def _bytes_used(sayso: Sayso) -> int:
    """After a checkpoint, and without free pages, which new rows would fill unseen."""
    with closing(sqlite3.connect(sayso.home / "sayso.db", timeout=30)) as database:
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise RuntimeError("The database was too busy for a checkpoint")
        pages, free, size = (
            int(database.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size
