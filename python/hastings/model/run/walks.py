"""Compiles the Metropolis walks of a plan, which move independent elements all at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings._core import core
from hastings.graph import Node
from hastings.graph.compile.fusion import before_jumps
from hastings.graph.nodes import ancestry
from hastings.model.analysis.conditional import Conditional
from hastings.model.analysis.dependence import Dependence
from hastings.model.expressions.formula import Formula
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.sufficient_statistics import compressed

_STEP_COST = 30  # Of proposing and accepting, for each element.


def _moved(x: Any, offset: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Translates x, or the logarithm of its distance from a bound, or its logit between two. Also
    gives the logarithm of the Jacobian."""
    below, above = np.isfinite(low), np.isfinite(high)
    bounded, both = below | above, below & above
    if not bounded.any():
        return x + offset, 0.0
    growth = np.exp(offset)
    edge = np.where(below, low, np.where(above, high, 0.0))
    fraction = (x - edge) / np.where(both, high - low, 1.0)
    damping = np.where(both, 1 - fraction + fraction * growth, 1.0)
    moved = np.where(bounded, edge + (x - edge) * growth / damping, x + offset)
    jacobian = np.where(bounded, offset - 2 * np.log(damping), 0.0)
    # Rounding must not put it on a bound, which it could never leave.
    landed = x.graph.array(x.graph.rounded(moved.node))
    return moved, np.where((landed <= low) | (landed >= high), -np.inf, jacobian)


class Walks:
    """Builds the core's kernels. Those that need the same totals by group share them."""

    def __init__(self, places: Mapping[Node, int]) -> None:
        self._places, self.totals = places, dict[tuple[Node, ...], Any]()

    def __call__(self, conditional: Conditional, integer: bool, indices: list[int]) -> core.Kernel:
        g, places = conditional.graph, self._places
        offset = g.leaf(conditional.size)
        moved, height = _along(conditional, offset, integer)
        dependence = Dependence(g, offset)
        height = compressed(g, simplified(g, height)[0], dependence)
        varying = dependence.path(height, {})
        fixed = [a for node in varying for a in node.args if not (a.constant or dependence(a))]
        fixed = list(dict.fromkeys(fixed))
        # Computed apart from the jumps that they meet, they must still be rounded as written.
        free = before_jumps(ancestry([height])).isdisjoint(ancestry(fixed))
        outputs = projected(g, fixed) if free else fixed
        shared = _worth_sharing(outputs) if free else []
        prepare = Formula(outputs, places, shared, fuse=free)
        evaluate = Formula([height], places, [*fixed, offset])
        # Where getting ready is most of the work, further steps are nearly free.
        steps = int(
            np.clip(2 * prepare.cost / (evaluate.cost + _STEP_COST * conditional.size), 3, 8)
        )
        writes = [write.unless_on_a_bound(g).node for write in conditional.written(moved)]
        return core.parallel_walks(
            self._remembered(tuple(shared)) if shared else None,
            prepare.native,
            evaluate.native,
            Formula(writes, places, [offset]).native,
            indices,
            1 if integer else steps,  # A sum of rounded steps is not the rounded sum.
        )

    def _remembered(self, totals: tuple[Node, ...]) -> Any:
        if totals not in self.totals:
            self.totals[totals] = core.Remembered(Formula(totals, self._places).native)
        return self.totals[totals]


def _along(conditional: Conditional, offset: Node, integer: bool) -> tuple[Node, Node]:
    """The conditional's values at an offset, and their log densities with the Jacobian."""
    g = conditional.graph
    if integer:
        moved = g("add", conditional.present, g("rint", offset))
        return moved, conditional.heights(moved)
    symbol, jacobian = _moved(
        g.array(conditional.present), g.array(offset), conditional.low, conditional.high
    )
    return symbol.node, (g.array(conditional.heights(symbol.node)) + jacobian).node


def _worth_sharing(outputs: list[Node]) -> list[Node]:
    """The last long total by group, with the maxima that scale it."""
    for node in reversed(ancestry(outputs)):
        if node.op == "scatter" and node.args[0].size > max(200, 2 * node.size):
            return [*(part for part in ancestry([node]) if part.op == "scatter_maximum"), node]
    return []
