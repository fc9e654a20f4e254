"""The stopping rule's checks, on the values that are computed from the chains' draws."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.formula import Formula
from hastings.model.expressions.graph import ModelGraph
from hastings.model.rewrites.simplify import simplified
from hastings.model.variables import Latent, places_of
from hastings.targets.prepared import Criteria, Diagnosis

_MOST_EXAMINED = 32  # Of the marginalised values.
_BATCHES = 64
_GLANCE = 500  # Draws, which are enough for a rough variance.


class DerivedChecks:
    """`nodes` give the reported values, in the order of `layout`."""

    def __init__(
        self, g: ModelGraph, nodes: Sequence[Node], stored: list[Latent], layout: Layout
    ) -> None:
        self._layout, random = layout, set[Node]()
        for node in ancestry(nodes):
            if node.op.endswith("_variates") or not random.isdisjoint(node.args):
                random.add(node)
        # A link keeps the order of the draws, and so their ranks.
        ranked = {latent.value for latent in stored if not latent.auxiliary}
        derived = [node not in random and not _is_among(node, ranked) for node in nodes]
        sizes = [node.size for node in nodes]
        self._derived = np.flatnonzero(np.repeat(derived, sizes))
        self._drawn = np.flatnonzero(np.repeat([node in random for node in nodes], sizes))
        self._formula = None
        if any(derived):
            self._formula = Formula(simplified(g, *compress(nodes, derived)), places_of(stored))

    def __bool__(self) -> bool:
        return bool(self._derived.size or self._drawn.size)

    @np.errstate(all="ignore")
    def __call__(
        self, states: Floats, presented: Callable[[], Floats], criteria: Criteria, may_go_on: bool
    ) -> Diagnosis:
        """If the run `may_go_on`, the first failure is enough, so cheap checks come first."""
        chains, draws, width = states.shape
        shortfall, problems = 0.0, list[str]()
        if self._formula:
            values = self._formula(states.reshape(-1, width)).reshape(chains, draws, -1)
            shortfall, problems = self._diagnosis(values, self._derived, criteria)
        if may_go_on and self._drawn.size > _MOST_EXAMINED:
            shortfall = max(shortfall, _enough_draws(criteria[0]) / (chains * draws))
        if not self._drawn.size or (may_go_on and shortfall > 1):
            return shortfall, problems
        values = presented()
        columns = _slowest(values, self._drawn, self._layout.integer)
        further = self._diagnosis(values[..., columns], columns, criteria)
        # Each look presents every draw again, so a failure asks for enough to pass the next.
        margin = 1.1 if further[0] > 1 else 1
        return max(shortfall, margin * further[0]), problems + further[1]

    def _diagnosis(self, values: Floats, columns: Indices, criteria: Criteria) -> Diagnosis:
        layout = self._layout
        diagnosis: Diagnosis = core.diagnose_derived(
            values, lambda k: layout.label(int(columns[k])), *criteria, layout.dim + 1
        )
        return diagnosis


def _is_among(node: Node, values: set[Node]) -> bool:
    return node.constant or (node.args[0] if node.op in ("slice", "gather") else node) in values


def _enough_draws(ess: float) -> float:
    """So that, of thousands of independent quantities, hardly one seems by chance to fall short."""
    return float(ess + 13 * np.sqrt(ess))


def _slowest(values: Floats, columns: Indices, integer: Any) -> Indices:
    """The columns whose batch means vary most. Marginalised values have fresh noise, so they
    mix at least as fast as their conditional means do, and only a few can be slow."""
    chains, draws, _ = values.shape
    each = max(2, _BATCHES // chains)
    if len(columns) <= _MOST_EXAMINED or draws < each:
        return columns[:_MOST_EXAMINED]
    length = draws // each
    batches = values[:, : each * length].reshape(chains, each, length, -1)
    means = (np.ones(length) @ batches).reshape(chains * each, -1)[:, columns] / length
    few = values[:, :: max(1, chains * draws // _GLANCE)][..., columns]
    fractions = integer[columns] * (means.mean(axis=0) % 1)  # A rare value may escape a glance.
    ratios = means.var(axis=0) / np.maximum(few.var(axis=(0, 1)), fractions * (1 - fractions))
    return np.sort(columns[np.argsort(-np.nan_to_num(ratios))[:_MOST_EXAMINED]])
