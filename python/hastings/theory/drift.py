"""Bounds on total variation from drift and minorisation (Rosenthal, 1995, Theorem 12)."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from hastings._common import checks as check
from hastings.theory import arguments, plots

_MOST_USEFUL_STEPS = 1e12


class VacuousBoundWarning(UserWarning):
    """A bound is true, but asks for more steps than anyone could run."""


class DriftBound:
    """A proved bound on the total variation between a chain and its target.

    It holds if some function W ≥ 0 has E[W(X₁) | X₀ = x] ≤ `rate` W(x) + `offset` at every x, and
    one step from any x with W(x) ≤ `level` has at least `epsilon` times one fixed law. `start` is
    E W(X₀). Round `rate` and `offset` up, and `epsilon` down.
    """

    def __init__(
        self, rate: float, offset: float, level: float, epsilon: float, start: float = 0
    ) -> None:
        least = _least_level(rate, offset)
        self.rate, self.offset = check.finite("rate", rate), check.finite("offset", offset)
        self.level = check.finite("level", level)
        self.epsilon = arguments.not_negative("epsilon", epsilon)
        self.start = arguments.not_negative("start", start)
        if self.level <= least:
            raise ValueError(
                f"level must exceed 2 offset / (1 − rate) = {least:.6g}; got {self.level}. Prove "
                "the minorisation on a larger set."
            )
        if self.epsilon > 1:
            raise ValueError(f"epsilon must be at most 1; got {self.epsilon}.")
        # The bound is exp(−k r coupling) + constant exp(−k (descent − r spread)).
        self._coupling = -math.log1p(-self.epsilon) if self.epsilon < 1 else 1e3
        shrinking = (1 - self.rate) * (self.level - least) / (1 + self.level)
        self._descent = -math.log1p(-min(shrinking, 1 - 2**-53))
        self._spread = math.log1p(2 * (self.rate * self.level + self.offset)) + self._descent
        self._log_constant = math.log1p(least / 2 + self.start)

    @classmethod
    def optimised(
        cls,
        rate: float,
        offset: float,
        epsilon: Callable[[float], float],
        start: float = 0,
        *,
        tolerance: float = 0.01,
    ) -> Self:
        """The bound that reaches `tolerance` soonest, if `epsilon` is a function of the level."""
        least, tolerance = _least_level(rate, offset), arguments.fraction("tolerance", tolerance)
        check.function("epsilon", epsilon)

        def candidate(log_excess: float) -> Any:
            level = least + (least or 1) * math.exp(log_excess)
            return cls(rate, offset, level, epsilon(level), start)

        def cost(log_excess: float) -> float:
            return math.log(min(candidate(log_excess)._crossing(tolerance, None), 1e300))

        grid = np.arange(-12.0, 24.0)
        costs = [cost(point) for point in grid]
        best = grid[np.argmin(costs)]
        found = optimize.minimize_scalar(cost, bounds=(best - 1, best + 1), method="bounded")
        bound: Self = candidate(found.x if found.fun < min(costs) else best)
        return bound

    @property
    def vacuous(self) -> bool:
        """Whether even a distance of ½ takes over 1e12 steps to certify."""
        return self._crossing(0.5, None) > _MOST_USEFUL_STEPS

    def at(self, k: ArrayLike, r: float | None = None) -> Any:
        """The bound after `k` steps, by default at the best `r`. A value above 1 says nothing."""
        return arguments.scalar_or_array(self._value(arguments.step_counts("k", k), _read_r(r)))

    def best_r(self, k: ArrayLike) -> Any:
        return arguments.scalar_or_array(self._best_r(arguments.step_counts("k", k)))

    def steps(self, tolerance: float = 0.01, r: float | None = None) -> float:
        """The fewest steps at which the bound is within `tolerance`, or inf. Warns if vacuous."""
        tolerance, r = arguments.fraction("tolerance", tolerance), _read_r(r)
        crossing = self._crossing(tolerance, r)
        if self.vacuous:
            warnings.warn(
                f"The bound is vacuous: with epsilon = {self.epsilon:.3g} it needs {crossing:.3g} "
                "steps. The chain may be far quicker; try coupling_bound.",
                VacuousBoundWarning,
                stacklevel=2,
            )
        if crossing == math.inf:
            return crossing
        below = math.floor(crossing)
        return below if self._value(float(below), r) <= tolerance else below + 1

    def plot(self, tolerance: float = 0.001, ax: Any = None) -> Any:
        """The bound by step, until it reaches `tolerance`."""
        last = min(self._crossing(arguments.fraction("tolerance", tolerance), None), 1e300)
        steps = np.unique(np.ceil(np.linspace(0, last, 300)))
        ax = plots.axes(ax, "steps", "total variation")
        label = "drift and minorisation" + " (vacuous)" * self.vacuous
        ax.semilogy(steps, np.minimum(self._value(steps, None), 1), label=label)
        ax.legend()
        return ax

    def __repr__(self) -> str:
        names = ("rate", "offset", "level", "epsilon", "start")
        return f"DriftBound({', '.join(f'{name}={getattr(self, name):.6g}' for name in names)})"

    def __str__(self) -> str:
        crossing = self._crossing(0.01, None)
        if self.vacuous:
            return f"{self!r}: vacuous, since a distance of 0.01 needs {crossing:.3g} steps"
        return f"{self!r}: within 0.01 after {self.steps(0.01):,} steps"

    def _best_r(self, k: Any) -> Any:
        """The bound is convex in r, and its derivative has a root in closed form."""
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = np.log(self._coupling) - np.log(self._spread) - self._log_constant
            root = (gain / k + self._descent) / (self._spread + self._coupling)
        return np.clip(np.nan_to_num(root), 0, 1)

    def _value(self, k: Any, r: float | None) -> Any:
        share = self._best_r(np.asarray(k)) if r is None else r
        exponent = k * (self._descent - share * self._spread)
        if r is None and self._coupling > 0:
            # At an inner optimum the terms keep a fixed ratio. The difference above would cancel.
            inner = k * share * self._coupling + self._log_constant
            inner = inner - (math.log(self._coupling) - math.log(self._spread))
            exponent = np.where((share > 0) & (share < 1), inner, exponent)
        with np.errstate(over="ignore"):
            return np.exp(-k * share * self._coupling) + np.exp(self._log_constant - exponent)

    def _crossing(self, tolerance: float, r: float | None) -> float:
        """The real number of steps at which the bound comes down to `tolerance`."""

        def excess(log_steps: float) -> float:
            return min(float(self._value(math.exp(log_steps), r)), 2) - tolerance

        if excess(690) > 0:
            return math.inf
        return math.exp(optimize.brentq(excess, -690, 690, xtol=1e-14, maxiter=300))


def _least_level(rate: float, offset: float) -> float:
    if (rate := arguments.not_negative("rate", rate)) >= 1:
        raise ValueError(f"rate must be below 1, or nothing pulls the chain back; got {rate}.")
    return 2 * arguments.not_negative("offset", offset) / (1 - rate)


def _read_r(r: float | None) -> float | None:
    return None if r is None else arguments.fraction("r", r)
