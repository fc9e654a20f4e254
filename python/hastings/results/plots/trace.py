"""Traces, beside the rank plots of Vehtari et al. (2021)."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._common.checks import Floats
from hastings.results.plots.canvas import (
    COLOURS,
    GREY,
    PAGE_WIDTH,
    Names,
    legend,
    new_figure,
    plain,
    remark,
    ticks,
)
from hastings.results.plots.quantities import Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COLOURED = 4
_MOST_GREY = 60
_MOST_POINTS = 500  # Along a line; more would only paint over the other chains.


def draw(quantities: list[Quantity], names: Names) -> "Figure":
    draws = quantities[0].values.shape[1]
    bins = int(np.clip(draws // 20, 5, 20))
    histograms = np.array([rank_histograms(q.values, bins) for q in quantities])
    unevenness = np.square(histograms - 1).sum(axis=2).max(axis=0)
    # The least even come last, so that they are drawn on top.
    order = np.argsort(unevenness, kind="stable")
    coloured, others = order[-_MOST_COLOURED:].tolist(), order[:-_MOST_COLOURED].tolist()
    colours = dict(zip(sorted(coloured), COLOURS, strict=False))

    figure = new_figure((PAGE_WIDTH, 0.9 + 1.1 * len(quantities)))
    rows = figure.subplots(len(quantities), 2, sharex="col", squeeze=False, width_ratios=[3, 1])
    for (left, right), quantity, heights in zip(rows, quantities, histograms, strict=True):
        _traces(plain(left), quantity, {c: colours[c] for c in coloured}, others[-_MOST_GREY:])
        names.write(left.set_ylabel, quantity.label)
        _ranks(plain(right), quantity, heights, colours)
    left.set(xlabel="draw", xlim=(0, max(draws - 1, 1)))
    left.xaxis.set_major_formatter("{x:,.0f}")
    ticks(left.xaxis, 6, whole=True)
    right.set_xlabel("rank among all chains")
    right.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    figure.align_ylabels(rows[:, 0])
    styles = {f"chain {chain}": {"color": colour} for chain, colour in colours.items()}
    if others:
        styles[f"{len(others):,} more with flatter ranks"] = {"color": GREY}
    legend(figure, styles)
    return figure


def rank_histograms(values: Floats, bins: int) -> Floats:
    """For each chain, the density of its draws' ranks among all chains: 1 throughout if they agree.

    Tied draws share their ranks evenly, so that integers need no random tie-breaking.
    """
    values = np.where(np.isnan(values), np.inf, values)  # So that they compare equal.
    pooled = np.sort(values, axis=None)
    counts = np.zeros((len(values), bins + 1))
    for k in range(1, bins + 1):
        edge = pooled.size * k / bins
        value = pooled[math.ceil(edge) - 1]
        below, tied = (np.count_nonzero(mask, axis=1) for mask in (values < value, values == value))
        counts[:, k] = below + tied * (edge - below.sum()) / tied.sum()
    return np.diff(counts) * bins / int(values.shape[1])


def _traces(ax: "Axes", quantity: Quantity, colours: dict[int, str], others: list[int]) -> None:
    values = quantity.finite
    stride = math.ceil(values.shape[1] / _MOST_POINTS)
    at = np.arange(0, values.shape[1], stride)
    if stride > 1 or len(colours) + len(others) < len(values):
        # The range of every draw, so that no excursion is lost with those that the lines skip.
        low, high = (end.reduceat(end.reduce(values), at) for end in (np.fmin, np.fmax))
        ax.fill_between(at, low, high, color="0.92", linewidth=0)
    style: dict[str, Any] = {"drawstyle": "steps-mid" if quantity.integer else "default"}
    if len(at) == 1:
        style["marker"] = "o"
    ax.plot(at, values[others, ::stride].T, color=GREY, linewidth=0.4, rasterized=True, **style)
    for chain, colour in colours.items():
        line = values[chain, ::stride]
        ax.plot(at, line, color=colour, linewidth=0.7, alpha=0.85, label=f"chain {chain}", **style)
    ticks(ax.yaxis, 4, quantity.integer)


def _ranks(ax: "Axes", quantity: Quantity, heights: Floats, colours: dict[int, str]) -> None:
    ax.set(xlim=(0, 1), yticks=[])
    ax.spines["left"].set_visible(False)
    if reason := "one chain" if len(heights) == 1 else quantity.why_flat:
        remark(ax, reason)
        return
    edges = np.linspace(0, 1, heights.shape[1] + 1)
    for row, (chain, colour) in enumerate(colours.items()):
        # Each has its own scale, or the spike of a stuck chain would flatten the others.
        unit = 0.9 / max(heights[chain].max(), 1.8)
        ax.stairs(unit * heights[chain] - row, edges, baseline=-row, fill=True, color=colour)
        ax.axhline(unit - row, color="black", linewidth=0.6, linestyle=(0, (3, 2)))
    ax.set_ylim(0.9 - len(colours), 1)
