"""Distributions of one real number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings.graph import Graph
from hastings.graph.dispatch import is_known
from hastings.graph.families.counting import Magnitude
from hastings.graph.operations.intervals import Interval
from hastings.model.distributions.base import (
    SAFE_POWER,
    Distribution,
    Standard,
    known_or,
    parameter,
    positive,
    spelling,
)
from hastings.model.distributions.links import LOG, LOGIT

_POSITIVE = (0.0, np.inf)
_LOG_RUNAWAY = 230  # Of 1e100, where the stopping rule takes draws to have run off.
_SDS_REACHED = 10
_MOST_LOPSIDED = 1e6
_VAGUE_SHAPE = 2  # Up to this, a gamma law's mass is spread over orders of magnitude.
_VAGUE_SDS = 2  # A log-normal law with 1 within this many sds of its centre has no better start.


def _sd(owner: object, sd: Any, variance: Any, precision: Any) -> Any:
    name, value = spelling(owner, sd=sd, variance=variance, precision=precision)
    value = positive(name, value)
    return value if name == "sd" else np.sqrt(value if name == "variance" else 1 / value)


def _scale(owner: object, rate: Any, scale: Any) -> Any:
    name, value = spelling(owner, rate=rate, scale=scale)
    return positive(name, value) if name == "scale" else 1 / positive(name, value)


def require_ordered(low: Any, high: Any, or_equal: bool = False) -> None:
    if is_known([low, high]):
        try:
            low, high = np.broadcast_arrays(low, high)
        except ValueError:
            raise ValueError(
                f"low has shape {np.shape(low)} and high {np.shape(high)}. Give shapes that "
                "broadcast together."
            ) from None
        holds = high >= low if or_equal else high > low
        check.require("high", high, holds, "at least low" if or_equal else "above low")


class Flat(Distribution):
    """The improper density that is constant on the line. `Truncated(Flat(), low=0)` is on half."""

    _proper = False

    def __init__(self) -> None:
        super().__init__()

    def _log_density(self, g: Graph, x: Any) -> Any:
        return np.zeros(x.shape)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        raise ValueError("Flat is improper, so it has no draws. Use a proper prior.")


class _Shifted(Standard):
    def __init__(self, location: Any = 0.0, *, scale: Any) -> None:
        super().__init__(loc=parameter("location", location), scale=positive("scale", scale))

    def _location_and_scale(self) -> tuple[Any, Any] | None:
        shape = self._parameters.get("df")
        return (self._parameters["loc"], self._parameters["scale"]) if is_known(shape) else None


class Normal(_Shifted):
    """Takes exactly one of `sd`, `variance` and `precision`."""

    _family = "norm"

    def __init__(
        self, mean: Any = 0.0, *, sd: Any = None, variance: Any = None, precision: Any = None
    ) -> None:
        super().__init__(parameter("mean", mean), scale=_sd(self, sd, variance, precision))


class Cauchy(_Shifted):
    """Half of the mass is within `scale` of `location`."""

    _family = "cauchy"


class Laplace(_Shifted):
    """Proportional to exp(-|x - location| / scale)."""

    _family = "laplace"


class Logistic(_Shifted):
    """Its distribution function is expit((x - location) / scale)."""

    _family = "logistic"


class StudentT(_Shifted):
    """`location` plus `scale` times a t variate with `df` degrees of freedom."""

    _family = "t"

    def __init__(self, df: Any, location: Any = 0.0, *, scale: Any = 1.0) -> None:
        super().__init__(location, scale=scale)
        self._parameters["df"] = positive("df", df)


class HalfNormal(Standard):
    """The absolute value of a normal variate with mean 0."""

    _family, _range = "halfnorm", _POSITIVE

    def __init__(self, *, sd: Any = None, variance: Any = None, precision: Any = None) -> None:
        super().__init__(scale=_sd(self, sd, variance, precision))


class HalfCauchy(Standard):
    """The absolute value of a Cauchy variate with location 0."""

    _family, _range = "halfcauchy", _POSITIVE

    def __init__(self, *, scale: Any) -> None:
        super().__init__(scale=positive("scale", scale))


class _Powered(Standard):
    """A positive law whose first parameter is the power with which its mass dies away at an end."""

    _link, _range = LOG, _POSITIVE

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        return interval(next(iter(self._parameters.values()))).low < SAFE_POWER


class LogNormal(Standard):
    """The parameters are those of the logarithm, which is normal."""

    _family, _link, _range = "lognorm", LOG, _POSITIVE

    def __init__(
        self, mean: Any = 0.0, *, sd: Any = None, variance: Any = None, precision: Any = None
    ) -> None:
        super().__init__(mean=parameter("mean", mean), s=_sd(self, sd, variance, precision))

    def _standard(self) -> dict[str, Any]:
        return {"s": self._parameters["s"], "scale": Magnitude.from_log(self._parameters["mean"])}

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        mean, sd = map(interval, self._parameters.values())
        return max(-mean.low, mean.high) + _SDS_REACHED * sd.high > _LOG_RUNAWAY

    def _typical(self) -> tuple[Any, Any]:
        mean, sd = self._parameters.values()
        centre = np.where(abs(mean) < _VAGUE_SDS * sd, 0.0, mean)
        return np.exp(np.clip(centre, -_LOG_RUNAWAY, _LOG_RUNAWAY)), 1.0


class Gamma(_Powered):
    """Its mean is shape / rate, or shape * scale."""

    _family = "gamma"

    def __init__(self, shape: Any, *, rate: Any = None, scale: Any = None) -> None:
        super().__init__(a=positive("shape", shape), scale=_scale(self, rate, scale))

    def _typical(self) -> tuple[Any, Any]:
        shape, scale = self._parameters.values()
        return np.minimum(shape * scale, np.where(shape <= _VAGUE_SHAPE, 1.0, np.inf)), 1.0


class Exponential(Standard):
    """Its mean is 1 / rate, or scale."""

    _family, _range = "expon", _POSITIVE

    def __init__(self, *, rate: Any = None, scale: Any = None) -> None:
        super().__init__(scale=_scale(self, rate, scale))


class InverseGamma(_Powered):
    """Proportional to x**(-shape - 1) exp(-scale / x)."""

    _family = "invgamma"

    def __init__(self, shape: Any, *, scale: Any) -> None:
        super().__init__(a=positive("shape", shape), scale=positive("scale", scale))

    def _typical(self) -> tuple[Any, Any]:
        shape, scale = self._parameters.values()
        return np.maximum(scale / shape, np.where(shape <= _VAGUE_SHAPE, 1.0, 0.0)), 1.0


class Weibull(_Powered):
    """It exceeds x with probability exp(-(x / scale)**shape)."""

    _family = "weibull_min"

    def __init__(self, shape: Any, *, scale: Any) -> None:
        super().__init__(c=positive("shape", shape), scale=positive("scale", scale))


class Pareto(_Powered):
    """It exceeds x with probability (scale / x)**shape, for x above `scale`."""

    _family, _limits = "pareto", ("scale",)

    def __init__(self, shape: Any, *, scale: Any) -> None:
        super().__init__(b=positive("shape", shape), scale=positive("scale", scale))

    def _support(self) -> tuple[Any, Any]:
        return known_or(self._parameters["scale"], 0.0), np.inf

    def _typical(self) -> tuple[Any, Any]:
        return 3 * self._parameters["scale"], 1.0


def beta_may_lose_digits(a: Interval, b: Interval) -> bool:
    """Near 1 a double has only 16 digits to spend, and not 300."""
    return a.low < SAFE_POWER or b.low < 1 or a.low > _MOST_LOPSIDED * b.low


class Beta(Standard):
    """Proportional to x**(a - 1) (1 - x)**(b - 1)."""

    _family, _link, _range = "beta", LOGIT, (0.0, 1.0)

    def __init__(self, a: Any, b: Any) -> None:
        super().__init__(a=positive("a", a), b=positive("b", b))

    def _typical(self) -> tuple[Any, Any]:
        return self._parameters["a"] / (self._parameters["a"] + self._parameters["b"]), 1.0

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        return beta_may_lose_digits(*map(interval, self._parameters.values()))


class Uniform(Standard):
    """Constant from `low` to `high`."""

    _family = "uniform"

    def __init__(self, *, low: Any, high: Any) -> None:
        super().__init__(low=parameter("low", low), high=parameter("high", high))
        require_ordered(*self._parameters.values())

    def _standard(self) -> dict[str, Any]:
        low, high = self._parameters.values()
        return {"loc": low, "scale": high - low}

    def _tail_parameters(self) -> dict[str, Any]:
        return self._parameters

    def _support(self) -> tuple[Any, Any]:
        low, high = self._parameters.values()
        return known_or(low, -np.inf), known_or(high, np.inf)

    def _typical(self) -> tuple[Any, Any]:
        low, high = self._parameters.values()
        margin = np.minimum((high - low) / 2, 1.0)
        return np.clip(0.0, low + margin, high - margin), margin
