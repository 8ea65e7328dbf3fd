"""A measure at two sizes, side by side."""

from collections.abc import Sequence

from benchmarks.harness import verdict

MOST = 1.2


def print_heading(title: str, sizes: Sequence[int]) -> None:
    print(f"\n{title:44}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>8}  at most {MOST}")


def print_ratio(measure: str, values: Sequence[float]) -> None:
    small, large = values
    ratio = f"{large / small:8.2f}" if small else f"{'-':>8}"
    print(f"{measure:44}{small:10.2f}{large:10.2f}{ratio}  {verdict(large <= MOST * small)}", flush=True)
