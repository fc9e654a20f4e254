"""Draws the ratios against their floors."""

import math
from pathlib import Path

from matplotlib.figure import Figure

from bench.report import figure
from bench.versus.matches import COLD_FLOOR, Match
from bench.versus.scores import Score, compare, headline

PANELS = {
    "Effective draws (raw: steps) a second": ("steps", "ess"),
    "Cold time": ("ess",),
    "Evaluations of a black box": ("evaluations",),
}


def plot(scores: list[Score], matches: dict[str, Match], path: Path) -> None:
    panels = [[n for n, m in matches.items() if m.score in kinds] for kinds in PANELS.values()]
    heights = [len(names) + 0.5 for names in panels]
    canvas = Figure(figsize=(9, 2 + 0.3 * sum(heights)), layout="constrained")
    grid = canvas.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, title, names in zip(grid, PANELS, panels, strict=True):
        labels = []
        for row, name in enumerate(names):
            match = matches[name]
            if title == "Cold time":
                result, floor = compare(scores, name, match.peers, "cold"), COLD_FLOOR
            else:
                result, floor = headline(scores, name, match), match.floor
            labels.append(f"{name}: {result.peer or 'skipped'}")
            axes.plot(floor, row, "k|", markersize=14, markeredgewidth=2)
            if 0 < result.ratio < math.inf:
                colour = "tab:blue" if result.ratio >= floor else "tab:orange"
                axes.barh(row, result.ratio - 1, left=1, height=0.6, color=colour)
                end = max(result.ratio, floor)
                axes.text(1.1 * end, row, f"{figure(result.ratio)}×", va="center")
        axes.set_yticks(range(len(names)), labels)
        axes.set(xscale="log", ylim=(len(names) - 0.25, -0.75))
        axes.margins(x=0.1)
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_formatter("{x:g}×")
    grid[-1].set_xlabel("Times better than the best peer. Black marks are our aims.")
    canvas.savefig(path, dpi=110)
