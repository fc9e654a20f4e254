"""The log densities of the standard families, on symbols. Names and parameters are SciPy's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.graph import algebra
from hastings.graph.dispatch import lift
from hastings.graph.elementwise import pointwise
from hastings.graph.nodes import Graph
from hastings.graph.symbol import FLOAT, Symbol

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_LOG_2 = math.log(2)


def _positive(*shapes: Any) -> Any:
    valid = np.True_
    for shape in shapes:
        valid = valid & (shape > 0)
    return valid


@dataclass(frozen=True)
class Family:
    """A family in its standard form: `kernel(special, z, *shapes)` is the log density at a point
    that is not `outside(z, *shapes)`. `special(name, ...)` applies a special function."""

    shapes: tuple[str, ...]
    kernel: Callable[..., Any]
    outside: Callable[..., Any] | None = None
    valid: Callable[..., Any] = _positive
    discrete: bool = False

    def log_density(self, g: Graph, x: Any, *shapes: Any, loc: Any = 0, scale: Any = 1) -> Any:
        """-inf outside the support, and NaN for parameters that are not valid."""
        x, loc, scale, *rest = (lift(g, v).astype(FLOAT) for v in (x, loc, scale, *shapes))
        z = (x - loc) / scale
        value = self.kernel(lambda name, *values: pointwise(g, name, *values), z, *rest)
        if self.outside is not None:
            outside = self.outside(z, *rest)
            value = np.where(
                outside | (np.floor(z) < z) if self.discrete else outside, -np.inf, value
            )
        # A term, not a choice, so that a sum over the elements can take it out.
        return value + np.where(self.valid(*rest) & (scale > 0), -np.log(scale), np.nan)


def _negative(z: Any, *_: Any) -> Any:
    return z < 0


def _not_positive(z: Any, *_: Any) -> Any:
    return z <= 0


def _beyond_unit(z: Any, *_: Any) -> Any:
    return (z < 0) | (z > 1)


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


def _student(f: Any, z: Any, df: Any) -> Any:
    if isinstance(df, float) and df == np.inf:
        return -0.5 * z**2 - _LOG_ROOT_2PI
    height = -f("betaln", df / 2, 0.5) - 0.5 * np.log(df)
    return height - (df + 1) / 2 * np.log1p(z**2 / df)


def log_choose(f: Any, n: Any, k: Any) -> Any:
    return f("gammaln", n + 1) - (f("gammaln", k + 1) + f("gammaln", n - k + 1))


def _log_normal_mass(f: Any, a: Any, b: Any) -> Any:
    """Of the interval from a to b, reflected into the lower tail, where nothing cancels."""
    low, high = np.where(a > 0, -b, a), np.where(a > 0, -a, b)
    top = f("log_ndtr", high)
    return top + np.log(-np.expm1(f("log_ndtr", low) - top))


FAMILIES = {
    "norm": Family((), lambda f, z: -0.5 * z**2 - _LOG_ROOT_2PI),
    "cauchy": Family((), lambda f, z: -np.log1p(z**2) - math.log(math.pi)),
    "laplace": Family((), lambda f, z: -abs(z) - _LOG_2),
    "logistic": Family((), lambda f, z: f("log_expit", z) + f("log_expit", -z)),
    "gumbel_r": Family((), lambda f, z: -z - np.exp(-z)),
    "t": Family(("df",), _student),
    "skewnorm": Family(
        ("a",),
        lambda f, z, a: _LOG_2 - _LOG_ROOT_2PI - 0.5 * z**2 + f("log_ndtr", a * z),
        valid=np.isfinite,
    ),
    "uniform": Family((), lambda f, z: 0.0 * z, _beyond_unit),
    "expon": Family((), lambda f, z: -z, _negative),
    "halfnorm": Family((), lambda f, z: _LOG_2 - _LOG_ROOT_2PI - 0.5 * z**2, _negative),
    "halfcauchy": Family((), lambda f, z: math.log(2 / math.pi) - np.log1p(z**2), _negative),
    "rayleigh": Family((), lambda f, z: np.log(z) - 0.5 * z**2, _not_positive),
    "gamma": Family(("a",), lambda f, z, a: f("xlogy", a - 1, z) - z - f("gammaln", a), _negative),
    "chi2": Family(
        ("df",),
        lambda f, z, df: f("xlogy", df / 2 - 1, z) - z / 2 - f("gammaln", df / 2) - _LOG_2 * df / 2,
        _negative,
    ),
    "invgamma": Family(
        ("a",), lambda f, z, a: -(a + 1) * np.log(z) - 1 / z - f("gammaln", a), _not_positive
    ),
    "lognorm": Family(
        ("s",),
        lambda f, z, s: -0.5 * (np.log(z) / s) ** 2 - np.log(z) - np.log(s) - _LOG_ROOT_2PI,
        _not_positive,
    ),
    "weibull_min": Family(
        ("c",), lambda f, z, c: np.log(c) + f("xlogy", c - 1, z) - z**c, _negative
    ),
    "pareto": Family(("b",), lambda f, z, b: np.log(b) - (b + 1) * np.log(z), lambda z, b: z < 1),
    "beta": Family(
        ("a", "b"),
        lambda f, z, a, b: f("xlogy", a - 1, z) + f("xlog1py", b - 1, -z) - f("betaln", a, b),
        _beyond_unit,
    ),
    "loguniform": Family(
        ("a", "b"),
        lambda f, z, a, b: -np.log(z) - np.log(np.log(b) - np.log(a)),
        lambda z, a, b: (z < a) | (z > b),
        lambda a, b: (a > 0) & (b > a),
    ),
    "truncnorm": Family(
        ("a", "b"),
        lambda f, z, a, b: -0.5 * z**2 - _LOG_ROOT_2PI - _log_normal_mass(f, a, b),
        lambda z, a, b: (z < a) | (z > b),
        lambda a, b: a < b,
    ),
    "poisson": Family(
        ("mu",),
        lambda f, k, mu: f("xlogy", k, mu) - f("gammaln", k + 1) - mu,
        _negative,
        lambda mu: mu >= 0,
        discrete=True,
    ),
    "bernoulli": Family(
        ("p",),
        lambda f, k, p: f("xlogy", k, p) + f("xlog1py", 1 - k, -p),
        _beyond_unit,
        _is_probability,
        discrete=True,
    ),
    "binom": Family(
        ("n", "p"),
        lambda f, k, n, p: log_choose(f, n, k) + f("xlogy", k, p) + f("xlog1py", n - k, -p),
        lambda k, n, p: (k < 0) | (k > n),
        lambda n, p: (n >= 0) & (n == np.floor(n)) & _is_probability(p),
        discrete=True,
    ),
    "nbinom": Family(
        ("n", "p"),
        lambda f, k, n, p: log_choose(f, n + k - 1, k) + n * np.log(p) + f("xlog1py", k, -p),
        _negative,
        lambda n, p: (n > 0) & (p > 0) & (p <= 1),
        discrete=True,
    ),
    "geom": Family(
        ("p",),
        lambda f, k, p: f("xlog1py", k - 1, -p) + np.log(p),
        lambda k, p: k < 1,
        lambda p: (p > 0) & (p <= 1),
        discrete=True,
    ),
}


def multivariate_normal(g: Graph, x: Any, mean: Any, covariance: Any) -> Any:
    """Of the vectors along the last axis of `x`. Reads the lower triangle of `covariance`."""
    lower = algebra.cholesky(g, covariance)
    residuals = lift(g, x) - mean
    columns = lift(g, residuals.reshape(-1, len(lower)).T)
    white = Symbol.of(g, g.substitute(lift(g, lower).node, columns.node), columns.shape)
    distances = np.sum(white**2, axis=0).reshape(residuals.shape[:-1])
    return -0.5 * distances - np.log(lower.diagonal()).sum() - len(lower) * _LOG_ROOT_2PI
