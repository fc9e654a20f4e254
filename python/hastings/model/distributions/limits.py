"""Distributions cut off at limits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.graph import Graph
from hastings.graph.dispatch import lift
from hastings.graph.operations.intervals import Interval
from hastings.model.distributions.base import Distribution, Standard, known_or, parameter
from hastings.model.distributions.continuous import Flat, require_ordered
from hastings.model.distributions.discrete import DiscreteUniform
from hastings.model.distributions.quantiles import by_inversion

_MOST_REJECTIONS = 30


def has_tails(dist: object) -> bool:
    inner = dist._parameters["dist"] if isinstance(dist, Truncated) else dist
    return isinstance(inner, Standard | DiscreteUniform | Truncated)


class _Wrapping(Distribution):
    def __init__(self, dist: Distribution, **limits: Any) -> None:
        if not (has_tails(dist) or (isinstance(dist, Flat) and isinstance(self, Truncated))):
            raise TypeError(
                "dist must be a proper distribution of one number, other than Categorical; got "
                f"{check.show(dist)}."
            )
        self._discrete, self._proper = dist._discrete, dist._proper
        super().__init__(dist=dist, **limits)


class _Limited(_Wrapping):
    def __init__(self, dist: Distribution, *, low: Any = -np.inf, high: Any = np.inf) -> None:
        super().__init__(dist)
        low = parameter("low", -np.inf if low is None else low, "a number")
        high = parameter("high", np.inf if high is None else high, "a number")
        if dist._discrete:
            low, high = np.ceil(low), np.floor(high)
        require_ordered(low, high, or_equal=dist._discrete)
        self._parameters |= {"low": low, "high": high}


class Truncated(_Limited):
    """`dist`, given that it is from `low` to `high`, both included."""

    def __init__(self, dist: Distribution, *, low: Any = -np.inf, high: Any = np.inf) -> None:
        super().__init__(dist, low=low, high=high)
        self._link = dist._link

    def _log_density(self, g: Graph, x: Any) -> Any:
        return self._renormalised(g, x, self._parameters["dist"]._log_density(g, x))

    def _linked_log_density(self, g: Graph, x: Any) -> Any:
        return self._renormalised(g, x, self._parameters["dist"]._linked_log_density(g, x))

    def _renormalised(self, g: Graph, x: Any, value: Any) -> Any:
        _, low, high = self._parameters.values()
        return np.where((x < low) | (x > high), -np.inf, value) - self._log_kept(g)

    def _log_kept(self, g: Graph) -> Any:
        """NaN if the limits leave nothing."""
        dist, low, high = self._parameters.values()
        mass = 0.0 if isinstance(dist, Flat) else dist._log_mass(g, low, high)
        return np.where(mass == -np.inf, np.nan, mass)

    def _is_valid(self, g: Graph) -> Any:
        return self._parameters["dist"]._is_valid(g) & ~np.isnan(self._log_kept(g))

    def _log_tail(self, g: Graph, x: Any, upper: bool) -> Any:
        after = np.floor(x) + 1 if self._discrete else x
        return self._log_mass(g, after, np.inf) if upper else self._log_mass(g, -np.inf, x)

    def _log_mass(self, g: Graph, low: Any, high: Any) -> Any:
        dist, least, most = self._parameters.values()
        low, high = np.where(low < least, least, low), np.where(high > most, most, high)
        return np.where(high < low, -np.inf, dist._log_mass(g, low, high)) - self._log_kept(g)

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        return bool(self._parameters["dist"]._may_lose_digits(interval))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        """By rejection, and by inversion for those that it leaves."""
        places = np.arange(np.prod(shape, dtype=int))
        drawn = np.empty(len(places))
        left = self._mapped(lambda value, _: np.broadcast_to(value, shape).reshape(-1))
        for _ in range(_MOST_REJECTIONS):
            dist, *limits = left._parameters.values()
            low, high = (self._link.forward(np.clip(edge, *self._ends())) for edge in limits)
            drawn[places] = trial = dist._draw(rng, places.shape)
            rejected = np.flatnonzero(~((trial >= low) & (trial <= high)))
            places, left = places[rejected], left._mapped(lambda v, _, rows=rejected: v[rows])  # type: ignore[misc]
            if not places.size:
                return drawn.reshape(shape)
        drawn[places] = by_inversion(left, rng.random(len(places)))
        return drawn.reshape(shape)

    def _ends(self) -> Floats:
        return np.asarray(self._link.inverse(np.array([-np.inf, np.inf])))

    def _support(self) -> tuple[Any, Any]:
        dist, low, high = self._parameters.values()
        least, most = dist._support()
        return np.maximum(least, known_or(low, -np.inf)), np.minimum(most, known_or(high, np.inf))

    def _typical(self) -> tuple[Any, Any]:
        centre, spread = self._parameters["dist"]._typical()
        low, high = self._support()
        margin = np.minimum((high - low) / 2, spread)
        return np.clip(centre, low + margin, high - margin), margin


class Censored(_Limited):
    """Observations of `dist` that are recorded as `low` or `high` when they are beyond it.

    The limits are data. For right-censored times, pass `high=np.where(censored, time, np.inf)`.
    """

    def _log_density(self, g: Graph, x: Any) -> Any:
        dist, low, high = self._parameters.values()
        # The tails are taken at x, where they share most of their work with the density.
        value = np.where(x == low, dist._log_tail(g, x, False), dist._log_density(g, x))
        above = np.where(low == high, 0.0, dist._log_tail(g, x - self._discrete, True))
        return np.where((x < low) | (x > high), -np.inf, np.where(x == high, above, value))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        dist, low, high = self._parameters.values()
        return np.clip(dist._link.inverse(dist._draw(rng, shape)), low, high)

    def _support(self) -> tuple[Any, Any]:
        dist, low, high = self._parameters.values()
        least, most = (known_or(low, -np.inf), known_or(high, np.inf))
        own_least, own_most = dist._support()
        return np.clip(own_least, least, most), np.clip(own_most, least, most)


class IntervalCensored(_Wrapping):
    """Observations of `dist` that are known only to lie between two ends, both included.

    The data's last axis holds the two ends, as in `np.c_[after, before]`. Equal ends are an exact
    value, and an infinite end leaves that side open. Predictions are exact values.
    """

    _event = 1

    def __init__(self, dist: Distribution) -> None:
        super().__init__(dist)

    def _event_shape(self) -> tuple[int, ...]:
        return (2,)

    def _log_density(self, g: Graph, x: Any) -> Any:
        dist, low, high = self._parameters["dist"], lift(g, x[..., 0]), lift(g, x[..., 1])
        return np.where(low == high, dist._log_density(g, low), dist._log_mass(g, low, high))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        dist = self._parameters["dist"]
        return np.repeat(dist._link.inverse(dist._draw(rng, shape[:-1]))[..., None], 2, axis=-1)
