"""The chart in docs/performance.md."""

import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(efficiency: dict[str, dict[str, list[float]]], path: Path) -> None:
    """A panel for each kind of work: a bar at each engine's median, and a line over its range."""
    figure = Figure(figsize=(10, 1.7 * ((len(efficiency) + 1) // 2) + 0.5), layout="constrained")
    figure.suptitle("Million records a CPU-second (more is better)")
    for index, (work, engines) in enumerate(efficiency.items(), start=1):
        panel = figure.add_subplot((len(efficiency) + 1) // 2, 2, index)
        panel.set_title(work, loc="left", fontweight="bold", fontsize=10)
        for engine, runs in engines.items():
            low, middle, high = (pick(runs) / 1e6 for pick in (min, statistics.median, max))
            colour = "#1f6fb2" if engine == "Weir" else "#a9b2ba"
            bar = panel.barh(engine, middle, color=colour, xerr=[[middle - low], [high - middle]])
            panel.bar_label(bar, fmt="%.2f", padding=3)
        panel.invert_yaxis()
        panel.margins(x=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weir"}):
        figure.savefig(path, metadata={"Date": None})
