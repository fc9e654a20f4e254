"""Pairs of chains that are made to meet: bounds on burn-in, and estimates that need none.

One chain of a pair runs `lag` steps ahead (Biswas, Jacob and Vanetti, 2019; Jacob, O'Leary and
Atchadé, 2020).
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._core import core
from hastings.diagnostics import ConvergenceWarning, Estimate, independent_mean
from hastings.theory import arguments, plots
from hastings.theory.pairs import Pairs

_PILOT_PAIRS = 200
_MOST_STEPS = 10**12


@dataclass(frozen=True, repr=False)
class Meetings:
    lag: int
    meeting_times: Floats
    """For each pair, the first t at which X(t) = Y(t − lag); inf if it had not met by the limit."""

    @property
    def pairs(self) -> int:
        return len(self.meeting_times)

    @property
    def unmet(self) -> int:
        """The number of pairs that did not meet."""
        return int(np.isinf(self.meeting_times).sum())


@dataclass(frozen=True, repr=False)
class CouplingBound(Meetings):
    """An estimate of an upper bound on total variation. It is infinite if any pair did not meet."""

    def at(self, t: ArrayLike) -> Estimate:
        """The bound after `t` steps, or after each of several. A value above 1 says nothing."""
        steps = arguments.step_counts("t", t)
        if self.unmet:
            return Estimate(*[arguments.scalar_or_array(np.full(steps.shape, np.inf))] * 2)
        times, counts = np.unique(self.meeting_times, return_counts=True)
        terms = np.maximum(np.ceil((times - self.lag - steps[..., None]) / self.lag), 0)
        mean = terms @ counts / self.pairs
        variance = (terms - mean[..., None]) ** 2 @ counts / (self.pairs - 1)
        # A later meeting than any seen cannot be ruled out.
        error = np.maximum(np.sqrt(variance / self.pairs), core.unseen_share(self.pairs))
        return Estimate(arguments.scalar_or_array(mean), arguments.scalar_or_array(error))

    def steps(self, tolerance: float = 0.01) -> float:
        """The fewest steps at which the estimate is within `tolerance`, or inf."""
        if (tolerance := arguments.fraction("tolerance", tolerance)) * self.pairs < 3:
            raise ValueError(
                f"tolerance is {tolerance:g}, but {self.pairs:,} pairs cannot rule out an event "
                f"rarer than {3 / self.pairs:.2g}. Use at least {np.ceil(3 / tolerance):,.0f} "
                "pairs."
            )
        if self.unmet:
            return math.inf
        low, high = 0, int(self.meeting_times.max())
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.at(middle).value <= tolerance else (middle + 1, high)
        return low

    def plot(self, ax: Any = None) -> Any:
        """The bound by step, with two standard errors either side."""
        if self.unmet:
            raise ValueError(f"There is no bound to plot: {self.unmet:,} pairs did not meet.")
        steps = np.unique(np.linspace(0, max(self.meeting_times.max() - self.lag - 1, 1), 300) // 1)
        bound = self.at(steps)
        ax = plots.axes(ax, "steps", "total variation")
        style, least = ".-" if len(steps) <= 50 else "-", 0.5 / self.pairs
        label = f"coupling, lag {self.lag}"
        (line,) = ax.semilogy(steps, np.maximum(bound.value, least), style, label=label)
        low, high = (np.maximum(bound.value + k * bound.error, least) for k in (-2, 2))
        ax.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.legend()
        return ax

    def __repr__(self) -> str:
        if self.unmet:
            return f"<No coupling bound: {self.unmet:,} of {self.pairs:,} pairs did not meet>"
        reach = f"; within 0.01 after {self.steps(0.01):,} steps" if self.pairs >= 300 else ""
        return f"<Coupling bound from {self.pairs:,} pairs at lag {self.lag}{reach}>"


@dataclass(frozen=True, repr=False)
class UnbiasedEstimate(Meetings, Estimate):
    """`value` and `error` are NaN if any pair did not meet."""

    estimates: Floats = field(kw_only=True)
    """Each pair's own. They are independent, and may lie outside the range of h."""

    def plot(self, ax: Any = None) -> Any:
        """A histogram of the pairs' estimates, of the first quantity if there are several."""
        if self.unmet:
            raise ValueError(f"There is no estimate to plot: {self.unmet:,} pairs did not meet.")
        ax = plots.axes(ax, "one pair's estimate", "pairs")
        ax.hist(self.estimates.reshape(self.pairs, -1)[:, 0], bins=60, log=True)
        ax.axvline(np.ravel(self.value)[0], color="C1", label="mean")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return f"<Unbiased estimate from {self.pairs:,} pairs, {self.unmet:,} unmet: {self}>"


