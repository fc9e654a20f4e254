"""Distributions of vectors and matrices. Leading axes hold independent values."""

import abc
import math
from typing import Any

import numpy as np

from hastings._arguments import Floats
from hastings.graph import Graph, algebra
from hastings.graph.dispatch import is_known, lift
from hastings.graph.distributions import multivariate_normal
from hastings.graph.elementwise import pointwise
from hastings.graph.reductions import logsumexp
from hastings.model.distributions.base import (
    Distribution,
    Form,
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

    _event, _sums_to_one = 1, True
    _parameter_events = {"alpha": 1}  # noqa: RUF012

    def __init__(self, alpha: Any) -> None:
        super().__init__(alpha=positive("alpha", alpha))
        if self._event_shape() in ((), (1,)):
            raise ValueError("alpha must hold a value for each of at least two categories.")

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["alpha"].shape[-1:])

    def _log_density(self, g: Graph, x: Any) -> Any:
        alpha = self._parameters["alpha"]
        parts = pointwise(g, "xlogy", alpha - 1, x) - pointwise(g, "gammaln", alpha)
        value = np.where(alpha > 0, np.where(x < 0, -np.inf, parts), np.nan).sum(axis=-1)
        value = value + pointwise(g, "gammaln", alpha.sum(axis=-1))
        return np.where(abs(x.sum(axis=-1) - 1) < SUM_TOLERANCE, value, -np.inf)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        alpha = self._parameters["alpha"]
        logs = np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha
        return np.exp(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True))

    def _support(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _forms(self, x: Any) -> list[Form]:
        return [Form("dirichlet", x, self._parameters["alpha"] - 1)]

    def _state_bounds(self, shape: tuple[int, ...]) -> Floats:
        return np.full((*shape[:-1], shape[-1] - 1), -np.inf)

    def _from_state(self, state: Any) -> tuple[Any, Any]:
        logs = np.concatenate([state, np.zeros((*state.shape[:-1], 1))], axis=-1)
        logs = logs - logsumexp(state.graph, logs, -1, keepdims=True)
        return np.exp(logs), logs.sum()

    def _to_state(self, values: Floats) -> Floats:
        """The logarithms of the ratios to the last category."""
        logs = np.log(np.maximum(probabilities(values), 1e-300))
        return np.asarray(logs[..., :-1] - logs[..., -1:])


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
        parts = within(x, 0, np.inf, pointwise(g, "xlogy", x, p) - pointwise(g, "gammaln", x + 1))
        value = parts.sum(axis=-1) + pointwise(g, "gammaln", n + 1) + unless_normalised(p)
        return np.where(x.sum(axis=-1) == n, value, -np.inf)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        n, p = self._parameters.values()
        return rng.multinomial(n.astype(int), p / p.sum(axis=-1, keepdims=True), shape[:-1])

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.asarray(known_or(self._parameters["n"], np.inf))[..., None]

    def _forms(self, x: Any) -> list[Form]:
        return [Form("dirichlet", self._parameters["p"], x, self._parameters["n"][..., None])]


class MultivariateNormal(Distribution):
    """Vectors along the last axis. Takes exactly one of the matrices `cov` and `precision`."""

    _event = 1
    _parameter_events = {"mean": 1, "cov": 2, "precision": 2}  # noqa: RUF012

    def __init__(self, mean: Any, *, cov: Any = None, precision: Any = None) -> None:
        name, value = spelling(self, cov=cov, precision=precision)
        matrix, mean = _definite(name, value), parameter("mean", mean)
        if mean.shape[-1:] not in ((), matrix.shape[:1]):
            raise ValueError(f"mean has shape {mean.shape}, but {name} has shape {matrix.shape}.")
        super().__init__(
            mean=mean + np.zeros(len(matrix)),
            cov=matrix if name == "cov" else np.linalg.inv(matrix),
        )

    def _event_shape(self) -> tuple[int, ...]:
        return tuple(self._parameters["cov"].shape[-1:])

    def _log_density(self, g: Graph, x: Any) -> Any:
        return multivariate_normal(g, x, *self._parameters.values())

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        mean, cov = self._parameters.values()
        return mean + (np.linalg.cholesky(cov) @ rng.normal(size=(*shape, 1)))[..., 0]

    def _typical(self) -> tuple[Any, Any]:
        mean, cov = self._parameters.values()
        return mean, np.minimum(np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1)), 1.0)

    def _forms(self, x: Any) -> list[Form]:
        mean, cov = self._parameters.values()
        whitening = np.linalg.inv(np.linalg.cholesky(cov))
        return [Form("normal", (x - mean) @ whitening.T, 1.0, cov.sum())]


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
        n = len(scale)
        own, given = (np.log(lift(g, algebra.cholesky(g, m)).diagonal()).sum() for m in (x, scale))
        gammas = pointwise(g, "gammaln", (df - np.arange(n)) / 2).sum()
        constant = n * (df * math.log(2) / 2 + (n - 1) * math.log(math.pi) / 4)
        value = (df - n - 1) * own - df * given - (np.linalg.inv(scale) * x).sum() / 2
        return np.where(df > n - 1, value - gammas - constant, np.nan)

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
        return lower @ lower.T, (np.arange(n, 0, -1) * np.log(state[positions.diagonal()])).sum()

    def _to_state(self, values: Floats) -> Floats:
        """The Cholesky factor."""
        rows, columns = np.tril_indices(values.shape[-1])
        return np.asarray(np.linalg.cholesky(values)[..., rows, columns], float)
