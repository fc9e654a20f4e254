"""Metropolis updates of a block's independent elements, all at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings._native import core
from hastings.graph import Node
from hastings.model.blocks import Block
from hastings.model.dependence import Dependence
from hastings.model.expressions import Formula
from hastings.model.projections import projected
from hastings.model.statistics import compressed

_STEP_COST = 30  # Of proposing and accepting, for each element.


def _moved(x: Any, offset: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Translates x, or the logarithm of its distance from a bound, or its logit between two. Also
    gives the logarithm of the Jacobian."""
    below, above, growth = np.isfinite(low), np.isfinite(high), np.exp(offset)
    bounded, both = below | above, below & above
    edge = np.where(below, low, np.where(above, high, 0.0))
    fraction = (x - edge) / np.where(both, high - low, 1.0)
    damping = np.where(both, 1 - fraction + fraction * growth, 1.0)
    moved = np.where(bounded, edge + (x - edge) * growth / damping, x + offset)
    jacobian = np.where(bounded, offset - 2 * np.log(damping), 0.0)
    if bounded.any():  # Rounding must not put it on a bound, which it could never leave.
        jacobian = np.where((moved <= low) | (moved >= high), -np.inf, jacobian)
    return moved, jacobian


def walks(block: Block, integer: bool, places: Mapping[Node, int], indices: list[int]) -> Any:
    g = block.graph
    offset = g.leaf(block.size)
    x, t = g.array(block.present), g.array(offset)
    if integer:
        moved = g("add", block.present, g("rint", offset))
        height = block.heights(moved)
    else:
        symbol, jacobian = _moved(x, t, block.low, block.high)
        moved, height = symbol.node, (g.array(block.heights(symbol.node)) + jacobian).node
    dependence = Dependence(g, offset)
    height = compressed(g, height, dependence)
    varying = dependence.path(height, {})
    fixed = [a for node in varying for a in node.args if not (a.constant or dependence(a))]
    fixed = list(dict.fromkeys(fixed))
    prepare = Formula(projected(g, fixed), places)
    evaluate = Formula([height], places, [*fixed, offset])
    # Where getting ready is most of the work, further steps are nearly free.
    steps = int(np.clip(2 * prepare.cost / (evaluate.cost + _STEP_COST * block.size), 3, 8))
    return core.parallel_walks(
        prepare.native,
        evaluate.native,
        Formula([write.node for write in block.written(moved)], places, [offset]).native,
        indices,
        1 if integer else steps,  # A sum of rounded steps is not the rounded sum.
    )
