"""Each quantity's distribution, and each pair's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._common.checks import Floats
from hastings.results.plots.canvas import COLOURS, Names, new_figure, plain, ticks
from hastings.results.plots.quantities import Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MASSES = (0.9, 0.5)  # Within the contours.
_SHADES = ("#B8D8EA", "#5CA5CE")
_TRIMMED = 0.001  # Of each tail, so that one far draw does not squeeze the rest into a line.
_MOST_BARS = 40
_MOST_DOTS = 2000
_MOST_DRAWS = 200_000  # For a pair; more would not move its contours.
_GRID = 80


def draw(quantities: list[Quantity], names: Names) -> "Figure":
    count = len(quantities)
    side = max(3.2, min(0.7 + 1.4 * count, 0.7 + max(6.5, 1.05 * count)))
    figure = new_figure((side, side))
    grid = figure.add_gridspec(count, count, wspace=0, hspace=0)
    margins = [_Margin(quantity) for quantity in quantities]
    for row, y in enumerate(margins):
        for column, x in enumerate(margins[: row + 1]):
            ax = plain(figure.add_subplot(grid[row, column]))
            if x is y:
                _histogram(ax, x)
            else:
                _pair(ax, x, y)
                ax.set_ylim(*y.limits)
                y.mark(ax.yaxis, names, outer=column == 0)
            ax.set_xlim(*x.limits)
            x.mark(ax.xaxis, names, outer=row == count - 1)
            ax.tick_params("x", labelrotation=45 if count > 3 else 0)
    figure.align_labels()
    return figure


class _Margin:
    """One quantity's draws, and the bins that cover all but the most extreme."""

    def __init__(self, quantity: Quantity) -> None:
        self.quantity, self.values = quantity, quantity.finite.ravel()
        self.finite = self.values[~np.isnan(self.values)]
        known = self.finite if self.finite.size else [0.0]
        low, high = np.quantile(known, [_TRIMMED, 1 - _TRIMMED], method="nearest")
        bars = int(np.clip(np.sqrt(self.finite.size) / 2, 5, _MOST_BARS))
        self.discrete = low == high or (quantity.integer and high - low < _MOST_BARS)
        if quantity.integer and low < high:
            # Each bar holds equally many integers, or the histogram would be a comb.
            width = np.ceil((high - low + 1) / _MOST_BARS)
            self.edges = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
        elif low == high:
            self.edges = low + (abs(low) or 1) * np.array([-0.1, -0.01, 0.01, 0.1])
        else:
            self.edges = np.linspace(low, high, bars + 1)
        padding = 0.04 * (self.edges[-1] - self.edges[0])
        self.limits = self.edges[0] - padding, self.edges[-1] + padding

    def mark(self, axis: Any, names: Names, outer: bool) -> None:
        ticks(axis, 4, self.quantity.integer)
        if outer:
            # In full, as a common offset or exponent would run into the next panel's text.
            axis.set_major_formatter(lambda value, _: f"{value:z.14g}".replace("-", "−"))
            names.write(axis.set_label_text, self.quantity.label)
        else:
            axis.set_major_formatter("")


def _histogram(ax: "Axes", x: _Margin) -> None:
    counts, _ = np.histogram(x.finite, x.edges)
    ax.stairs(counts, x.edges, fill=True, color=_SHADES[0])
    ax.stairs(counts, x.edges, color=COLOURS[0])
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    if x.finite.size and not x.discrete:
        low, median, high = np.quantile(x.finite, [0.05, 0.5, 0.95])
        for value, style in (low, ":"), (median, "--"), (high, ":"):
            ax.axvline(value, color="black", linewidth=0.7, linestyle=style)


def _pair(ax: "Axes", x: _Margin, y: _Margin) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    points = np.array([_spread(x.values, _MOST_DRAWS), _spread(y.values, _MOST_DRAWS)])
    points = points[:, ~np.isnan(points).any(axis=0)]
    if x.discrete or y.discrete:
        counts = np.histogram2d(points[0], points[1], (x.edges, y.edges))[0]
        shades = LinearSegmentedColormap.from_list("counts", ["#E8F2F8", COLOURS[0]])
        cells = np.ma.masked_equal(counts.T, 0)
        ax.pcolormesh(x.edges, y.edges, cells, cmap=shades, vmin=0, rasterized=True)
        return
    dots = [_spread(values, _MOST_DOTS) for values in points]
    ax.plot(*dots, ".", color=COLOURS[0], markersize=1.2, alpha=0.5, mew=0, rasterized=True)
    if found := density(points):
        *surface, levels = found
        ax.contourf(*surface, [*levels, np.inf], colors=_SHADES, zorder=3)
        ax.contour(*surface, levels, colors=COLOURS[0], linewidths=0.7, zorder=3)


def density(points: Floats) -> tuple[Floats, Floats, Floats, Floats] | None:
    """A smoothed histogram of `points` (2, n), as x, y and heights on a grid, and the heights above
    which `MASSES` of the points lie. None if they are too few, or on a line."""
    from scipy import ndimage

    if points.shape[1] < 100 or not np.ptp(points, axis=1).all():
        return None
    x, y = points
    correlation = np.corrcoef(points / np.ptp(points, axis=1, keepdims=True))[0, 1]
    if abs(correlation) > 1 - 1e-9:
        return None
    # Smoothing across a narrow ridge would widen it, so the grid is sheared to lie along it.
    slope = correlation * y.std() / x.std() if abs(correlation) > 0.7 else 0.0
    sheared = np.array([x, y - slope * x])
    low, first, third, high = np.quantile(sheared, [_TRIMMED, 0.25, 0.75, 1 - _TRIMMED], axis=1)
    if not (low < high).all():
        return None
    cell = (high - low) / _GRID
    cells = (sheared - low[:, None]) / cell[:, None]
    counts = np.histogram2d(cells[0], cells[1], _GRID, [(0, _GRID)] * 2)[0]
    spread = np.minimum((third - first) / 1.35, sheared.std(axis=1))
    # Reflected, so that mass against a bound stays there; and edged with zeros, to close contours.
    smooth = ndimage.gaussian_filter(counts, spread / cell * len(x) ** (-1 / 6))
    heights = np.pad(smooth, 1)
    at_points = ndimage.map_coordinates(heights, cells + 0.5, order=1)
    levels = np.quantile(at_points, 1 - np.array(MASSES))
    if not 0 < levels[0] < levels[1]:
        return None
    centres = np.clip(np.arange(-1, _GRID + 1) + 0.5, 0, _GRID)
    across, up = np.meshgrid(*(low[:, None] + cell[:, None] * centres), indexing="ij")
    return across, up + slope * across, heights, levels


def _spread(values: Floats, most: int) -> Floats:
    """At most so many of the values, evenly spaced."""
    return values[:: 1 + (len(values) - 1) // most] if len(values) else values
