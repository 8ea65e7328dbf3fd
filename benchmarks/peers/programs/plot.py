# mypy: disable-error-code="import-not-found"
"""Draws the figures that it reads as JSON: for each panel's title, a value for each system."""

import json
import sys

from matplotlib.figure import Figure


def main(path: str) -> None:
    panels: dict[str, dict[str, float]] = json.load(sys.stdin)
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        # DBOS's default polling would flatten every other bar, so a bar that is far longer runs off the edge.
        edge = 1.25 * max(value for value in values.values() if value <= 8 * min(values.values()))
        colours = ["#1d5fd1" if name.startswith("Sayso") else "#b4bac4" for name in values]
        axes.barh(list(values), list(values.values()), color=colours)
        for place, value in enumerate(values.values()):
            if value < edge:
                axes.text(value, place, f" {value:.1f}", va="center")
            else:
                axes.text(edge, place, f"{value:,.0f} → ", va="center", ha="right")
        axes.set(xlim=(0, edge), ylim=(len(values) - 0.5, -0.5))
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None} if path.endswith(".png") else None)


if __name__ == "__main__":
    main(sys.argv[1])
