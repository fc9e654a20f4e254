"""Covariances as users give them: a number, a vector of variances, or a matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hastings._common import axis_labels
from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core


@dataclass(frozen=True)
class CholeskyFactor:
    """A square root of a covariance: a number, a diagonal, or a lower triangle."""

    name: str
    root: Floats

    @classmethod
    def of_covariance(cls, name: str, value: object) -> Self:
        cov = check.finite_array(name, value, [0, 1, 2])
        if cov.ndim < 2:
            return cls(name, np.sqrt(check.positive_array(name, cov)))
        if cov.shape[0] != cov.shape[1]:
            raise ValueError(f"{name} must be a square matrix; got shape {cov.shape}.")
        axis_labels.of_sides(name, value)
        scales = np.sqrt(check.positive_array(f"the diagonal of {name}", np.diag(cov)))
        if np.count_nonzero(cov) == len(cov):
            return cls(name, scales)
        check.require(name, cov, abs(cov - cov.T) <= 1e-6 * np.outer(scales, scales), "symmetric")
        try:
            return cls(name, np.asarray(np.linalg.cholesky((cov + cov.T) / 2), float))
        except np.linalg.LinAlgError:
            raise ValueError(
                f"{name} must be positive definite, but its least eigenvalue is "
                f"{np.linalg.eigvalsh(cov)[0]:.3g}. Look for variables that determine each other."
            ) from None

    def sized(self, dim: int) -> Floats:
        if self.root.ndim and len(self.root) != dim:
            raise ValueError(
                f"{self.name} has shape {self.root.shape}, but must be for {dim} coordinates."
            )
        return self.root if self.root.ndim else np.full(dim, self.root)

    def native(self, dim: int) -> core.Shape:
        root = self.sized(dim)
        return core.Shape.triangular(root) if root.ndim == 2 else core.Shape.diagonal(root)

    def noise(self, count: int, dim: int, rng: np.random.Generator) -> Floats:
        return self.times(rng.standard_normal((count, dim)))

    def times(self, z: Floats) -> Floats:
        """Each row of z."""
        return z @ self.root.T if self.root.ndim == 2 else z * self.root
