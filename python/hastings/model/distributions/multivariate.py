"""Distributions of vectors and matrices. Leading axes hold independent values."""

import abc
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Graph, Symbol
from hastings.graph.dispatch import is_known, lift
from hastings.graph.families.counting import (
    Chance,
    Magnitude,
    Special,
    log_gamma_of_log,
    log_multinomial,
)
from hastings.graph.families.densities import LOG_ROOT_2PI, multivariate_normal, off_the_edge
from hastings.graph.numpy_rules import algebra
from hastings.graph.operations.intervals import UNIT, Interval
from hastings.model.distributions import variates
from hastings.model.distributions.base import (
    Distribution,
    known_or,
    parameter,
    positive,
    spelling,
)
from hastings.model.distributions.discrete import (
    SUM_TOLERANCE,
    probabilities,
    unless_normalised,
    within,
)
from hastings.model.distributions.links import LOG

# Logarithms of about 1 / alpha are subtracted from each other, which costs them that many digits.
_SAFE_CONCENTRATION = 1e-3


def _definite(name: str, value: Any) -> Any:
    matrix = parameter(name, value)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be one square matrix; got shape {matrix.shape}.")
    if is_known(matrix) and not (
        np.allclose(matrix, matrix.T, atol=1e-8 * abs(matrix).max())
        and np.linalg.eigvalsh(matrix)[0] > 0
    ):
        raise ValueError(f"{name} must be symmetric and positive definite; got {matrix.tolist()}.")
    return matrix


class Constrained(Distribution):
    """Its values do not fill a box, so the chains hold a state that does, and that gives them."""

    @abc.abstractmethod
    def _state_bounds(self, shape: tuple[int, ...]) -> Floats:
        """The lower bound of each element of the state."""

    @abc.abstractmethod
    def _from_state(self, state: Any) -> tuple[Any, Any]:
        """The value, and what to add to its log density to get that of the state."""

    @abc.abstractmethod
    def _to_state(self, values: Floats) -> Floats: ...


class Dirichlet(Constrained):
    """Probabilities along the last axis, with means proportional to `alpha`."""

    _event, _link, _sums_to_one = 1, LOG, True
    _parameter_events = {"alpha": 1}  # noqa: RUF012

    def __init__(self, alpha: Any) -> None:
        super().__init__(alpha=positive("alpha", alpha))
        if self._event_shape() in ((), (1,)):
            raise ValueError("alpha must hold a value for each of at least two categories.")

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["alpha"].shape[-1:])

    def _log_density(self, g: Graph, x: Any) -> Any:
        point, limits = off_the_edge(Special(g), Magnitude.of(x), self._parameters["alpha"])
        value = self._linked_log_density(g, point) + (limits - point.log).sum(axis=-1)
        on_simplex = (abs(x.sum(axis=-1) - 1) < SUM_TOLERANCE) & ~(x < 0).any(axis=-1)
        return np.where(on_simplex, value, -np.inf)

    def _linked_log_density(self, g: Graph, x: Any) -> Any:
        alpha = self._parameters["alpha"]
        logs = np.where(alpha > 0, np.log(alpha), np.nan).sum(axis=-1) - np.log(alpha.sum(axis=-1))
        return log_multinomial(Special(g), alpha, Magnitude.of(x)) + logs

    def _may_lose_digits(self, interval: Callable[[Any], Interval]) -> bool:
        return interval(self._parameters["alpha"]).low < _SAFE_CONCENTRATION

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        logs = variates.log_gamma(rng, self._parameters["alpha"], shape)
        logs -= logs.max(axis=-1, keepdims=True)
        return logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _state_bounds(self, shape: tuple[int, ...]) -> Floats:
        return np.full((*shape[:-1], shape[-1] - 1), -np.inf)

    def _from_state(self, state: Any) -> tuple[Any, Any]:
        value, logs, _ = normalised(
            np.concatenate([state, np.zeros((*state.shape[:-1], 1))], axis=-1)
        )
        return value, logs.sum()

    def _to_state(self, values: Floats) -> Floats:
        """The logarithms of the ratios to the last category."""
        logs = np.log(probabilities(values))
        return np.asarray(logs[..., :-1] - logs[..., -1:])


def normalised(log_weights: Any) -> tuple[Any, Any, Any]:
    """Probabilities along the last axis, their logarithms, and that of the weights' total."""
    g, top = log_weights.graph, log_weights.max(axis=-1, keepdims=True)
    top = Symbol.of(g, g.fixed(top.node), top.shape)
    total = np.exp(relative := log_weights - top).sum(axis=-1, keepdims=True)
    excess = np.log(g.array(g.scaled(total.node), *top.shape))
    value = np.exp(logs := relative - excess)
    g.intervals[value.node] = UNIT
    return value, logs, top + excess


class Multinomial(Distribution):
    """The counts, along the last axis, of `n` draws from the categories."""

    _discrete, _event = True, 1
    _parameter_events = {"p": 1}  # noqa: RUF012

    def __init__(self, *, n: Any, p: Any) -> None:
        super().__init__(n=parameter("n", n, "whole and at least 0"), p=probabilities(p))

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["p"].shape[-1:])

    def _log_density(self, g: Graph, x: Any) -> Any:
        n, p = self._parameters.values()
        value = log_multinomial(Special(g), x, Magnitude.of(p))
        value = value + unless_normalised(p) + np.where((p >= 0).all(axis=-1), 0.0, np.nan)
        return np.where(
            x.sum(axis=-1) == n, value + within(x, 0, np.inf, 0.0).sum(axis=-1), -np.inf
        )

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        left, p = self._parameters.values()
        later, counts = np.cumsum(p[..., :0:-1], axis=-1)[..., ::-1], []
        for k in range(shape[-1] - 1):
            logit = np.where(p[..., k] == 0, -np.inf, np.log(p[..., k]) - np.log(later[..., k]))
            counts.append(variates.binomial(rng, left, Chance.from_logit(logit), shape[:-1]))
            left = left - counts[-1]
        return np.stack([*counts, np.broadcast_to(left, shape[:-1])], axis=-1)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.asarray(known_or(self._parameters["n"], np.inf))[..., None]