def coupling_bound(
    target: Any,
    init: Any = None,
    kernel: Any = None,
    lag: int | None = None,
    pairs: int = 10_000,
    rng: Any = None,
    *,
    coupling: str | None = None,
    max_steps: int = 10_000,
) -> CouplingBound:
    """Estimate how far a chain that starts from `init` can be from `target`, step by step.

    Parameters
    ----------
    target
        As for `sample`. Its log density must not be noisy.
    init
        The start, used exactly as given: a point, a dict of variables, rows to choose from at
        random, or a function `init(rng)`. By default, a builtin's own dispersed starts.
    kernel
        A fixed kernel: Hastings with a given proposal, a builtin's Gibbs updates, or a scan of
        those. By default, the builtin's own Gibbs sampler.
    lag
        A longer one gives a tighter bound. By default, a pilot run finds a time by which nearly
        all pairs have met.
    coupling
        "reflection" (the default where steps are Gaussian or t), "maximal", or, on a finite
        space, "monotone".
    max_steps
        The coupled steps after which a pair is given up.

    Warns
    -----
    ConvergenceWarning
        If any pair does not meet.
    """
    pairs, max_steps = _read_sizes(pairs, max_steps)
    lag = None if lag is None else check.count("lag", lag, most=_MOST_STEPS)
    runner = Pairs(target, init, kernel, coupling, check.generator(rng))
    lag = lag or _typical_meeting(runner, max_steps)
    return CouplingBound(lag, _reported(runner.run(pairs, lag, max_steps), max_steps))


def unbiased_estimate(
    target: Any,
    init: Any = None,
    h: Callable[[Any], ArrayLike] | None = None,
    *,
    kernel: Any = None,
    lag: int | None = None,
    k: int | None = None,
    m: int | None = None,
    pairs: int = 1000,
    rng: Any = None,
    coupling: str | None = None,
    max_steps: int = 10_000,
) -> UnbiasedEstimate:
    """Estimate the mean of `h` under `target` with no bias from the start.

    `h` takes states, one in each row, and gives a number or an array for each; by default it is
    the state itself. Each pair averages steps `k` to `m`, and then corrects for its start. By
    default `k` and `lag` come from a pilot run, and `m` is 10 `k`. The other arguments are those
    of `coupling_bound`.
    """
    pairs, max_steps = _read_sizes(pairs, max_steps)
    function = (lambda x: x) if h is None else check.function("h", h)
    lag = None if lag is None else check.count("lag", lag, most=_MOST_STEPS)
    k = None if k is None else check.count("k", k, least=0, most=_MOST_STEPS)
    m = None if m is None else check.count("m", m, least=k or 0, most=_MOST_STEPS)
    runner = Pairs(target, init, kernel, coupling, check.generator(rng))
    if lag is None or k is None:
        typical = _typical_meeting(runner, max_steps)
        lag = lag or typical
        if k is None:
            k = typical if m is None else min(typical, m // 2)
    totals: list[Floats] = []

    def add(states: Any, pair: Indices, weights: Floats) -> None:
        values = check.finite_array("the values of h", function(states))
        if values.shape[:1] != (len(states),):
            raise ValueError(
                f"h gave shape {values.shape} for states of shape {states.shape}. Return one "
                "value for each row, as x[:, 0] does."
            )
        if not totals:
            totals.append(np.zeros((pairs, *values.shape[1:])))
        np.add.at(totals[0], pair, (values.T * weights).T)

    span = (k, 10 * k if m is None else m)
    times = _reported(runner.run(pairs, lag, max_steps, span, add), max_steps)
    estimates = totals[0]
    estimates[np.isinf(times)] = np.nan
    mean = independent_mean(estimates)
    return UnbiasedEstimate(mean.value, mean.error, lag, times, estimates=estimates)


def _read_sizes(pairs: int, max_steps: int) -> tuple[int, int]:
    return (
        check.count("pairs", pairs, least=2, most=10**8),
        check.count("max_steps", max_steps, most=_MOST_STEPS),
    )


def _typical_meeting(runner: Pairs, max_steps: int) -> int:
    """From pairs of its own, so that the choice cannot bias the others. With a short lag two
    chains can meet before either has left the start, so the lag grows while that matters."""
    lag = 1
    while True:
        waits = runner.run(_PILOT_PAIRS, lag, max_steps) - lag
        if np.isinf(waits).any():  # Another lag could hide that, as a multiple of a period does.
            return lag
        typical = max(1, int(np.quantile(waits, 0.99)))
        if typical <= 2 * lag:
            return max(lag, typical)
        lag = typical


def _reported(times: Floats, max_steps: int) -> Floats:
    if unmet := int(np.isinf(times).sum()):
        warnings.warn(
            f"{unmet:,} of {len(times):,} pairs had not met after {max_steps:,} steps. Leaving "
            "them out would bias the answer, so there is none. Raise max_steps, or use a kernel "
            "that mixes faster.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return times
