"""Long sums over data as weighted sums over a few rows: exactly if rows repeat, or else roughly."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.graph.compile.fusion import has_repeats
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, restricted

# Takes the columns of data, and those that are indices. Gives rows and their weights.
_Choice = Callable[[list[Floats], list[Indices]], tuple[Indices, Floats] | None]

_SHORTEST = 100
_FEWEST_SKETCHED = 200
_KNOTS = np.array([0.04, 0.31, 0.69, 0.96])  # Chebyshev's, for a cubic on a bin.


def without_repeats(g: ModelGraph, output: Node) -> Node:
    return _weighted(g, output, _distinct)


def sketched(g: ModelGraph, output: Node) -> Node:
    """Approximates the sums whose terms are a function of one number, by interpolating it."""
    return _weighted(g, output, _knots)


def _weighted(g: ModelGraph, output: Node, choose: _Choice) -> Node:
    # Sums of one length take the same rows, since they may be the pieces of one smooth term.
    summands: dict[int, dict[Node, Node]] = defaultdict(dict)
    for node in ancestry([output]):
        if (summand := g.summand(node)) and summand.size >= _SHORTEST and _sources(summand):
            summands[summand.size][node] = summand
    shorter = {}
    for alike in summands.values():
        sources = dict.fromkeys(node for summand in alike.values() for node in _sources(summand))
        tables = [
            node.args[0].data.reshape(node.size, -1) for node in sources if node.op == "matvec"
        ]
        columns = [node.data for node in sources if node.constant]
        columns += [column for table in tables for column in table.T]
        indices = [node.args[1].data for node in sources if node.op == "gather"]
        if chosen := choose(columns, indices):
            rows, weights = chosen[0], g.constant(chosen[1])
            for node, summand in alike.items():
                shorter[node] = g.sum(g("multiply", weights, restricted(g, summand, rows)))
    return Substitution(g, shorter)(output) if shorter else output


def _sources(summand: Node) -> list[Node]:
    """The arrays that make its elements differ, or nothing unless data alone do."""
    order = ancestry([summand], {}, lambda node: node.size == 1 or not node.operation.compute)
    found = [node for node in order if node.size > 1 and not node.operation.compute]
    return found if all(node.op in ("constant", "gather", "matvec") for node in found) else []


def _distinct(columns: list[Floats], indices: list[Indices]) -> tuple[Indices, Floats] | None:
    every = [*columns, *indices]
    codes = np.zeros(len(every[0]), np.intp)
    for column in every:
        if not has_repeats(column):
            return None
        values, own = np.unique(column.view(np.int64), return_inverse=True)  # -0 is not 0.
        _, rows, codes = np.unique(codes * len(values) + own, True, True)
        if 3 * len(rows) > len(codes):
            return None
    return rows, np.bincount(codes).astype(float)


def _knots(columns: list[Floats], indices: list[Indices]) -> tuple[Indices, Floats] | None:
    """Weights that are exact for any function that is a cubic on each bin."""
    if indices or len(columns) > 8 or len(columns[0]) < _FEWEST_SKETCHED:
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
