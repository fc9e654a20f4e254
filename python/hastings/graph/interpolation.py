"""Rules for looking values up between knots."""

from typing import Any

import numpy as np

from hastings.graph.dispatch import concrete, lift, rule
from hastings.graph.nodes import Graph
from hastings.graph.symbol import FLOAT, INTEGER, Symbol


@rule(np.searchsorted)
def searchsorted(g: Graph, a: Any, v: Any, side: str = "left") -> Any:
    knots, v = np.asarray(concrete(g, a), float), lift(g, v)
    if v.known() is not None:
        return lift(g, np.searchsorted(knots, v.known(), "left" if side == "left" else "right"))
    if knots.ndim != 1 or len(knots) < 2 or not (np.diff(knots) >= 0).all():
        g.refuse("it searches knots that are not an ascending vector")
    table = g.constant(np.nextafter(knots, np.inf) if side == "left" else knots)
    return Symbol.of(g, g.node("search", (table, v.node), v.size, len(knots)), v.shape, INTEGER)


def piecewise_polynomial(g: Graph, knots: Any, coefficients: Any, x: Any) -> Any:
    """`coefficients[k][i]` belongs to the piece from knot i, with the highest power first. The end
    pieces extend outwards."""
    x = lift(g, x).astype(FLOAT)
    piece = lift(g, np.clip(searchsorted(g, knots, x, "right") - 1, 0, len(knots) - 2))

    def at_piece(table: Any) -> Any:
        return Symbol.of(g, g.take(lift(g, table).node, piece.node), piece.shape)

    offset, value = x - at_piece(knots), at_piece(coefficients[0])
    for row in coefficients[1:]:
        value = value * offset + at_piece(row)
    return value


def piecewise_linear(g: Graph, knots: Any, heights: Any, x: Any) -> Any:
    knots, heights = np.asarray(concrete(g, knots), float), lift(g, heights).astype(FLOAT)
    if heights.shape != knots.shape or not (np.diff(knots) > 0).all():
        g.refuse("it interpolates several curves, or between knots that do not ascend")
    g.doubt(lift(g, ~np.isfinite(heights)).node)
    return piecewise_polynomial(g, knots, [np.diff(heights) / np.diff(knots), heights[:-1]], x)


@rule(np.interp)
def _interp(g: Graph, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, knots = lift(g, x), concrete(g, xp)
    value = piecewise_linear(g, knots, fp, np.clip(x, knots[0], knots[-1]))
    if left is not None:
        value = np.where(x < knots[0], left, value)
    return value if right is None else np.where(x > knots[-1], right, value)
