"""Distributions cut off at limits."""

from typing import Any

import numpy as np

from hastings import _arguments as check
from hastings.graph import Graph
from hastings.model.distributions.base import Distribution, Form, Standard, known_or, parameter
from hastings.model.distributions.continuous import Flat, require_ordered


class _Limited(Distribution):
    _allowed: tuple[type, ...] = (Standard,)

    def __init__(self, dist: Distribution, *, low: Any = -np.inf, high: Any = np.inf) -> None:
        if not isinstance(dist, self._allowed):
            raise TypeError(
                f"dist must be a distribution of one number, other than Categorical and "
                f"DiscreteUniform; got {check.show(dist)}."
            )
        self._discrete = dist._discrete
        low = parameter("low", -np.inf if low is None else low, "a number")
        high = parameter("high", np.inf if high is None else high, "a number")
        if dist._discrete:
            low, high = np.ceil(low), np.floor(high)
        require_ordered(low, high, or_equal=dist._discrete)
        super().__init__(dist=dist, low=low, high=high)

    def _log_tail(self, g: Graph, limit: Any, upper: bool, shift: float = 0.0) -> Any:
        """Infinite limits stay out of the family's formula, where they would spoil gradients."""
        infinite = np.isinf(known_or(limit, 0.0))
        whole = np.where((known_or(limit, 0.0) < 0) == upper, 0.0, -np.inf)
        if np.all(infinite):
            return whole
        point = np.where(infinite, 1.0, limit) - shift * self._discrete
        return np.where(infinite, whole, self._parameters["dist"]._log_tail(g, point, upper))


class Truncated(_Limited):
    """`dist`, given that it is from `low` to `high`, both included."""

    _allowed = (Standard, Flat)

    def _log_density(self, g: Graph, x: Any) -> Any:
        dist, low, high = self._parameters.values()
        mass = 0.0 if isinstance(dist, Flat) else self._log_mass(g, low, high)
        return np.where((x < low) | (x > high), -np.inf, dist._log_density(g, x) - mass)

    def _log_mass(self, g: Graph, low: Any, high: Any) -> Any:
        from_low, to_high = self._log_tail(g, low, True, 1), self._log_tail(g, high, False)
        if np.all(known_or(high, 0.0) == np.inf):
            return from_low
        if np.all(known_or(low, 0.0) == -np.inf):
            return to_high
        upper = from_low < to_high  # The smaller tails cancel less.
        outer = np.where(upper, from_low, to_high)
        inner = np.where(upper, self._log_tail(g, high, True), self._log_tail(g, low, False, 1))
        return outer + np.log(-np.expm1(inner - outer))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        dist, low, high = self._parameters.values()
        if isinstance(dist, Flat):
            return dist._draw(rng, shape)
        law, below, u = dist._scipy(), low - self._discrete, rng.uniform(size=shape)
        upper = law.isf(u * law.sf(below) + (1 - u) * law.sf(high))
        lower = law.ppf(u * law.cdf(high) + (1 - u) * law.cdf(below))
        return np.clip(np.where(law.sf(below) < law.cdf(high), upper, lower), low, high)

    def _support(self) -> tuple[Any, Any]:
        dist, low, high = self._parameters.values()
        least, most = dist._support()
        return np.maximum(least, known_or(low, -np.inf)), np.minimum(most, known_or(high, np.inf))

    def _typical(self) -> tuple[Any, Any]:
        dist, low, high = self._parameters.values()
        centre, spread = dist._typical()
        margin = np.minimum((high - low) / 2, spread)
        return np.clip(centre, low + margin, high - margin), margin

    def _forms(self, x: Any) -> list[Form]:
        low, high = self._support()
        flat = isinstance(self._parameters["dist"], Flat) and np.all((low == 0) & (high == np.inf))
        # As b is 0 times the limits, this holds only for variables that they are free of.
        limits = np.isnan(self._parameters["low"] + self._parameters["high"])
        return [Form("gamma", x, 0.0, 1.0 * limits)] if flat else []


class Censored(_Limited):
    """Observations of `dist` that are recorded as `low` or `high` when they are beyond it.

    The limits are data. For right-censored times, pass `high=np.where(censored, time, np.inf)`.
    """

    def _log_density(self, g: Graph, x: Any) -> Any:
        dist, low, high = self._parameters.values()
        # The tails are taken at x, where they share most of their work with the density.
        value = np.where(x == low, dist._log_tail(g, x, False), dist._log_density(g, x))
        value = np.where(x == high, dist._log_tail(g, x - self._discrete, True), value)
        return np.where((x < low) | (x > high), -np.inf, value)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        dist, low, high = self._parameters.values()
        return np.clip(dist._draw(rng, shape), low, high)

    def _support(self) -> tuple[Any, Any]:
        dist, low, high = self._parameters.values()
        least, most = (known_or(low, -np.inf), known_or(high, np.inf))
        own_least, own_most = dist._support()
        return np.clip(own_least, least, most), np.clip(own_most, least, most)
