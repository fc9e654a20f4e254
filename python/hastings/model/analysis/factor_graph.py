"""Which terms of a log density hold which variables."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.expressions.graph import ModelGraph
from hastings.model.variables import Latent, Term, places_of


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """A state that holds `latents`, with a log density that is the sum of `terms`."""

    graph: ModelGraph
    latents: list[Latent]
    terms: list[Term]
    _conditionals: dict[Latent, Conditional] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def places(self) -> dict[Node, int]:
        return places_of(self.latents)

    def indices(self, latent: Latent) -> Indices:
        return self.places[latent.state] + np.arange(latent.size)

    def holding(self, indices: Indices) -> list[Latent]:
        starts = list(self.places.values())
        return [self.latents[k - 1] for k in np.unique(np.searchsorted(starts, indices, "right"))]

    def written(self, writes: Iterable[Write]) -> Indices:
        parts = (self.indices(write.latent)[write.elements] for write in writes)
        return np.concatenate([np.arange(0), *parts])

    def terms_of(self, *latents: Latent) -> list[Term]:
        return list(dict.fromkeys(term for v in latents for term in self._touching[v.state]))

    def among(self, leaves: Iterable[Node], latents: Container[Latent]) -> list[Latent]:
        """The variables of these leaves, if they are among the latents."""
        return [latent for leaf in leaves if (latent := self._latent[leaf]) in latents]

    def neighbours(self, latent: Latent) -> list[Latent]:
        """Its Markov blanket."""
        around = dict.fromkeys(leaf for term in self.terms_of(latent) for leaf in term.leaves)
        return [self._latent[leaf] for leaf in around if leaf is not latent.state]

    def conditional(self, *latents: Latent) -> Conditional:
        if len(latents) > 1:
            return Conditional.of(self.graph, latents, self.terms_of(*latents))
        (latent,) = latents
        if latent not in self._conditionals:
            self._conditionals[latent] = Conditional.of(self.graph, latents, self.terms_of(latent))
        return self._conditionals[latent]

    @cached_property
    def _latent(self) -> dict[Node, Latent]:
        return {latent.state: latent for latent in self.latents}

    @cached_property
    def _touching(self) -> dict[Node, list[Term]]:
        found: dict[Node, list[Term]] = {latent.state: [] for latent in self.latents}
        for term in self.terms:
            for leaf in term.leaves:
                found[leaf].append(term)
        return found
