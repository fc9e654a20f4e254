"""The log density of the chains' whole state."""

from functools import cached_property

import numpy as np

from hastings._common.checks import Indices
from hastings._core import core
from hastings.graph import Node, Program, Unsupported, gradient
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.repeated_rows import without_repeats
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.sufficient_statistics import compressed
from hastings.model.rewrites.surrogate import interpolated


class JointDensity:
    def __init__(self, g: ModelGraph, whole: Node, total: Node, needs_gradient: bool) -> None:
        self._graph, self._whole, self._total = g, whole, total
        self._needs_gradient = needs_gradient
        self._value = Program([g.possible(total)], whole.size)
        self.cost = self._value.cost

    @classmethod
    def of(cls, model: FactorGraph, sloped: Indices) -> "JointDensity":
        """The gradient is right for the variables that hold the coordinates `sloped`."""
        g, latents = model.graph, model.latents
        whole = g.input(sum(latent.size for latent in latents))
        parts = [g.sum(term.node) for term in model.terms]
        parts += [latent.auxiliary for latent in latents if latent.auxiliary]
        wanted = np.zeros(whole.size, bool)
        wanted[sloped] = True
        slices = {}
        for leaf, at in model.places.items():
            own = g.slice(whole, at, leaf.size)
            slices[leaf] = own if wanted[at : at + leaf.size].any() else g.fixed(own)
        total = Substitution(g, slices)(*simplified(g, g.total(parts)))
        (total,) = projected(g, [compressed(g, total, lambda node: not node.constant)])
        return cls(g, whole, without_repeats(g, total), bool(sloped.size))

    @cached_property
    def native(self) -> core.Target:
        g, value = self._graph, self._graph.possible(self._total)
        try:
            slopes = gradient(g, self._total, self._whole) if self._needs_gradient else None
            size = self._whole.size
            both = Program([value, g.scalar(0.0), slopes], size).native if slopes else None
        except Unsupported:
            both = None
        return core.graph_target(self._value.native, both, None)

    def surrogate(self) -> "JointDensity | None":
        g, rough = self._graph, interpolated(self._graph, self._total)
        return (
            None
            if rough is self._total
            else JointDensity(g, self._whole, rough, self._needs_gradient)
        )
