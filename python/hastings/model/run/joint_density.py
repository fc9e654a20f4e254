"""The log density of the chains' whole state, and the general kernel's short cuts on it."""

from functools import cached_property
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings._core import core
from hastings.graph import Node, Program, Unsupported, gradient
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.repeated_rows import sketched, without_repeats
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.sufficient_statistics import compressed
from hastings.model.variables import Latent, Term, places_of


class Law:
    def __init__(self, g: ModelGraph, whole: Node, total: Node, needs_gradient: bool) -> None:
        self._graph, self._whole, self._total = g, whole, total
        self._needs_gradient = needs_gradient
        self._value = Program([g.possible(total)], whole.size)
        self.cost = self._value.cost

    @classmethod
    def of(cls, g: ModelGraph, latents: list[Latent], terms: list[Term], sloped: Indices) -> "Law":
        """The gradient is right for the variables that hold the coordinates `sloped`."""
        whole, places = g.input(sum(latent.size for latent in latents)), places_of(latents)
        parts = [g.sum(term.node) for term in terms]
        parts += [latent.auxiliary for latent in latents if latent.auxiliary]
        wanted = np.zeros(whole.size, bool)
        wanted[sloped] = True
        slices = {}
        for leaf, at in places.items():
            own = g.slice(whole, at, leaf.size)
            slices[leaf] = own if wanted[at : at + leaf.size].any() else g.fixed(own)
        total = Substitution(g, slices)(*simplified(g, g.total(parts)))
        (total,) = projected(g, [compressed(g, total, lambda node: not node.constant)])
        return cls(g, whole, without_repeats(g, total), bool(sloped.size))

    @cached_property
    def native(self) -> Any:
        g, value = self._graph, self._graph.possible(self._total)
        try:
            slopes = gradient(g, self._total, self._whole) if self._needs_gradient else None
            size = self._whole.size
            both = Program([value, g.scalar(0.0), slopes], size).native if slopes else None
        except Unsupported:
            both = None
        return core.graph_target(self._value.native, both, None)

    def sketch(self) -> "Law | None":
        g, rough = self._graph, sketched(self._graph, self._total)
        return None if rough is self._total else Law(g, self._whole, rough, self._needs_gradient)


class Repeated(Kernel):
    """The general kernel on a whole real state. It makes several steps for each draw if they cost
    less than presenting one does, or can be made on a sketch of the law."""

    def __init__(self, law: Law, presenting_cost: float) -> None:
        super().__init__()
        self._law, self._presenting_cost = law, presenting_cost

    @np.errstate(all="ignore")
    def _build(self, context: Context) -> Any:
        law, dim = self._law, context.layout.dim
        overhead = 500 + 80 * dim  # Of proposing and accepting.
        sketch = law.sketch() if law.cost > 5 * overhead else None
        if sketch and 4 * (sketch.cost + overhead) > law.cost:
            sketch = None
        per_draw = self._presenting_cost + (law.cost if sketch else 0)
        steps = int(min(per_draw / ((sketch or law).cost + overhead), 2 + 3 * dim))
        if steps < 2:
            return Automatic()._build(context)
        reversible = core.automatic(context.moves(np.arange(dim)))
        rough = sketch.native if sketch else None
        return core.repeated(reversible, steps, rough, context.layout.native())
