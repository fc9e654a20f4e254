"""Inverts a distribution function, on a graph."""

from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.graph.dispatch import lift
from hastings.model.distributions.base import Distribution
from hastings.model.expressions.formula import Formula
from hastings.model.expressions.graph import ModelGraph
from hastings.model.rewrites.simplify import simplified

# The first halvings find the sign and the magnitude, on a scale that spans 1e-150 to 1e150 both
# ways. The rest find the digits.
_UNIT, _REACH = 1e-150, 700.0
_ROUGH_HALVINGS, _FINE_HALVINGS = 12, 52
# The same for counts with no bound, which they give exactly up to 1e10, and to ten digits beyond.
_COUNT_REACH, _COUNT_HALVINGS = 44.0, (6, 34)


def quantile(g: ModelGraph, dist: Distribution, level: Any) -> Any:
    """On the scale of the distribution's link."""
    log_level = np.log(level)

    def bisected(low: Any, high: Any, halvings: int, scale: Any) -> tuple[Any, Any]:
        for _ in range(halvings):
            middle = (low + high) / 2
            below = dist._log_tail(g, lift(g, dist._link.inverse(scale(middle))), False) < log_level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return scale(low), scale(high)

    least, most = dist._support()
    if not dist._discrete or np.isinf(least).any():
        ends = bisected(-_REACH, _REACH, _ROUGH_HALVINGS, lambda place: _UNIT * np.sinh(place))
        halvings = _FINE_HALVINGS
    elif np.isfinite(most).all():
        ends, halvings = (least - 0.5, most + 0.5), int(np.max(most - least) + 1).bit_length()
    else:
        rough, halvings = _COUNT_HALVINGS
        ends = bisected(0.0, _COUNT_REACH, rough, lambda place: least - 2 + np.exp(place))
    _, high = bisected(*ends, halvings, lambda t: t)
    return np.floor(high) if dist._discrete else high


def by_inversion(dist: Distribution, levels: Floats) -> Floats:
    """The same for parameters that are vectors, with an element for each level."""
    g, columns = ModelGraph(), {}

    def as_leaf(values: Floats, _: int = 0) -> Any:
        if (values == values[0]).all():
            return lift(g, values[0])
        columns[leaf := g.leaf(1)] = values
        return g.symbol(leaf, ())

    level = g.symbol(leaf := g.leaf(1), ())
    columns[leaf] = levels
    law = dist._mapped(as_leaf)
    valid = np.where(np.isnan(law._log_tail(g, level, False)), np.nan, 0.0)
    outputs = simplified(g, (quantile(g, law, level) + valid).node)
    formula = Formula(outputs, {leaf: k for k, leaf in enumerate(columns)})
    return formula(np.column_stack(list(columns.values())))[:, 0]
