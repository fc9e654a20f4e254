"""Follows a function outwards from some of the draws, and finds where it suddenly leaves its range.

A smooth function leaves it too, but at a pace that changes gradually, which its draws foretell.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout

# Rays start at the first and at the least likely draw of each block.
_BLOCKS, _THOROUGH_BLOCKS = 12, 128
_MOST_NUMBERS = 1 << 20  # That a thorough search may take, however few the draws.
_LASTING_STEPS = 4
_CENTRAL_DRAWS = 64
_LEAST_INTEGER_PACE = 0.5

# In units of a ray's first distance from the centre. Very short steps come first, because a
# function grows fast at once where a ray leaves a thin, curved ridge.
_DISTANCES = 100 * np.linspace(0, 1, 25)[:, None] ** 6

# A rise is sudden if its logarithm is at least the first, plus the second times that of the growth
# just before and after it.
_LEAST_RISE, _STEEPER = np.log(4), 3
_ROUNDING = 1e-12  # Of a value.
_TINY = np.finfo(float).tiny
_SAME = 1e-3  # Of the spread of the values.


class Rays(NamedTuple):
    points: Floats
    """(ray, step, column). They stay within the bounds, and integers stay whole."""
    starts: Indices
    """The draws at step 0, counted over all chains."""

    @classmethod
    def of(
        cls,
        draws: Floats,
        log_density: Floats,
        layout: Layout,
        columns: Indices,
        width: int | None = None,
    ) -> Self:
        """The search is thorough if it is given the `width` of the function's values."""
        affordable = _MOST_NUMBERS // (width + len(columns)) if width else 0
        points = max(affordable, log_density.size)  # Memory stays like that of the draws.
        count = np.clip(
            points // (2 * _DISTANCES.size), 1, _THOROUGH_BLOCKS if affordable else _BLOCKS
        )
        rows, length = draws.reshape(log_density.size, -1), max(1, log_density.size // count)
        blocks = log_density.ravel()[: count * length].reshape(-1, length)
        firsts = length * np.arange(len(blocks))
        starts = np.concatenate([firsts, firsts + blocks.argmin(axis=1)])
        origins = rows[starts, None]
        outwards = origins - rows[:: max(1, len(rows) // _CENTRAL_DRAWS)].mean(axis=0)
        low, high = layout.low[columns], layout.high[columns]
        if (whole := layout.integer[columns]).any():
            # An integer is often on its bound, or never left the centre. So half of the rays take
            # all of them up, or all down, and a constant one by a single step.
            constant = whole & (rows == rows[0]).all(axis=0)
            low = np.where(constant, np.maximum(low, rows[0] - 1), low)
            high = np.where(constant, np.minimum(high, rows[0] + 1), high)
            signs = np.resize([1, -1], (len(firsts), 1, 1))
            paces = abs(outwards[: len(firsts)]) + _LEAST_INTEGER_PACE
            np.copyto(outwards[: len(firsts)], signs * paces, where=whole)
        moves, room = _DISTANCES * outwards, np.where(outwards > 0, high, low) - origins
        if np.isfinite(room).any():
            moves /= 1 + _DISTANCES * np.nan_to_num(abs(outwards / room))
        if whole.any():
            np.rint(moves, out=moves, where=whole)
        moves += origins
        return cls(moves, starts)

    def sizes(self, g: Callable[[Floats], Any], values: Floats) -> Floats:
        """How far each of g's `values` gets from the least of them by a sudden rise, or 0."""
        seen, shape = values.reshape(values.shape[0] * values.shape[1], -1), values.shape[2:]
        try:
            along = np.asarray(g(self.points), float).reshape(*self.points.shape[:2], seen.shape[1])
        except Exception:  # It was never written for these points, and its true values stand.
            return np.zeros(shape)
        lowest, highest = seen.min(axis=0), seen.max(axis=0)
        spread = highest - lowest + _ROUNDING * abs(highest) + _TINY
        gaps = np.fmax(abs(along - lowest), spread)
        if not (sudden := _rises(gaps)[0]).any():
            return np.zeros(shape)
        # Passing a pole makes a peak. That must not count, unless it rises from level ground.
        lasting = gaps.copy()
        for _ in range(_LASTING_STEPS):
            lasting[:, :-1] = np.minimum(lasting[:, :-1], lasting[:, 1:])
        lasting[:, -_LASTING_STEPS:] = lasting[:, -_LASTING_STEPS - 1, None]
        np.copyto(lasting[:, 2:], gaps[:, 2:], where=along[:, 1:-1] == along[:, :-2])
        lasts, heights = _rises(lasting)
        # A function that is random, or that compares the draws with each other, shows nothing here.
        repeats = (abs(along[:, 0] - seen[self.starts]) <= _SAME * spread).all(axis=0)
        return np.asarray(heights.max(axis=0, where=sudden & lasts & repeats, initial=0)).reshape(
            shape
        )


def _rises(gaps: Floats) -> tuple[Any, Floats]:
    """Whether the largest gap so far on any ray rises suddenly over each pair of steps, and what it
    is a step later."""
    reach = np.maximum.accumulate(gaps.max(axis=0))
    logs = np.log(reach)
    growth = logs[1:] - logs[:-1]
    excess = growth[2:-2] + growth[3:-1] - _STEEPER * (growth[1:-3] + growth[4:])
    return excess > _LEAST_RISE, reach[5:]
