"""A random walk in many dimensions, sped up, beside the Langevin diffusion that it tends to."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.linalg
from scipy import stats

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core
from hastings.diagnostics import Estimate
from hastings.kernels.acceptance import Acceptance
from hastings.kernels.base import Hastings
from hastings.kernels.context import Context
from hastings.kernels.proposals import RandomWalk
from hastings.targets import Product
from hastings.theory import plots
from hastings.theory.information import fisher_information
from hastings.theory.scaling import optimal_scaling

_MOST_VALUES = 10**7
_JUMPS = 20


@dataclass(frozen=True)
class DiffusionComparison:
    """What the walk did, and each figure's limit. One unit of time is `dim` steps."""

    scale: float
    acceptance_rate: Estimate
    limit_acceptance_rate: float
    speed: Estimate
    """The mean squared jump of the whole state."""
    limit_speed: float
    times: Floats = field(repr=False)
    autocorrelation: Estimate = field(repr=False)
    """Of one coordinate, at each of `times`."""
    limit_autocorrelation: Floats = field(repr=False)

    def __str__(self) -> str:
        return (
            f"acceptance rate {self.acceptance_rate} (limit {self.limit_acceptance_rate:.4f}), "
            f"speed {self.speed} (limit {self.limit_speed:.4f})"
        )

    def plot(self, ax: Any = None) -> Any:
        ax = plots.axes(ax, "time, in units of dim steps", "autocorrelation")
        ax.plot(self.times, self.limit_autocorrelation, label="Langevin diffusion")
        value, error = self.autocorrelation.value, self.autocorrelation.error
        ax.errorbar(self.times, value, 2 * error, fmt=".", label="random walk")
        ax.legend()
        return ax


def compare_with_diffusion(
    law: Any = None,
    dim: int = 100,
    *,
    scale: float | None = None,
    acceptance: Acceptance = "metropolis",
    chains: int = 1000,
    time: float = 3.0,
    rng: Any = None,
) -> DiffusionComparison:
    """Run the random walk from exact draws of `dim` independent copies of `law`.

    `law` is a frozen SciPy law with a finite variance that `targets.Product` takes; by default
    the standard normal. `scale` is l, by default the best. The run lasts `time * dim` steps.
    """
    law = stats.norm() if law is None else law
    if np.iterable(law):
        raise TypeError(f"law must be one frozen SciPy law; got {check.show(law)}.")
    dim, chains = check.count("dim", dim, most=10**5), check.count("chains", chains, least=2)
    target, generator = Product(law, dim), check.generator(rng)
    steps = check.count("time * dim", np.ceil(check.positive("time", time) * dim))
    thin = -(-steps // 30)
    if chains * dim > _MOST_VALUES:
        raise ValueError(
            f"chains * dim is {chains * dim:,}, and the limit is {_MOST_VALUES:,}. Use fewer "
            "chains."
        )
    if not np.isfinite(law.var()):
        raise ValueError("law has no finite variance, so no autocorrelation. Give one that has.")
    limit = optimal_scaling(fisher_information(law), acceptance)
    scale = limit.scale if scale is None else check.positive("scale", scale)
    kernel = Hastings(RandomWalk(scale / dim**0.5), acceptance)
    starts = law.rvs(size=(chains, dim), random_state=generator)

    native = kernel._build(Context(target, target._layout(None), chains, 0))

    def advance(states: Floats, steps: int) -> Floats:
        seed = int(generator.integers(2**63))
        return core.advance(native, target._native(), states.T, steps, seed).T

    def squared_distance(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", difference := a - b, difference))

    walk = accumulate([1] * _JUMPS, advance, initial=starts)
    squared_jumps = np.column_stack([squared_distance(*ends) for ends in pairwise(walk)])
    # Half the mean squared displacement has less noise than the mean product. The coordinates
    # are exchangeable, so all of them serve.
    walk = accumulate([thin] * (steps // thin), advance, initial=starts)
    displacements = np.column_stack([squared_distance(states, starts) for states in walk])
    correlation = 1 - displacements / (2 * dim * law.var())
    times, speed = np.arange(steps // thin + 1) * thin / dim, limit.speed_at(scale)
    return DiffusionComparison(
        scale,
        _over_chains(np.mean(squared_jumps > 0, axis=1)),
        limit.acceptance_at(scale),
        _over_chains(squared_jumps.mean(axis=1)),
        speed,
        times,
        _over_chains(correlation),
        _diffusion_autocorrelation(law, speed * times),
    )


def _over_chains(values: Floats) -> Estimate:
    return Estimate(values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values)))


def _diffusion_autocorrelation(law: Any, times: Floats) -> Floats:
    """Of dU = dB + ½ (log f)'(U) dt, from the spectrum of its generator by finite volumes."""
    tails = stats.norm.cdf(np.linspace(-6.5, 0, 300))
    edges = np.append(law.ppf(tails), law.isf(tails[-2::-1]))
    masses = np.append(np.diff(tails), np.diff(tails)[::-1])
    x = (edges[1:] + edges[:-1]) / 2
    flows = 0.5 * law.pdf(edges[1:-1]) / np.diff(x)
    rates, modes = scipy.linalg.eigh_tridiagonal(
        (np.append(flows, 0) + np.append(0, flows)) / masses,
        -flows / np.sqrt(masses[1:] * masses[:-1]),
    )
    shares = (modes.T @ (np.sqrt(masses) * (x - masses @ x))) ** 2
    return np.asarray(np.exp(-np.outer(times, np.maximum(rates, 0))) @ shares / shares.sum())
