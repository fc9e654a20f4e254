"""What a model is made of: variables, and terms of the log density."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Variable
from hastings.graph import Node, Symbol
from hastings.graph.dispatch import lift
from hastings.graph.operations.intervals import Interval
from hastings.model.distributions.base import Distribution
from hastings.model.distributions.multivariate import Constrained
from hastings.model.expressions.formula import starts_of
from hastings.model.expressions.substitution import Substitution, leaves


@dataclass(eq=False)
class Term:
    """The log density is the sum of every term's `node`. One that comes from a distribution has
    that, and the symbol at which it is evaluated. A `constraint` is 0 wherever it is possible, and
    a `jacobian` is that of a variable's link."""

    name: str
    node: Node
    shape: tuple[int, ...] = ()
    distribution: Distribution | None = None
    value: Any = None
    constraint: bool = False
    jacobian: bool = False
    forms: dict[Any, list[Any]] = field(default_factory=dict, init=False, repr=False)
    """By conjugate family, as far as they have been asked for."""

    @classmethod
    def of(cls, name: str, dist: Distribution, value: Symbol) -> "Term":
        density = lift(value.graph, dist._log_density(value.graph, value))
        return cls(name, density.node, density.shape, dist, value)

    def rewritten(self, rewrite: Substitution) -> "Term":
        def symbol(old: Any, _: int = 0) -> Any:
            return rewrite.graph.symbol(rewrite(old.node), old.shape)

        new = replace(self, node=rewrite(self.node))
        if self.distribution:
            return replace(
                new, distribution=self.distribution._mapped(symbol), value=symbol(self.value)
            )
        return new

    @cached_property
    def leaves(self) -> list[Node]:
        return leaves(self.node)

    def label(self, offset: int) -> str:
        return Variable(0, self.shape).label(self.name, offset)


@dataclass(eq=False)
class Latent:
    """The chains hold `state`, within `low` and `high`. It is the `value`, with two exceptions.
    If the distribution is `Constrained`, `auxiliary` completes its log density. And if it stands
    for a `natural` variable, it is on the scale of the distribution's link."""

    name: str
    shape: tuple[int, ...]
    state: Node
    value: Node
    low: Floats
    high: Floats
    distribution: Distribution
    prior: Term | None = None
    auxiliary: Node | None = None
    missing: Indices | None = None
    """For missing observations, their positions in the data."""
    natural: "Latent | None" = None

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

    def inside(self, rows: Floats) -> Floats:
        """Values in rows, with those that have rounded to a bound moved to the nearest inside."""
        if self.integer or self.distribution._event == 2:
            return rows
        own = self.natural or self
        low, high = self.distribution._support() if self.auxiliary else (own.low, own.high)
        above, below = np.nextafter(low, high), np.nextafter(high, low)
        return np.where(rows == low, above, np.where(rows == high, below, rows))

    def state_of(self, values: Floats) -> Floats:
        """Starting states, one in each row, that give these values or the nearest inside."""
        values = self.inside(values.reshape(-1, self.value.size))
        if self.natural:
            values = self.distribution._link.forward(values)
        elif isinstance(self.distribution, Constrained):
            values = self.distribution._to_state(values.reshape(-1, *self.shape))
        return values.reshape(-1, self.size)


def between(low: Floats, high: Floats, integer: bool = False) -> Interval:
    """A real variable is on a bound with probability 0, and no kernel leaves it there."""
    least, most = float(low.min()), float(high.max())
    return Interval(least, most, not integer or least == -np.inf, not integer or most == np.inf)


def places_of(latents: list[Latent]) -> dict[Node, int]:
    return starts_of([latent.state for latent in latents])