class MultivariateNormal(Distribution):
    """Vectors along the last axis. Takes exactly one of the matrices `cov` and `precision`."""

    _event = 1
    _parameter_events = {"mean": 1, "cov": 2, "precision": 2}  # noqa: RUF012

    def __init__(self, mean: Any, *, cov: Any = None, precision: Any = None) -> None:
        name, value = spelling(self, cov=cov, precision=precision)
        matrix, mean = _definite(name, value), parameter("mean", mean)
        if mean.shape[-1:] not in ((), matrix.shape[:1]):
            raise ValueError(f"mean has shape {mean.shape}, but {name} has shape {matrix.shape}.")
        super().__init__(mean=mean + np.zeros(len(matrix)), **{name: matrix})

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["mean"].shape[-1:])

    def _covariance(self) -> Any:
        _, matrix = self._parameters.values()
        return matrix if "cov" in self._parameters else np.linalg.inv(matrix)

    def _log_density(self, g: Graph, x: Any) -> Any:
        mean, matrix = self._parameters.values()
        if "cov" in self._parameters:
            return multivariate_normal(g, x, mean, matrix)
        lower = lift(g, algebra.cholesky(g, matrix))
        height = np.log(lower.diagonal()).sum() - len(lower) * LOG_ROOT_2PI
        return height - 0.5 * np.sum(((x - mean) @ lower) ** 2, axis=-1)

    def _whitening(self) -> Any:
        """The matrix that takes a row of residuals to independent standard normals."""
        lower = np.linalg.cholesky(list(self._parameters.values())[1])
        return np.linalg.inv(lower).swapaxes(-1, -2) if "cov" in self._parameters else lower

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        colouring = np.linalg.inv(self._whitening())
        return (
            self._parameters["mean"] + (rng.normal(size=shape)[..., None, :] @ colouring)[..., 0, :]
        )

    def _typical(self) -> tuple[Any, Any]:
        variances = np.diagonal(self._covariance(), axis1=-2, axis2=-1)
        return self._parameters["mean"], np.minimum(np.sqrt(variances), 1.0)


class Wishart(Constrained):
    """One positive definite matrix, with mean `df` times `scale`. `rate` is the inverse of that."""

    _event = 2
    _parameter_events = {"scale": 2, "rate": 2}  # noqa: RUF012

    def __init__(self, df: Any, *, scale: Any = None, rate: Any = None) -> None:
        name, value = spelling(self, scale=scale, rate=rate)
        matrix, df = _definite(name, value), positive("df", df)
        if df.ndim or (is_known(df) and df <= len(matrix) - 1):
            raise ValueError(f"df must be one number above {len(matrix) - 1}; got {df}.")
        super().__init__(df=df, scale=matrix if name == "scale" else np.linalg.inv(matrix))

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["scale"].shape[-2:])

    def _log_density(self, g: Graph, x: Any) -> Any:
        df, scale = self._parameters.values()
        if x.ndim > 2:
            raise ValueError(f"A Wishart variable is one matrix; got shape {x.shape}. Use a loop.")
        n, rows = len(scale), np.arange(len(scale))
        own, given = (lift(g, algebra.cholesky(g, matrix)) for matrix in (x, scale))
        # By Bartlett's decomposition this has chi variates on its diagonal, and normals below.
        white = Symbol.of(g, g.substitute(given.node, own.node), (n, n))
        logs = np.log(own.diagonal()) - np.log(given.diagonal())
        halves = Magnitude(white.diagonal() ** 2 / 2, 2 * logs - math.log(2))
        diagonal = log_gamma_of_log(Special(g), halves, (df - rows) / 2) + rows * logs
        value = diagonal.sum() - (n + 1) * np.log(own.diagonal()).sum()
        value = value - (np.tril(white, -1) ** 2).sum() / 2 - n * (n - 1) / 2 * LOG_ROOT_2PI
        return np.where(df > n - 1, value, np.nan)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        """Bartlett's decomposition."""
        df, scale = self._parameters.values()
        n = shape[-1]
        roots = np.sqrt(rng.chisquare(df[..., None] - np.arange(n), shape[:-1]))
        factor = np.tril(rng.normal(size=shape), -1) + roots[..., None] * np.eye(n)
        factor = np.linalg.cholesky(scale) @ factor
        return factor @ factor.swapaxes(-1, -2)

    def _typical(self) -> tuple[Any, Any]:
        return self._to_state(np.eye(self._event_shape()[0])), 0.3

    def _state_bounds(self, shape: tuple[int, ...]) -> Floats:
        return np.where(self._to_state(np.eye(shape[-1])), 0.0, -np.inf)

    def _from_state(self, state: Any) -> tuple[Any, Any]:
        n = self._event_shape()[0]
        positions = np.zeros((n, n), int)
        positions[np.tril_indices(n)] = np.arange(state.size)
        lower = state[positions] * np.tri(n)
        g, value = state.graph, lower @ lower.T
        # Factorising the product again would lose a nearly singular matrix.
        g.identities[algebra.cholesky(g, value).node] = lower.node
        return value, (np.arange(n, 0, -1) * np.log(state[positions.diagonal()])).sum()

    def _to_state(self, values: Floats) -> Floats:
        """The Cholesky factor."""
        rows, columns = np.tril_indices(values.shape[-1])
        return np.asarray(np.linalg.cholesky(values)[..., rows, columns], float)
