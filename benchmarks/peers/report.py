"""The table, the targets and the plot."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from benchmarks.cycles import AT_ONCE, Burst
from benchmarks.harness import ROOT, percentile_ms, verdict
from benchmarks.peers.environments import python_for

SAYSO, TEMPORAL = "Sayso", "Temporal"
_MOST_LATENCY, _LEAST_RATE = 0.75, 1.5


@dataclass
class Figures:
    decisions: list[float] = field(default_factory=list)
    bursts: list[Burst] = field(default_factory=list)
    effects: int = 0

    @property
    def p50(self) -> float:
        return percentile_ms(self.decisions, 50)

    @property
    def p99(self) -> float:
        return percentile_ms(self.decisions, 99)

    @property
    def rate(self) -> float:
        return median(burst.per_second for burst in self.bursts)  # so that one stall doesn't decide it


def print_table(figures: dict[str, Figures]) -> None:
    print(f"\n{'':28}{'Decision to tool start, ms':>27}    Whole cycles, {AT_ONCE} at once")
    print(f"{'':28}{'p50':>9}{'p99':>9}{'n':>9}{'a second':>12}{'in rounds':>14}{'CPU ms each':>14}{'ran once':>11}")
    for name, each in figures.items():
        rates, cpu = [burst.per_second for burst in each.bursts], mean(burst.cpu_ms_each for burst in each.bursts)
        spread = f"{min(rates):.0f} to {max(rates):.0f}"
        latency = f"{each.p50:9.1f}{each.p99:9.1f}{len(each.decisions):9}"
        print(f"{name:28}{latency}{each.rate:12.1f}{spread:>14}{cpu:14.1f}{each.effects:11}")


def print_ratios(figures: dict[str, Figures]) -> None:
    ours = figures[SAYSO]
    ratios = {
        name: (ours.p50 / peer.p50, ours.p99 / peer.p99, ours.rate / peer.rate)
        for name, peer in figures.items()
        if name != SAYSO
    }
    print(f"\n{'Sayso, divided by':28}{'p50':>9}{'p99':>9}{'a second':>21}")
    for name, (p50, p99, rate) in ratios.items():
        print(f"{name:28}{p50:9.2f}{p99:9.2f}{rate:21.2f}")
    if TEMPORAL in ratios:
        p50, p99, rate = ratios[TEMPORAL]
        print(f"\np50 at most {_MOST_LATENCY} of Temporal's: {verdict(p50 <= _MOST_LATENCY)}")
        print(f"p99 at most {_MOST_LATENCY} of Temporal's: {verdict(p99 <= _MOST_LATENCY)}")
        print(f"Cycles a second at least {_LEAST_RATE} times Temporal's: {verdict(rate >= _LEAST_RATE)}")


def draw(figures: dict[str, Figures], path: Path) -> None:
    panels = {
        "Decision to tool start, p50, in ms\n(less is better)": {name: each.p50 for name, each in figures.items()},
        "Decision to tool start, p99, in ms\n(less is better)": {name: each.p99 for name, each in figures.items()},
        f"Cycles a second, {AT_ONCE} at once\n(more is better)": {name: each.rate for name, each in figures.items()},
    }
    command = [python_for("plot"), "-m", "benchmarks.peers.programs.plot", str(path.resolve())]
    subprocess.run(command, input=json.dumps(panels), text=True, cwd=ROOT, check=True)
