"""The log densities of the standard families, on symbols. Names and parameters are SciPy's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.graph.dispatch import lift
from hastings.graph.families.counting import (
    Chance,
    Magnitude,
    Special,
    log_binomial,
    log_complement,
    log_gamma_of_log,
    log_poisson,
    log_rising,
)
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules import algebra
from hastings.graph.symbol import FLOAT, Symbol

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_LOG_2 = math.log(2)
_INSTEAD_OF_LOG_0 = -2000.0  # Any number would do whose exponential is 0.


def _positive(*shapes: Any) -> Any:
    valid = np.True_
    for shape in shapes:
        valid = valid & (shape > 0)
    return valid


def _real(g: Graph, value: Any) -> Any:
    return value if isinstance(value, Magnitude | Chance) else lift(g, value).astype(FLOAT)


def _unless(valid: Any, value: Any = 0.0) -> Any:
    """A term, not a choice, so that a sum over the elements can take it out."""
    return np.where(valid, value, np.nan)


def off_the_edge(f: Special, x: Magnitude, power: Any) -> tuple[Magnitude, Any]:
    """For a density that goes as x**(power - 1): x with a finite logarithm, and the term that then
    gives the limit at 0."""
    edge = x.value == 0
    limit = np.where(edge, f("chain", power - 1, -np.inf), 0.0)
    return Magnitude(x.value, np.where(edge, _INSTEAD_OF_LOG_0, x.log)), limit


@dataclass(frozen=True)
class Family:
    """A family in its standard form: `kernel(special, z, *shapes)` is the log density at a point
    that is not `outside(z, *shapes)`."""

    shapes: tuple[str, ...]
    kernel: Callable[..., Any]
    outside: Callable[..., Any] | None = None
    valid: Callable[..., Any] = _positive
    discrete: bool = False

    def log_density(self, g: Graph, x: Any, *shapes: Any, loc: Any = 0, scale: Any = 1) -> Any:
        """-inf outside the support, and NaN for parameters that are not valid."""
        x, loc, scale, *rest = (_real(g, v) for v in (x, loc, scale, *shapes))
        z = (x - loc) / scale
        value = self.kernel(Special(g), z, *rest)
        if self.outside is not None:
            outside = self.outside(z, *rest)
            value = np.where(
                outside | (np.floor(z) < z) if self.discrete else outside, -np.inf, value
            )
        return value + _unless(self.valid(*rest) & (scale > 0), -np.log(scale))


@dataclass(frozen=True)
class PositiveFamily(Family):
    """Its kernel takes z as a `Magnitude`, and is the log density of log z. If the density goes as
    z**(p - 1) near 0, `power(*shapes)` is p."""

    power: Callable[..., Any] | None = None

    def linked(self, g: Graph, x: Any, *shapes: Any, scale: Any = 1) -> Any:
        """The log density of log x, for x above 0."""
        size, rest = Magnitude.of(_real(g, scale)), [_real(g, shape) for shape in shapes]
        z = Magnitude.of(x).over(size)
        value = self.kernel(Special(g), z, *rest)
        if self.outside is not None:
            value = np.where(self.outside(z, *rest), -np.inf, value)
        return value + _unless(self.valid(*rest) & (isinstance(scale, Magnitude) or scale > 0))

    def log_density(self, g: Graph, x: Any, *shapes: Any, loc: Any = 0, scale: Any = 1) -> Any:
        point, limit = Magnitude.of(_real(g, x) - loc), 0.0
        outside = (point.value < 0 if self.power else point.value <= 0) | (point.value == np.inf)
        if self.power:
            point, limit = off_the_edge(Special(g), point, self.power(*shapes))
        value = self.linked(g, point, *shapes, scale=scale) - point.log + limit
        valid = self.valid(*shapes) & (isinstance(scale, Magnitude) or scale > 0)
        return np.where(outside, _unless(valid, -np.inf), value)


@dataclass(frozen=True)
class UnitFamily(Family):
    """Its kernel takes z as a `Chance`, and is the log density of the logit. Its two shapes are the
    powers at 0 and at 1."""

    def linked(self, g: Graph, x: Any, *shapes: Any) -> Any:
        """The log density of the logit of x, for x strictly between 0 and 1."""
        rest = [_real(g, shape) for shape in shapes]
        return self.kernel(Special(g), Chance.of(x), *rest) + _unless(self.valid(*rest))

    def log_density(self, g: Graph, x: Any, *shapes: Any, loc: Any = 0, scale: Any = 1) -> Any:
        z = (_real(g, x) - loc) / scale
        (p, at_0), (q, at_1) = (
            off_the_edge(Special(g), *pair) for pair in zip(Chance.of(z), shapes, strict=False)
        )
        value = self.linked(g, Chance(p, q), *shapes) - (p.log + q.log) + (at_0 + at_1)
        value = np.where(_beyond_unit(z), -np.inf, value)
        return value + _unless(self.valid(*shapes) & (scale > 0), -np.log(scale))


def _negative(z: Any, *_: Any) -> Any:
    return z < 0


def _beyond_unit(z: Any, *_: Any) -> Any:
    return (z < 0) | (z > 1)


def _is_probability(p: Any, or_zero: bool = True) -> Any:
    if isinstance(p, Chance):  # It came from a logit, which is NaN if it is not valid.
        return np.True_
    return (p >= 0 if or_zero else p > 0) & (p <= 1)


def _student(f: Special, z: Any, df: Any) -> Any:
    if isinstance(df, float) and df == np.inf:
        return -0.5 * z**2 - LOG_ROOT_2PI
    f.graph.doubt(lift(f.graph, df == np.inf).node)
    height = log_rising(f, df / 2, 0.5) - 0.5 * (np.log(df) + math.log(math.pi))
    return height - (df + 1) / 2 * f("log1p_square", z / np.sqrt(df))


def _weibull(f: Special, z: Magnitude, c: Any) -> Any:
    return np.log(c) + (log_hazard := c * z.log) - np.exp(log_hazard)


def _beta(f: Special, z: Chance, a: Any, b: Any) -> Any:
    return log_binomial(f, a, b, z) + (np.log(a) + np.log(b) - np.log(a + b))


def _negative_binomial(f: Special, k: Any, n: Any, p: Any) -> Any:
    if not f.is_moderate(k):
        return log_binomial(f, n, k, Chance.of(p)) + (np.log(n) - np.log(n + k))
    ways = log_rising(f, n, k) - f("gammaln", k + 1)
    return ways + Chance.of(p).opposite.of_sequence(f, k, n)


def _binomial(f: Special, k: Any, n: Any, p: Any) -> Any:
    if lift(f.graph, n).node.fill == 1 and isinstance(p, Chance):
        return k * p.logit + p.q.log
    return log_binomial(f, k, n - k, Chance.of(p))


def _log_normal_mass(f: Special, a: Any, b: Any) -> Any:
    """Of the interval from a to b, reflected into the lower tail, where nothing cancels."""
    low, high = np.where(a > 0, -b, a), np.where(a > 0, -a, b)
    top = f("log_ndtr", high)
    return top + log_complement(f("log_ndtr", low) - top)


_ONE, _TWO = Magnitude(1.0, 0.0), Magnitude(2.0, _LOG_2)

FAMILIES = {
    "norm": Family((), lambda f, z: -0.5 * z**2 - LOG_ROOT_2PI),
    "cauchy": Family((), lambda f, z: -f("log1p_square", z) - math.log(math.pi)),
    "laplace": Family((), lambda f, z: -abs(z) - _LOG_2),
    "logistic": Family((), lambda f, z: f("log_expit", z) + f("log_expit", -z)),
    "gumbel_r": Family((), lambda f, z: -z - np.exp(-z)),
    "t": Family(("df",), _student),
    "skewnorm": Family(
        ("a",),
        lambda f, z, a: _LOG_2 - LOG_ROOT_2PI - 0.5 * z**2 + f("log_ndtr", f("chain", a, z)),
        valid=np.isfinite,
    ),
    "uniform": Family((), lambda f, z: 0.0 * z, _beyond_unit),
    "expon": Family((), lambda f, z: -z, _negative),
    "halfnorm": Family((), lambda f, z: _LOG_2 - LOG_ROOT_2PI - 0.5 * z**2, _negative),
    "halfcauchy": Family((), lambda f, z: math.log(2 / math.pi) - f("log1p_square", z), _negative),
    "rayleigh": PositiveFamily((), lambda f, z: 2 * z.log - 0.5 * z.value**2),
    "gamma": PositiveFamily(("a",), log_gamma_of_log, power=lambda a: a),
    "chi2": PositiveFamily(
        ("df",), lambda f, z, df: log_gamma_of_log(f, z.over(_TWO), df / 2), power=lambda df: df / 2
    ),
    "invgamma": PositiveFamily(("a",), lambda f, z, a: log_gamma_of_log(f, _ONE.over(z), a)),
    "lognorm": PositiveFamily(
        ("s",), lambda f, z, s: -0.5 * (z.log / s) ** 2 - (np.log(s) + LOG_ROOT_2PI)
    ),
    "weibull_min": PositiveFamily(("c",), _weibull, power=lambda c: c),
    "pareto": PositiveFamily(
        ("b",), lambda f, z, b: np.log(b) - b * z.log, lambda z, b: z.value < 1
    ),
    "beta": UnitFamily(("a", "b"), _beta),
    "loguniform": Family(
        ("a", "b"),
        lambda f, z, a, b: -np.log(z) - np.log(np.log(b) - np.log(a)),
        lambda z, a, b: (z < a) | (z > b),
        lambda a, b: (a > 0) & (b > a),
    ),
    "truncnorm": Family(
        ("a", "b"),
        lambda f, z, a, b: -0.5 * z**2 - LOG_ROOT_2PI - _log_normal_mass(f, a, b),
        lambda z, a, b: (z < a) | (z > b),
        lambda a, b: a < b,
    ),
    "poisson": Family(
        ("mu",),
        lambda f, k, mu: log_poisson(f, k, Magnitude.of(mu)),
        _negative,
        lambda mu: isinstance(mu, Magnitude) or mu >= 0,
        discrete=True,
    ),
    "bernoulli": Family(
        ("p",),
        lambda f, k, p: Chance.of(p).of_sequence(f, k, 1 - k),
        _beyond_unit,
        _is_probability,
        discrete=True,
    ),
    "binom": Family(
        ("n", "p"),
        _binomial,
        lambda k, n, p: (k < 0) | (k > n),
        lambda n, p: (n >= 0) & (n == np.floor(n)) & _is_probability(p),
        discrete=True,
    ),
    "nbinom": Family(
        ("n", "p"),
        _negative_binomial,
        _negative,
        lambda n, p: (n > 0) & _is_probability(p, or_zero=False),
        discrete=True,
    ),
    "geom": Family(
        ("p",),
        lambda f, k, p: Chance.of(p).of_sequence(f, 1.0, k - 1),
        lambda k, p: k < 1,
        lambda p: _is_probability(p, or_zero=False),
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
    return -0.5 * distances - np.log(lower.diagonal()).sum() - len(lower) * LOG_ROOT_2PI
