from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import axis_labels, reading
from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.covariance import CholeskyFactor
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.builtin.base import Builtin, WithConditionals


class EllipticalMixture(Builtin):
    """The base of the Gaussian and t laws and their mixtures, which are all normalised."""

    def __init__(
        self, means: Floats, factors: list[CholeskyFactor], weights: Floats, df: float
    ) -> None:
        super().__init__(Layout.of(means.shape[1]))
        for factor in factors:
            factor.sized(self.dim)
        self._means, self._factors, self._weights, self._df = means, factors, weights, df

    def _components(self) -> list[core.Component]:
        parts = zip(self._means, self._factors, self._weights, strict=True)
        return [
            core.Component(mean, factor.native(self.dim), weight) for mean, factor, weight in parts
        ]

    def _native(self) -> core.Target:
        return core.mixture(self._components(), self._df)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        starts = np.empty((chains, self.dim))
        for k, (mean, factor) in enumerate(zip(self._means, self._factors, strict=True)):
            share = starts[k :: len(self._means)]
            share[:] = mean + factor.noise(len(share), self.dim, rng)
        return starts


def _single(
    mean: ArrayLike, name: str, cov: ArrayLike
) -> tuple[Floats, list[CholeskyFactor], Floats]:
    centre, factor = (
        check.finite_array("mean", mean, [0, 1]),
        CholeskyFactor.of_covariance(name, cov),
    )
    axis_labels.common(f"mean and {name}", axis_labels.of(mean), axis_labels.of_sides(name, cov))
    dim = centre.size if centre.ndim else len(np.atleast_1d(factor.root))
    return np.broadcast_to(centre, (1, dim)), [factor], np.ones(1)


class BoundedGaussian(WithConditionals, EllipticalMixture):
    """The base of the Gaussian, truncated or not."""

    @cached_property
    def _law(self) -> core.Gaussian:
        return core.Gaussian(self._components()[0], self._own_layout.native())

    def _conditional(self, indices: Indices) -> core.Kernel | None:
        return self._law.gibbs(indices.tolist())


class Gaussian(BoundedGaussian):
    """`cov` is a matrix, a vector of variances, or one variance. A diagonal one costs O(dim)."""

    def __init__(self, mean: ArrayLike, cov: ArrayLike = 1.0) -> None:
        super().__init__(*_single(mean, "cov", cov), np.inf)


class TruncatedGaussian(BoundedGaussian):
    """A Gaussian within a box. `low` and `high` are numbers or vectors. Not normalised."""

    def __init__(
        self,
        mean: ArrayLike,
        cov: ArrayLike = 1.0,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
    ) -> None:
        super().__init__(*_single(mean, "cov", cov), np.inf)
        edges = []
        for name, given in ("low", low), ("high", high):
            edge = check.real_array(name, given, [0, 1])
            if edge.shape not in ((), (self.dim,)):
                raise ValueError(
                    f"{name} has {edge.size} entries, but must be for {self.dim} coordinates."
                )
            edges.append(np.broadcast_to(edge, self.dim))
        sides = axis_labels.of_sides("cov", cov)
        axis_labels.common(
            "mean, cov, low and high", sides, *map(axis_labels.of, (mean, low, high))
        )
        check.require("low", edges[0], edges[0] < edges[1], "less than high")
        self._own_layout = Layout.of(self.dim, edges[0], edges[1])

    def _sweep(self) -> list[Indices]:
        indices = np.arange(self.dim)
        return list(indices[:, None]) if self._factors[0].root.ndim == 2 else [indices]

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        low, high = self._own_layout.low, self._own_layout.high
        starts = super()._starts(chains, rng)
        inset = rng.random(starts.shape) * np.minimum(high - low, abs(starts - self._means))
        return np.where(starts < low, low + inset, np.where(starts > high, high - inset, starts))


class StudentT(EllipticalMixture):
    """The multivariate t law. `shape` is given like a covariance, as in SciPy."""

    def __init__(self, mean: ArrayLike, shape: ArrayLike = 1.0, *, df: float) -> None:
        super().__init__(*_single(mean, "shape", shape), check.positive("df", df))


class GaussianMixture(EllipticalMixture):
    """`means` and `covs` have an entry for each component; `covs` may also be one variance."""

    def __init__(self, means: ArrayLike, covs: Any = 1.0, weights: ArrayLike | None = None) -> None:
        centres = check.finite_array("means", means, [1, 2])
        count = len(centres)
        listed = reading.rows("covs", covs)
        listed = list(listed) if np.iterable(listed) else [listed] * count
        shares = (
            np.ones(count) if weights is None else check.positive_array("weights", weights, [1])
        )
        for name, given in ("covs", listed), ("weights", shares):
            if len(given) != count:
                raise ValueError(
                    f"{name} has {len(given)} entries, but means has {count}. Give one for each "
                    "component."
                )
        axis_labels.common(
            "means, covs and weights", *(axis_labels.of(a)[:1] for a in (means, covs, weights))
        )
        coordinates = [axis_labels.of_sides("covs", cov) for cov in listed]
        axis_labels.common("means and covs", axis_labels.of(means)[1:], *coordinates)
        factors = [CholeskyFactor.of_covariance(f"covs[{k}]", cov) for k, cov in enumerate(listed)]
        super().__init__(centres.reshape(count, -1), factors, shares, np.inf)
