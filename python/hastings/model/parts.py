"""What a model is made of: variables, and terms of the log density."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hastings._arguments import Floats, Indices
from hastings._layout import Variable
from hastings.graph import Node, Symbol
from hastings.graph.dispatch import lift
from hastings.graph.elementwise import broadcast
from hastings.model.distributions.base import Distribution, Form
from hastings.model.distributions.multivariate import Constrained
from hastings.model.expressions import leaves


@dataclass(eq=False)
class Term:
    """The log density is the sum of every term's `node`. One that comes from a distribution has
    that, and the symbol at which it is evaluated."""

    name: str
    node: Node
    shape: tuple[int, ...] = ()
    distribution: Distribution | None = None
    value: Any = None

    @classmethod
    def of(cls, name: str, dist: Distribution, value: Symbol) -> "Term":
        density = lift(value.graph, dist._log_density(value.graph, value))
        return cls(name, density.node, density.shape, dist, value)

    @cached_property
    def leaves(self) -> list[Node]:
        return leaves(self.node)

    @cached_property
    def forms(self) -> list[Form]:
        """Each of three nodes of one size."""
        if self.distribution is None:
            return []
        g, forms = self.value.graph, []
        for kind, *parts in self.distribution._forms(self.value):
            shape, nodes = broadcast(g, parts)
            forms.append(Form(kind, *(g.expand(node, int(np.prod(shape))) for node in nodes)))
        return forms

    def label(self, offset: int) -> str:
        return Variable(0, self.shape).label(self.name, offset)


@dataclass(eq=False)
class Latent:
    """The chains hold `state`, within `low` and `high`. It is the `value`, unless the distribution
    is `Constrained`: then `auxiliary` completes its log density."""

    name: str
    shape: tuple[int, ...]
    state: Node
    value: Node
    low: Floats
    high: Floats
    distribution: Distribution
    prior: Term | None = None
    auxiliary: Node | None = None
    gaps: Indices | None = None
    """For missing observations, their positions in the data."""

    @property
    def size(self) -> int:
        return self.state.size

    @property
    def integer(self) -> bool:
        return self.distribution._discrete

    @cached_property
    def unbounded(self) -> bool:
        plain = not (self.integer or self.auxiliary)
        return plain and bool(np.isinf(self.low).all() and np.isinf(self.high).all())

    def state_of(self, values: Floats) -> Floats:
        """The states, one in each row, that give these values."""
        if isinstance(self.distribution, Constrained):
            values = self.distribution._to_state(values.reshape(-1, *self.shape))
        return values.reshape(-1, self.size)


def places_of(latents: list[Latent]) -> dict[Node, int]:
    """Where each state starts, when they are laid side by side."""
    starts = np.cumsum([0, *(latent.size for latent in latents)]).tolist()
    return {latent.state: start for latent, start in zip(latents, starts, strict=False)}
