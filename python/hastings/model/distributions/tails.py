"""The logarithms of each standard family's tail probabilities, for truncation and censoring."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.graph import Graph, Symbol
from hastings.graph.elementwise import broadcast, pointwise

Tail = Callable[..., Any]


def _incomplete(g: Graph, name: str, *values: Any) -> Any:
    shape, nodes = broadcast(g, values)
    return Symbol.of(g, g(name, *nodes), shape)


def _symmetric(lower: Tail) -> Tail:
    return lambda g, z, upper, **shapes: lower(g, -z if upper else z, **shapes)


def _of_survival(survival: Tail) -> Tail:
    def tail(g: Graph, z: Any, upper: bool, **shapes: Any) -> Any:
        above = survival(g, np.maximum(z, 0.0), **shapes)
        return above if upper else np.log(-np.expm1(above))

    return tail


def _normal(g: Graph, z: Any) -> Any:
    return pointwise(g, "log_ndtr", z)


def _cauchy(g: Graph, z: Any) -> Any:
    return np.log(np.arctan2(1.0, -z) / math.pi)


def _student(g: Graph, z: Any, df: Any) -> Any:
    far = _incomplete(g, "betainc", df / 2, 0.5, df / (df + z**2)) / 2
    return np.log(np.where(z < 0, far, 1 - far))


def _gamma(g: Graph, z: Any, upper: bool, a: Any) -> Any:
    return np.log(_incomplete(g, "gammaincc" if upper else "gammainc", a, np.maximum(z, 0.0)))


def _beta(g: Graph, z: Any, upper: bool, a: Any, b: Any) -> Any:
    z = np.clip(z, 0.0, 1.0)
    return np.log(_incomplete(g, "betainc", *((b, a, 1 - z) if upper else (a, b, z))))


def _counting(tail: Tail) -> Tail:
    def counted(g: Graph, z: Any, upper: bool, **shapes: Any) -> Any:
        inside = tail(g, np.maximum(np.floor(z), 0.0), upper, **shapes)
        return np.where(z < 0, 0.0 if upper else -np.inf, inside)

    return counted


def _binomial(g: Graph, k: Any, upper: bool, n: Any, p: Any) -> Any:
    inside = _beta(g, p, not upper, k + 1, np.maximum(n - k, 1.0))
    return np.where(k >= n, -np.inf if upper else 0.0, inside)


LOG_TAILS: dict[str, Tail] = {
    "norm": _symmetric(_normal),
    "cauchy": _symmetric(_cauchy),
    "t": _symmetric(_student),
    "logistic": _symmetric(lambda g, z: pointwise(g, "log_expit", z)),
    "laplace": _symmetric(
        lambda g, z: np.where(z < 0, z - math.log(2), np.log1p(-np.exp(-abs(z)) / 2))
    ),
    "uniform": lambda g, z, upper: np.log(np.clip(1 - z if upper else z, 0.0, 1.0)),
    "expon": _of_survival(lambda g, z: -z),
    "halfnorm": _of_survival(lambda g, z: math.log(2) + _normal(g, -z)),
    "halfcauchy": _of_survival(lambda g, z: math.log(2) + _cauchy(g, -z)),
    "weibull_min": _of_survival(lambda g, z, c: -(z**c)),
    "pareto": _of_survival(lambda g, z, b: -b * np.log(np.maximum(z, 1.0))),
    "geom": _of_survival(lambda g, z, p: pointwise(g, "xlog1py", np.floor(z), -p)),
    "lognorm": lambda g, z, upper, s: _symmetric(_normal)(
        g, np.log(np.maximum(z, 1e-300)) / s, upper
    ),
    "gamma": _gamma,
    "invgamma": lambda g, z, upper, a: _gamma(g, 1 / np.maximum(z, 0.0), not upper, a),
    "beta": _beta,
    "poisson": _counting(lambda g, k, upper, mu: _gamma(g, mu, not upper, k + 1)),
    "nbinom": _counting(lambda g, k, upper, n, p: _beta(g, p, upper, n, k + 1)),
    "binom": _counting(_binomial),
}
