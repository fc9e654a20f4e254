"""Draws of the standard families, for predictions. Those that can underflow or overflow are given
as logarithms, and the beta as its logit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.graph.families.counting import Chance, Magnitude

Shape = tuple[int, ...]

# Past this count or mean, the terms of NumPy's acceptance tests begin to cancel.
_MOST_DIRECT = 1e8


def log_gamma(rng: np.random.Generator, shape_parameter: Any, shape: Shape) -> Floats:
    """The logarithm of a gamma variate, by Gamma(a) = Gamma(a + 1) U^(1/a)."""
    a = np.where(shape_parameter > 0, shape_parameter, np.nan)
    return np.asarray(np.log(rng.gamma(a + 1, size=shape)) - rng.exponential(size=shape) / a)


def poisson(rng: np.random.Generator, mean: Any, shape: Shape) -> Floats:
    """A large mean is used up by the waiting time for half as many arrivals."""
    left, count = np.array(np.broadcast_to(mean, shape), float), np.zeros(shape)
    while (large := (left > _MOST_DIRECT) & (left < np.inf)).any():
        count[large] += (arrivals := np.floor(left[large] / 2))
        left[large] -= rng.gamma(arrivals)
    return np.where(np.isfinite(left), count + rng.poisson(np.where(left < np.inf, left, 0)), left)


def binomial(rng: np.random.Generator, n: Any, chance: Chance, shape: Shape) -> Floats:
    """Counts the rarer outcome. Many trials are halved at the median of their uniforms (Devroye,
    1986)."""
    p = np.array(np.broadcast_to(np.minimum(chance.p.value, chance.q.value), shape), float)
    trials, count = np.array(np.broadcast_to(n, shape), float), np.zeros(shape)
    while (large := trials > _MOST_DIRECT).any():
        whole, own = trials[large], p[large]
        rank = np.ceil(whole / 2)
        median = rng.beta(rank, whole + 1 - rank)
        count[large] += np.where(below := median <= own, rank, 0)
        trials[large] = np.where(below, whole - rank, rank - 1)
        p[large] = np.where(below, (own - median) / (1 - median), own / median)
    count += rng.binomial(trials.astype(np.int64), p)
    return np.where(chance.p.value <= chance.q.value, count, n - count)


def _student(rng: np.random.Generator, shape: Shape, loc: Any, scale: Any, df: Any) -> Any:
    stretch = np.exp((np.log(df / 2) - log_gamma(rng, df / 2, shape)) / 2)
    return loc + scale * stretch * rng.normal(size=shape)


def _negative_binomial(rng: np.random.Generator, shape: Shape, n: Any, p: Any) -> Any:
    return poisson(rng, np.exp(log_gamma(rng, n, shape) - Chance.of(p).logit), shape)


def _log_exponential(rng: np.random.Generator, shape: Shape) -> Any:
    return np.log(rng.exponential(size=shape))


VARIATES: dict[str, Callable[..., Any]] = {
    "norm": lambda rng, shape, loc, scale: rng.normal(loc, scale, shape),
    "cauchy": lambda rng, shape, loc, scale: loc + scale * rng.standard_cauchy(shape),
    "laplace": lambda rng, shape, loc, scale: rng.laplace(loc, scale, shape),
    "logistic": lambda rng, shape, loc, scale: rng.logistic(loc, scale, shape),
    "t": _student,
    "uniform": lambda rng, shape, loc, scale: loc + scale * rng.random(shape),
    "expon": lambda rng, shape, scale: rng.exponential(scale, shape),
    "halfnorm": lambda rng, shape, scale: abs(rng.normal(0, scale, shape)),
    "halfcauchy": lambda rng, shape, scale: scale * abs(rng.standard_cauchy(shape)),
    "lognorm": lambda rng, shape, s, scale: rng.normal(scale.log, s, shape),
    "gamma": lambda rng, shape, a, scale: np.log(scale) + log_gamma(rng, a, shape),
    "invgamma": lambda rng, shape, a, scale: np.log(scale) - log_gamma(rng, a, shape),
    "weibull_min": lambda rng, shape, c, scale: np.log(scale) + _log_exponential(rng, shape) / c,
    "pareto": lambda rng, shape, b, scale: np.log(scale) + rng.exponential(size=shape) / b,
    "beta": lambda rng, shape, a, b: log_gamma(rng, a, shape) - log_gamma(rng, b, shape),
    "poisson": lambda rng, shape, mu: poisson(rng, Magnitude.of(mu).value, shape),
    "binom": lambda rng, shape, n, p: binomial(rng, n, Chance.of(p), shape),
    "nbinom": _negative_binomial,
    "geom": lambda rng, shape, p: 1 + np.floor(rng.exponential(size=shape) / -np.log1p(-p)),
}
