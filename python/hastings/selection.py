"""How often a random scan should choose each of its kernels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.covariance import CholeskyFactor
from hastings._common.layout import Indexer, Layout
from hastings._common.recipes import Recorded
from hastings._core import core

__all__ = ["History", "VarianceRule", "pseudo_gap", "scan_probabilities", "variance_probabilities"]

_MOST_COORDINATES = 1000


@dataclass(frozen=True)
class History:
    """What a rule of your own sees. `draws` (chain, draw, dim) and `log_density` cover the later
    part of warm-up, or everything since warm-up. `steps` is per chain, from the start."""

    draws: Any
    log_density: Floats
    probabilities: Floats
    costs: Floats
    steps: int
    warming_up: bool


class VarianceRule(Recorded):
    """Minimises the error in the mean of `coefficients @ x`; by default, of the sum of x."""

    def __init__(self, coefficients: ArrayLike | None = None) -> None:
        self.coefficients = (
            None if coefficients is None else check.finite_array("coefficients", coefficients, [1])
        )

    def _sized(self, dim: int) -> Floats:
        if self.coefficients is None:
            return np.ones(dim)
        if len(self.coefficients) != dim or not self.coefficients.any():
            raise ValueError(
                f"coefficients must have {dim} entries, not all zero; got "
                f"{check.show(self.coefficients)}."
            )
        return self.coefficients


def scan_probabilities(
    cov: ArrayLike, blocks: Iterable[Indexer] | None = None, costs: ArrayLike | None = None
) -> Floats:
    """The probabilities that maximise `pseudo_gap`, with no floor."""
    return np.array(core.gap_probabilities(*_problem(cov, blocks, costs)[:2], 1e-10))


def pseudo_gap(
    cov: ArrayLike,
    probabilities: ArrayLike | None = None,
    blocks: Iterable[Indexer] | None = None,
    costs: ArrayLike | None = None,
) -> float:
    """The spectral gap of a random-scan Gibbs sampler on a Gaussian, per update or per unit of
    `costs`. `blocks` lists the coordinates of each update; by default each is its own."""
    matrix, updates, count = _problem(cov, blocks, costs)
    weights = checked_weights(
        "probabilities", np.ones(count) if probabilities is None else probabilities, count
    )
    return core.pseudo_gap(matrix, updates, weights) if weights.all() else 0.0


def variance_probabilities(
    cov: ArrayLike,
    coefficients: ArrayLike | None = None,
    blocks: Iterable[Indexer] | None = None,
    costs: ArrayLike | None = None,
    *,
    autocorrelation_times: ArrayLike | None = None,
) -> Floats:
    """The probabilities that minimise the asymptotic variance of the mean of `coefficients @ x`.

    Exact for Gibbs updates of a Gaussian, and for independent blocks whose own kernels have the
    given `autocorrelation_times` (asymptotic variance over variance).
    """
    matrix, updates, _ = _problem(cov, blocks, costs, autocorrelation_times)
    return np.array(
        core.variance_probabilities(matrix, updates, VarianceRule(coefficients)._sized(len(matrix)))
    )


def checked_weights(name: str, value: object, count: int) -> Floats:
    """One for each of `count` kernels, scaled to sum to 1."""
    weights = check.finite_array(name, value, [1])
    if len(weights) != count:
        raise ValueError(
            f"{name} has {len(weights)} entries, but there are {count} kernels. Give one for each."
        )
    return check.weights(name, weights)


def require_disjoint(name: str, blocks: Sequence[Indices], layout: Layout) -> None:
    uses = np.bincount(np.concatenate(blocks))
    if uses.max() > 1:
        raise ValueError(
            f"Two of the {name} overlap at {layout.label(int(uses.argmax()))}, but this rule needs "
            "disjoint blocks. Put those that overlap in a scan of their own, or give fixed weights."
        )
    if uses.sum() > _MOST_COORDINATES:
        raise ValueError(
            f"The {name} cover {uses.sum():,} coordinates, and this rule, which factorises their "
            f"covariance, takes at most {_MOST_COORDINATES:,}. Give fixed weights or your own rule."
        )


def _problem(
    cov: ArrayLike,
    blocks: Iterable[Indexer] | None,
    costs: ArrayLike | None,
    times: ArrayLike | None = None,
) -> tuple[Floats, core.Updates, int]:
    given = check.finite_array("cov", cov, [1, 2])
    layout = Layout.of(len(given))
    if not (blocks is None or np.iterable(blocks)):
        raise TypeError(f"blocks must be a list of lists of indices; got {check.show(blocks)}.")
    parts = [
        layout.select("blocks", block)
        for block in (range(layout.dim) if blocks is None else blocks)
    ]
    if sum(map(len, parts)) < layout.dim:
        raise ValueError(
            f"blocks must cover all {layout.dim} coordinates; got {check.show(blocks)}."
        )
    require_disjoint("blocks", parts, layout)
    root = CholeskyFactor.of_covariance("cov", given).root

    def each(name: str, values: ArrayLike | None) -> Floats:
        array = np.ones(len(parts)) if values is None else check.positive_array(name, values)
        checked_weights(name, array, len(parts))
        return array

    effects = 2 / (1 + each("autocorrelation_times", times))
    updates = core.Updates([part.tolist() for part in parts], each("costs", costs), effects)
    return root @ root.T if root.ndim == 2 else np.diag(root**2), updates, len(parts)
