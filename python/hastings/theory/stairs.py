"""The stairway: an adaptive Gibbs sampler whose weights converge, and which does not.

The states are (i, j) with j ≥ 1 and i = j or j + 1, with weights 1 / j². The height is i + j − 2.
At step n the coordinate that can climb is chosen with probability ½ + 4 / a(n).
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core
from hastings.theory import arguments, guarded_stairs, plots
from hastings.theory.schedules import leans, read_schedule

Heights = NDArray[np.int64]
_MOST_CHAINS = 10**6
_WORK_BETWEEN_SIGNALS = 10**7


def stairway(
    steps: int,
    chains: int = 1000,
    schedule: Any = "original",
    rng: Any = None,
    *,
    guarded: bool = False,
) -> Heights:
    """The final heights of independent chains that start at (1, 1).

    Parameters
    ----------
    schedule
        "original", "escaping" or "returning"; None, which fixes the weights at ½; or your own
        a(n) ≥ 8 for n = 1, 2, ..., as a function, an array or a number.
    guarded
        Instead give the same preferences to `RandomScan` as a rule that never stops adapting.
        They are then heard only between epochs, floored and smoothed, and no chain escapes.
        Each chain is a run of `sample`, and takes tens of milliseconds.
    """
    steps = check.count("steps", steps, least=0, most=10**12)
    chains, generator = check.count("chains", chains, most=_MOST_CHAINS), check.generator(rng)
    if check.flag("guarded", guarded):
        return guarded_stairs.heights(steps, chains, read_schedule(schedule, steps), generator)
    native = core.StairwayChains(chains, int(generator.integers(2**63)))
    stride = max(_WORK_BETWEEN_SIGNALS // chains, 100)
    for piece in leans(schedule, steps):
        for first in range(0, len(piece), stride):
            native.advance(piece[first : first + stride])
    return np.asarray(native.heights(chains), np.int64)


def stairway_transitions(height: ArrayLike, a: float = np.inf) -> tuple[Any, Any]:
    """The probabilities of going up and down from a height, or from each of several."""
    up, down = _if_chosen(arguments.step_counts("height", height))
    lean = read_schedule(check.real_array("a", a, [0]), 1)(np.ones(1))[0]
    return arguments.scalar_or_array((0.5 + lean) * up), arguments.scalar_or_array(
        (0.5 - lean) * down
    )


def _if_chosen(heights: Any) -> tuple[Floats, Floats]:
    """The same, given that the coordinate that can make the move is the one updated."""
    i = (heights + 3) // 2
    lower, level = i**2 / (i**2 + (i - 1) ** 2), heights % 2 == 0
    return np.where(level, 0.5, 1 - lower), np.where(level, lower * (heights > 0), 0.5)


def _target(size: int) -> Floats:
    return np.asarray(3 / (np.pi * (np.arange(size) // 2 + 1)) ** 2)


@dataclass(frozen=True)
class StairwayLaw:
    steps: int
    probabilities: Floats = field(repr=False)
    """Of the heights 0, 1, 2, ... The lower tail is cut at 1e-60, and the upper at 1e-30."""

    @property
    def mean(self) -> float:
        return float(self.probabilities @ np.arange(len(self.probabilities)))

    @property
    def sd(self) -> float:
        deviations = np.arange(len(self.probabilities)) - self.mean
        return float(np.sqrt(self.probabilities @ deviations**2))

    @property
    def total_variation(self) -> float:
        """The distance to the target."""
        return float(np.maximum(self.probabilities - _target(len(self.probabilities)), 0).sum())

    def quantile(self, q: ArrayLike) -> Any:
        levels = check.finite_array("q", q)
        check.require("q", levels, (levels >= 0) & (levels <= 1), "from 0 to 1")
        return arguments.scalar_or_array(
            np.searchsorted(np.cumsum(self.probabilities)[:-1], levels)
        )

    def plot(self, heights: ArrayLike | None = None, ax: Any = None) -> Any:
        """The chance of being at or above each height, beside the target's and that of simulated
        `heights`."""
        ax = plots.axes(ax, "height + 1", "probability of this height or more")
        tail = np.cumsum(self.probabilities[::-1])[::-1]
        tail = tail[tail > 1e-6]
        grid, target = np.arange(1, len(tail) + 1), _target(len(tail))
        ax.loglog(grid, 1 - np.cumsum(target) + target, "--", color="0.5", label="target")
        ax.loglog(grid, tail, label=f"exact, after {self.steps:,} steps")
        if heights is not None:
            values, counts = np.unique(
                arguments.step_counts("heights", heights), return_counts=True
            )
            shares = np.cumsum(counts[::-1])[::-1] / counts.sum()
            ax.loglog(values + 1, shares, ".", label="simulated")
        ax.legend()
        return ax


def stairway_law(steps: int, schedule: Any = "original") -> StairwayLaw:
    """The exact law of the height after `steps` steps, for any schedule that `stairway` takes."""
    steps = check.count("steps", steps, least=0, most=10**7)
    native = core.StairwayLaw(*_if_chosen(np.arange(steps + 3.0)))
    for piece in leans(schedule, steps):
        for first in range(0, len(piece), 4096):
            native.advance(piece[first : first + 4096])
    return StairwayLaw(steps, native.probabilities())


@dataclass(frozen=True)
class StairwayCoupling:
    """Paths (chain, step) of the height, and of a walk that is simple enough to analyse."""

    heights: Heights = field(repr=False)
    walk: Heights = field(repr=False)
    floor: int
    """Until a height falls below this, each of its increments is at least the walk's."""

    def plot(self, ax: Any = None) -> Any:
        ax = plots.axes(ax, "steps", "height")
        ax.plot(self.heights[:5].T, color="C0")[0].set_label("stairway")
        ax.plot(self.walk[:5].T, color="C1")[0].set_label("walk beneath it")
        ax.axhline(self.floor, linestyle="--", color="0.5", label="floor")
        ax.legend()
        return ax


def stairway_coupling(
    steps: int,
    chains: int = 5,
    schedule: Any = "original",
    rng: Any = None,
    *,
    stair: int = 3,
    start: int | None = None,
) -> StairwayCoupling:
    """The monotone coupling behind `escape_bound`. One uniform a step drives the height and a
    walk whose odds are the worst that the height meets while i ≥ `stair`.

    Both begin at the height `start`, by default 10 above the floor of 2 `stair` − 3.
    """
    steps = check.count("steps", steps, most=10**6)
    chains = check.count("chains", chains, most=10**7 // steps)
    floor, generator = 2 * check.count("stair", stair, least=2) - 3, check.generator(rng)
    start = floor + 10 if start is None else check.count("start", start, least=floor)
    lowest = max(start - steps, 0)
    up, down = _if_chosen(np.arange(lowest, start + steps, 1.0))
    worst_up, worst_down = _if_chosen(floor)[0], _if_chosen(floor + 1)[1]
    lean = np.concatenate(list(leans(schedule, steps)))
    u = generator.random((steps, chains))

    def increment(n: Any, rise: Any, fall: Any) -> Any:
        return 1 * (u[n] >= 1 - (0.5 + lean[n, None]) * rise) - (
            u[n] < (0.5 - lean[n, None]) * fall
        )

    heights, walk = np.full((2, steps + 1, chains), start)
    walk[1:] += np.cumsum(increment(slice(None), worst_up, worst_down), axis=0)
    for n in range(steps):
        heights[n + 1] = heights[n] + increment(
            n, up[heights[n] - lowest], down[heights[n] - lowest]
        )
    return StairwayCoupling(heights.T, walk.T, floor)
