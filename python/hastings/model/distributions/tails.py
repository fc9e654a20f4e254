"""The logarithms of each standard family's tail probabilities.

Each takes the point, whether the upper tail P(X > x) is wanted or else P(X <= x), and the family's
parameters. No probability is formed before its logarithm, so none underflows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.graph.families.counting import Chance, Magnitude, Special, log_complement

Tail = Callable[..., Any]

_LOG_2 = math.log(2)
_LOG_NEGLIGIBLE = -40.0  # Beside 1.


def _located(tail: Tail) -> Tail:
    """From the lower tail at -|z| of a law that is symmetric about 0."""

    def at(f: Special, x: Any, upper: bool, loc: Any, scale: Any, **shapes: Any) -> Any:
        z = (loc - x if upper else x - loc) / scale
        far = tail(f, np.where(z < 0, -z, z), **shapes)
        return np.where(z < 0, far, np.log1p(-np.exp(far)))

    return at


def _scaled(tail: Tail) -> Tail:
    """From that of a positive law of scale 1, at a `Magnitude`."""

    def at(f: Special, x: Any, upper: bool, scale: Any, **shapes: Any) -> Any:
        z = Magnitude.of(np.where(x > 0, x, 1.0)).over(Magnitude.of(scale))
        return np.where(x > 0, tail(f, z, upper, **shapes), 0.0 if upper else -np.inf)

    return at


def _counted(tail: Tail) -> Tail:
    def at(f: Special, x: Any, upper: bool, **shapes: Any) -> Any:
        inside = tail(f, np.maximum(np.floor(x), 0.0), upper, **shapes)
        return np.where(x < 0, 0.0 if upper else -np.inf, inside)

    return at


def _of_hazard(hazard: Magnitude, upper: bool) -> Any:
    """The upper tail is exp(-hazard)."""
    if upper:
        return -hazard.value
    return np.where(hazard.log < _LOG_NEGLIGIBLE, hazard.log, log_complement(-hazard.value))


def _normal(f: Special, z: Any, upper: bool) -> Any:
    return f("log_ndtr", -z if upper else z)


def _gamma(f: Special, z: Magnitude, upper: bool, a: Any) -> Any:
    return f("log_gamma_above" if upper else "log_gamma_below", a, z.value, z.log)


def _beta(f: Special, logit: Any, upper: bool, a: Any, b: Any) -> Any:
    return f("log_beta_below", *((b, a, -logit) if upper else (a, b, logit)))


def _student(f: Special, distance: Any, df: Any) -> Any:
    return _beta(f, np.log(df) - 2 * np.log(distance), False, df / 2, 0.5) - _LOG_2


def _half_normal(f: Special, z: Magnitude, upper: bool) -> Any:
    return _gamma(f, Magnitude(z.value**2 / 2, 2 * z.log - _LOG_2), upper, 0.5)


def _half_cauchy(f: Special, z: Magnitude, upper: bool) -> Any:
    near = Magnitude.from_log(-abs(z.log))  # The law of 1 / z is the same.
    far = np.where(near.log < _LOG_NEGLIGIBLE, near.log, np.log(np.arctan(near.value)))
    far = far + math.log(2 / math.pi)
    return np.where((z.log > 0) == upper, far, np.log1p(-np.exp(far)))


def _pareto(f: Special, z: Magnitude, upper: bool, b: Any) -> Any:
    # Near 1 the difference of two logarithms has lost the digits that the ratio keeps.
    log_z = np.where(z.value < 2, np.log(np.maximum(z.value, 1.0)), z.log)
    return _of_hazard(Magnitude.of(b).times(Magnitude.of(log_z)), upper)


def _uniform(f: Special, x: Any, upper: bool, low: Any, high: Any) -> Any:
    below, above = (np.clip(gap / (high - low), 0.0, 1.0) for gap in (x - low, high - x))
    own, other = (above, below) if upper else (below, above)
    return np.where(own < other, np.log(own), np.log1p(-other))


def _binomial(f: Special, k: Any, upper: bool, n: Any, p: Any) -> Any:
    inside = _beta(f, Chance.of(p).logit, not upper, k + 1, np.maximum(n - k, 1.0))
    return np.where(k >= n, -np.inf if upper else 0.0, inside)


def _geometric(f: Special, k: Any, upper: bool, p: Any) -> Any:
    above = f("chain", k, np.log1p(-p))
    return above if upper else log_complement(above)


LOG_TAILS: dict[str, Tail] = {
    "norm": lambda f, x, upper, loc, scale: _normal(f, (x - loc) / scale, upper),
    "logistic": lambda f, x, upper, loc, scale: f(
        "log_expit", (loc - x if upper else x - loc) / scale
    ),
    "cauchy": _located(lambda f, distance: np.log(np.arctan2(1.0, distance) / math.pi)),
    "laplace": _located(lambda f, distance: -distance - _LOG_2),
    "t": _located(_student),
    "uniform": _uniform,
    "expon": _scaled(lambda f, z, upper: _of_hazard(z, upper)),
    "weibull_min": _scaled(lambda f, z, upper, c: _of_hazard(Magnitude.from_log(c * z.log), upper)),
    "pareto": _scaled(_pareto),
    "halfnorm": _scaled(_half_normal),
    "halfcauchy": _scaled(_half_cauchy),
    "lognorm": _scaled(lambda f, z, upper, s: _normal(f, z.log / s, upper)),
    "gamma": _scaled(_gamma),
    "invgamma": _scaled(
        lambda f, z, upper, a: _gamma(f, Magnitude(1 / z.value, -z.log), not upper, a)
    ),
    "beta": lambda f, x, upper, a, b: _beta(
        f, Chance.of(np.where(x < 0, 0.0, np.where(x > 1, 1.0, x))).logit, upper, a, b
    ),
    "poisson": _counted(lambda f, k, upper, mu: _gamma(f, Magnitude.of(mu), not upper, k + 1)),
    "nbinom": _counted(lambda f, k, upper, n, p: _beta(f, Chance.of(p).logit, upper, n, k + 1)),
    "binom": _counted(_binomial),
    "geom": _counted(_geometric),
}
