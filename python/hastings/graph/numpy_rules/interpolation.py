"""Rules for looking values up between knots."""

from typing import Any, Literal

import numpy as np

from hastings.graph.dispatch import concrete, lift, rule
from hastings.graph.nodes import Graph
from hastings.graph.symbol import FLOAT, INTEGER, Symbol


@rule(np.searchsorted)
def _searchsorted(g: Graph, a: Any, v: Any, side: Literal["left", "right"] = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right'; got {side!r}")
    knots, v = np.asarray(concrete(g, a), float), lift(g, v)
    position = search(g, knots, v, side)
    if side == "left" and knots[-1] == np.inf:  # No number lies just above it.
        position = np.where(v == np.inf, np.searchsorted(knots, np.inf), position)
    note_jumps(g, knots, v, position)
    return position


def search(g: Graph, knots: Any, v: Symbol, side: Literal["left", "right"]) -> Any:
    if v.known() is not None:
        return lift(g, np.searchsorted(knots, v.known(), side))
    if knots.ndim != 1 or len(knots) < 2 or not (np.diff(knots) >= 0).all():
        g.refuse("it searches knots that are not an ascending vector")
    table = g.constant(np.nextafter(knots, np.inf) if side == "left" else knots)
    return Symbol.of(g, g.node("search", (table, v.node), v.size, len(knots)), v.shape, INTEGER)


def note_jumps(g: Graph, knots: Any, v: Symbol, position: Any) -> None:
    """For a result that jumps at the knots, of which those around `position` are the nearest."""
    for neighbour in position - 1, position:
        index = lift(g, np.clip(neighbour, 0, len(knots) - 1))
        g.threshold(v.node, g.take(g.constant(knots), index.node))


def piecewise_polynomial(g: Graph, knots: Any, coefficients: Any, x: Any) -> Any:
    """`coefficients[k][i]` belongs to the piece from knot i, with the highest power first. The end
    pieces extend outwards."""
    x, knots = lift(g, lift(g, x).astype(FLOAT)), np.asarray(knots, float)
    position = search(g, knots, x, "right")
    piece = lift(g, np.clip(position - 1, 0, len(knots) - 2))
    if len(coefficients) == 1:  # Steps, which do not pass a NaN on.
        note_jumps(g, knots, x, position)
        g.doubt(lift(g, np.isnan(x)).node)

    def at_piece(table: Any) -> Any:
        return Symbol.of(g, g.take(lift(g, table).node, piece.node), piece.shape)

    offset, value = x - at_piece(knots), at_piece(coefficients[0])
    for row in coefficients[1:]:
        value = value * offset + at_piece(row)
    return value


def piecewise_linear(g: Graph, knots: Any, heights: Any, x: Any) -> Any:
    knots, heights = np.asarray(concrete(g, knots), float), lift(g, heights).astype(FLOAT)
    ascending = knots.ndim == 1 and len(knots) > 1 and (np.diff(knots) > 0).all()
    if heights.shape != knots.shape or not (ascending and np.isfinite(knots).all()):
        g.refuse("it interpolates several curves, or between knots that do not ascend")
    g.doubt(lift(g, ~np.isfinite(heights)).node)
    return piecewise_polynomial(g, knots, [np.diff(heights) / np.diff(knots), heights[:-1]], x)


@rule(np.interp)
def _interp(g: Graph, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, knots = lift(g, x).astype(FLOAT), np.asarray(concrete(g, xp), float)
    if any(edge is not None and lift(g, edge).shape for edge in (left, right)):
        g.refuse("it calls interp with an array for left or right")
    value = piecewise_linear(g, knots, fp, np.clip(x, knots[0], knots[-1]))
    if left is not None:
        value = np.where(x < knots[0], left, value)
    return value if right is None else np.where(x > knots[-1], right, value)
