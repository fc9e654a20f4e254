"""A test that a kernel leaves its target unchanged.

Chains start at exact draws and take a few steps. If the kernel is right, then for any set as many
chains are expected to enter it as to leave it, so the entries among the crossings are binomial
with probability ½. That holds exactly, whatever the law and however slowly the kernel mixes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings.run.request import as_target
from hastings.targets import Finite, Product, TruncatedGaussian
from hastings.targets.base import Sampleable
from hastings.targets.builtin.elliptical import EllipticalMixture
from hastings.theory import arguments, plots, short_runs

_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_FEWEST_CHAINS = 200
_FEWEST_MOVED = 0.05
_MOST_PAIRS = 500


@dataclass(frozen=True)
class InvarianceCheck:
    """True, like `passed`, if the chains moved and their law did not."""

    p_value: float
    """Allows for the number of sets that were tried."""
    false_alarm: float
    moved: float
    """The share of chains that ended somewhere new."""
    worst: str
    """The quantity whose law changed most."""
    before: Floats = field(repr=False)
    after: Floats = field(repr=False)
    """Its values."""

    @property
    def passed(self) -> bool:
        return self.p_value > self.false_alarm and self.moved >= _FEWEST_MOVED

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        evidence = f"p = {self.p_value:.2g}, at a false-alarm rate of {self.false_alarm:g}"
        if self.p_value <= self.false_alarm:
            return (
                f"Failed: the kernel changes the law of {self.worst} ({evidence}). Check the "
                "Hastings factor, each conditional, and that the draws are exact."
            )
        if not self.passed:
            return (
                f"Inconclusive: only {self.moved:.1%} of the chains moved. Take more steps, or "
                "tune the kernel."
            )
        return f"Passed: no change of law was found ({evidence}), and {self.moved:.0%} moved."

    def plot(self, ax: Any = None) -> Any:
        """The change in the distribution function of the worst quantity, with two standard
        errors either side of none."""
        levels = np.linspace(0.005, 0.995, 199)
        entered, left = _crossings(self.before, self.after, np.quantile(self.before, levels))
        band = 2 * np.sqrt(entered + left) / len(self.before)
        ax = plots.axes(ax, f"quantile of {self.worst}", "change in the probability below it")
        ax.fill_between(levels, -band, band, color="0.85", label="±2 standard errors")
        ax.plot(levels, (entered - left) / len(self.before), label="after the kernel")
        ax.legend()
        return ax


def check_invariance(
    kernel: Any,
    target: Any,
    draws: Any = None,
    *,
    chains: int = 10_000,
    steps: int = 5,
    false_alarm: float = 1e-3,
    rng: Any = None,
) -> InvarianceCheck:
    """Test whether `kernel` leaves `target` invariant.

    Parameters
    ----------
    kernel
        It runs with no tuning, and may move only some of the coordinates.
    draws
        Exact independent draws from the target: an array with one in each row, a frozen SciPy
        law, or a function `draws(n, rng)`. Gaussian, t, mixture, product and finite builtins
        need none.
    chains
        How many draws to make, if `draws` is not an array.
    steps
        For each chain. More of them let a small error build up.
    false_alarm
        A correct kernel is rejected with at most this probability.
    """
    target, generator = as_target(target), check.generator(rng)
    steps, false_alarm = check.count("steps", steps), arguments.fraction("false_alarm", false_alarm)
    starts = _exact_draws(draws, target, check.count("chains", chains, most=10**7), generator)
    layout = target._layout(starts.shape[1])
    at_starts = short_runs.require_support("draws", target, layout, starts)

    # The sets are chosen from draws that the test does not use, which keeps it exact.
    pilot = min(len(starts) // 10, 1000)
    result = short_runs.run(kernel, target, starts[pilot:], draws=1, thin=steps, rng=generator)
    ends = result._draws[:, 0]
    points = np.vstack([starts, ends])
    # Not the run's own values: a traced function rounds differently, which would break ties.
    log_density = np.append(at_starts, short_runs.log_density(target, layout, ends))
    smallest, tests, worst = np.inf, 0, ("", at_starts, at_starts)
    for name, values in _quantities(points, log_density, pilot, layout):
        reference, before, after = np.split(values, [pilot, len(starts)])
        entered, left = _crossings(before, after, np.unique(np.quantile(reference, _LEVELS)))
        p_values = 2 * special.bdtr(np.minimum(entered, left), entered + left, 0.5)
        tests += len(p_values)
        if p_values.min() < smallest:
            smallest, worst = p_values.min(), (name, before, after)
    moved = float(np.mean(np.any(ends != starts[pilot:], axis=1)))
    return InvarianceCheck(min(1.0, float(smallest) * tests), false_alarm, moved, *worst)


def _crossings(before: Floats, after: Floats, thresholds: Floats) -> tuple[Any, Any]:
    """How many chains came down to each threshold or below, and how many rose above it."""
    was, now = before <= thresholds[:, None], after <= thresholds[:, None]
    return (now & ~was).sum(axis=1), (was & ~now).sum(axis=1)


def _quantities(
    points: Floats, log_density: Floats, pilot: int, layout: Layout
) -> Iterator[tuple[str, Floats]]:
    """Marginals, spreads and dependence: a wrong conditional can leave every marginal right."""
    yield "the log density", log_density
    labels = [layout.label(i) for i in range(layout.dim)]
    low, centre, high = np.quantile(points[:pilot], [0.25, 0.5, 0.75], axis=0)
    scaled = np.ascontiguousarray(((points - centre) / np.where(high > low, high - low, 1)).T)
    for i, label in enumerate(labels):
        yield label, points[:, i]
        yield f"the spread of {label}", abs(scaled[i])
    neighbours = ((i, i + gap) for gap in range(1, layout.dim) for i in range(layout.dim - gap))
    for i, j in islice(neighbours, _MOST_PAIRS):
        yield f"{labels[i]} and {labels[j]} together", scaled[i] * scaled[j]


def _exact_draws(draws: Any, target: Sampleable, count: int, rng: np.random.Generator) -> Floats:
    if draws is None:
        draws = _builtin_draws(target, count, rng)
    elif hasattr(draws, "rvs"):
        size = (count, getattr(target, "dim", 1)) if hasattr(draws, "ppf") else count
        draws = draws.rvs(size=size, random_state=rng)
    elif callable(draws):
        draws = draws(count, rng)
    points = check.finite_array("draws", draws, [1, 2])
    if len(points) < _FEWEST_CHAINS:
        raise ValueError(
            f"draws has {len(points)} rows, and the test needs at least {_FEWEST_CHAINS}. Give "
            "one exact draw in each row."
        )
    return rng.permutation(points.reshape(len(points), -1))  # In case they came sorted.


def _builtin_draws(target: Sampleable, count: int, rng: np.random.Generator) -> Floats:
    if isinstance(target, Finite):
        cells = rng.choice(target.weights.size, count, p=check.weights("weights", target.weights))
        return np.column_stack(np.unravel_index(cells, target.weights.shape)).astype(float)
    if isinstance(target, Product):
        size = (count, target._repeats)
        return np.hstack([law.rvs(size=size, random_state=rng) for law in target._laws])
    if isinstance(target, EllipticalMixture) and not isinstance(target, TruncatedGaussian):
        counts = rng.multinomial(count, check.weights("weights", target._weights))
        parts = []
        for n, mean, factor in zip(counts, target._means, target._factors, strict=True):
            df = target._df
            stretch = 1 if df == np.inf else np.sqrt(df / rng.chisquare(df, (n, 1)))
            parts.append(mean + stretch * factor.noise(n, target.dim, rng))
        return np.vstack(parts)
    raise TypeError(
        "draws is missing. Give exact draws from the target: an array, a frozen SciPy law, or a "
        "function draws(n, rng)."
    )
