"""A cheap approximation of a log density, for delayed acceptance."""

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.model.expressions.graph import ModelGraph
from hastings.model.rewrites.weighted_rows import over_fewer_rows

_FEWEST_ROWS = 200
_KNOTS = np.array([0.04, 0.31, 0.69, 0.96])  # Chebyshev's, for a cubic on a bin.


def interpolated(g: ModelGraph, output: Node) -> Node:
    """Approximates the sums whose terms are a function of one number."""
    return over_fewer_rows(g, output, _knots)


def _knots(columns: list[Floats], indices: list[Indices]) -> tuple[Indices, Floats] | None:
    """Weights that are exact for any function that is a cubic on each bin."""
    if indices or len(columns) > 8 or len(columns[0]) < _FEWEST_ROWS:
        return None
    if not all(np.isfinite(column).all() for column in columns):
        return None
    order = columns[0].argsort()
    # A bin's error falls as its width to the fourth power, and is made for each of its rows.
    x, even = columns[0][order], np.linspace(0, 1, int(2 * len(order) ** 0.25))
    # Some edges follow the numbers of rows, and others keep bins narrow where rows are few.
    edges = np.append(x[(even[:-1:2] * len(x)).astype(int)], x[0] + even[:-1] * (x[-1] - x[0]))
    ends = np.unique(np.append(np.searchsorted(x, edges), len(x)))
    knots, weights = [], []
    for first, end in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True):
        unit = (x[first:end] - x[first]) / (x[end - 1] - x[first] or 1)
        nearest = np.unique(abs(unit - _KNOTS[:, None]).argmin(axis=1))
        powers = np.vander(unit, len(nearest)).T
        knots.append(first + nearest)
        weights.append(np.linalg.solve(powers[:, nearest], powers.sum(axis=1)))
    rows, weight = order[np.concatenate(knots)], np.concatenate(weights)
    for column in columns:
        squares = (column - column.mean()) ** 2
        if abs(weight @ squares[rows] - squares.sum()) > 1e-3 * squares.sum():
            return None  # It is no smooth function of the first.
    return rows, weight
