"""Independent integers with few values, whose conditionals are found by trying each."""

import functools
from typing import NamedTuple

import numpy as np

from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional

MOST_VALUES = 32


class Enumeration(NamedTuple):
    """`heights` has their log densities at each value."""

    draw: Node
    log_probability: Node
    heights: list[Node]


def enumeration(conditional: Conditional) -> Enumeration | None:
    g, low, high = conditional.graph, conditional.low.min(), conditional.high.max()
    if not high - low < MOST_VALUES or conditional.shares is None:
        return None
    heights = [g.defined(conditional.heights(value)) for value in np.arange(low, high + 1)]
    top = g.fixed(functools.reduce(lambda a, b: g("maximum", a, b), heights))
    sums = [g.scalar(0.0)]
    for height in heights:
        sums.append(g("add", sums[-1], g("exp", g("subtract", height, top))))
    threshold = g("multiply", g.variates("uniform", conditional.size), sums[-1])
    drawn, chosen = conditional.total([g.scalar(low)]), heights[0]
    for below, height in zip(sums[1:-1], heights[1:], strict=True):
        passed = g("less_equal", below, threshold)
        drawn, chosen = g("add", drawn, passed), g("where", passed, height, chosen)
    log_total = g("add", top, g("log", g.scaled(sums[-1])))
    return Enumeration(drawn, g("subtract", chosen, log_total), heights)
