"""Compares a function with the values that an earlier run got from it.

A function that agrees at every point of that run would have given the same draws. Of N such
points, a few times the square root of N are tried, so the share of the cost falls as a run grows,
and some on every side of every coordinate. No clock cuts that short: less would prove nothing.
A difference then has to be told from noise, which may be as rare as a solver's time-out.

The tests for a noisy function rest on one fact: unless it has changed, the old value at a point
and the new ones are exchangeable.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.results.result import Result
from hastings.run.identity import noise
from hastings.run.identity.probes import (
    Evaluate,
    Flags,
    Tolerance,
    are_float32,
    describe,
    differ_beyond_rounding,
    interleaved,
    outermost_draws,
    some_draws,
)
from hastings.run.identity.strata import Strata

_POINTS_PER_ROOT, _PAIRS_PER_ROOT = 2, 5
_MISSES_AT_A_SIDE = 3
_FEWEST_STATES, _EVALUATIONS_FOR_A_STATE = 1024, 10  # Of integers, if the run met that many.

# The tests of one side of one coordinate, which call the function again and again at a few points.
_CHANCE_AT_A_SIDE = 1e-8
_FEWEST_AT_A_SIDE, _MOST_AT_A_SIDE = 4, 32
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 128
_FAR_ROUNDING = 0.01  # Of the depth, at the outermost points.

# Noise that alters a share s of the values shows within this number, over s, of calls.
_REPEATS = 24
_REPEATS_AT_AN_EDGE = 64
_FEWEST_REOPENED = 8  # Fewer say too little of their share.
_SPARE_REPEATS = 512  # Worth spending before any run is refused on little evidence.
_BELOW_THE_DRAWS = 20
_GROSS = 25  # In standard deviations of the noise.
_MARGIN_FOR_BATCHES, _MOST_FOR_BATCHES = 10, 0.2  # Over the largest effect seen; and in all.


class _Pairs(NamedTuple):
    points: Floats
    before: Floats
    now: Floats

    def where(self, rows: Flags | slice) -> Self:
        return type(self)(*(array[rows] for array in self))

    def first(self) -> str:
        return describe(*(array[0] for array in self))


def _distinct(points: Floats) -> Indices:
    """A row for each point, in the order of their first appearance."""
    return np.fromiter({x.tobytes(): row for row, x in enumerate(points)}.values(), np.intp)


class Comparison:
    """Each of its tests gives the difference that it has found, if any."""

    def __init__(self, evaluate: Evaluate, result: Result, integer: Flags, budget: int) -> None:
        """The calls are in proportion to a run of `budget` evaluations."""
        self._evaluate, self._run, self._integer = evaluate, result._resumption, integer
        sample = self._run.identity and self._run.identity.sample
        self._strata = Strata(sample) if sample else None
        self._evaluations, self._group = result.evaluations, max(result.plan.chains, 4)
        self._budget, self._root = budget, math.isqrt(budget)
        self._tolerance = Tolerance.in_any_precision(self._run.reference_points[1])
        self._is_noisy = False

    def overlook_the_far_tails(self) -> None:
        """Values far below all the draws' change no answer."""
        level, lowest = self._tolerance.level, self._run.state_log_density
        if lowest.size:
            deepest = min(level - lowest.min() + _BELOW_THE_DRAWS, self._tolerance.deepest)
            self._tolerance = replace(self._tolerance, deepest=deepest)

    def allow_for_batches(self) -> bool:
        """Whether a vectorized function's value depends on the other rows of the call, as through
        the order of a sum or a shared step size. If so, that much counts as rounding."""
        points, before = self._reference_points()
        points = points[self._tolerance.matters(before)][: 2 * self._group]
        together = self._evaluate(points)
        if not np.array_equal(together, self._evaluate(points)):
            return False
        alone = np.concatenate([self._evaluate(x[None]) for x in points])
        effect = abs(alone - together)[self._hits(np.minimum(alone, together))].max(initial=0)
        slack = min(_MARGIN_FOR_BATCHES * effect, _MOST_FOR_BATCHES)
        self._tolerance = replace(self._tolerance, slack=max(self._tolerance.slack, slack))
        return bool(effect)

    def find_change(self, exactly: bool, fewest_points: int = 0) -> str | None:
        """`exactly` if the arithmetic is as it was."""
        exactly = exactly and not are_float32(self._run.reference_points[1])
        pairs = _Pairs(np.empty(0), np.empty(0), np.empty(0))
        for pairs in self._growing(*self._reference_points(fewest_points)):
            if change := self._other_values(pairs, fewest=_FEWEST_AT_A_SIDE):
                return change
        changed = self._tolerance.differ(pairs.before, pairs.now)
        crossed = pairs.where(changed & ~self._hits(np.minimum(pairs.before, pairs.now)))
        if change := self._other_values(pairs, fewest=1) or self._moved_edge(crossed):
            return change
        if self._is_noisy and self._strata:
            return self._change_in_law(self._strata) or self._changed_tail(self._strata)
        if self._is_noisy:
            return self._gross_change()
        own = pairs.where(slice(len(self._run.reference_points[1]) if exactly else 0))
        slight = own.where(differ_beyond_rounding(own.before, own.now) & ~changed[: len(own.now)])
        return slight.first() if len(slight.now) and not self._varies(slight, _REPEATS) else None

    def _reference_points(self, fewest: int = 0) -> tuple[Floats, Floats]:
        """In an order in which any first few are of every kind."""
        wanted = max(_POINTS_PER_ROOT * self._root, fewest)
        parts = [outermost_draws(self._run, wanted)]
        if strata := self._strata:
            kinds = (rows[:wanted] for rows in strata.of_each_kind())
            parts += [(strata.points[rows], strata.log_density[rows]) for rows in kinds]
        points, values = map(np.concatenate, zip(*parts, strict=True))
        ends = np.cumsum([len(part[1]) for part in parts])
        rows = interleaved(np.split(np.arange(len(values)), ends[:-1]))
        rows = rows[_distinct(points[rows])[:wanted]]
        parts = [self._run.reference_points, (points[rows], values[rows])]
        if strata:
            sides = [rows[:_MISSES_AT_A_SIDE] for rows in strata.misses_beyond_the_hits()]
            rows = interleaved(sides + [rows[:1] for rows in strata.outermost_hits])
            parts.append((strata.points[rows], strata.log_density[rows]))
        if self._integer.any():
            parts.append(self._states_of_integers())
        points, values = map(np.concatenate, zip(*parts, strict=True))
        rows = _distinct(points)
        return points[rows], values[rows]

    def _states_of_integers(self) -> tuple[Floats, Floats]:
        """One state's value says nothing of the next one's, as in a table, so each is tried."""
        parts = [some_draws(self._run)]
        if self._strata:
            parts.append((self._strata.points, self._strata.log_density))
        points, values = map(np.concatenate, zip(*parts, strict=True))
        rows = np.random.default_rng(0).permutation(_distinct(points[:, self._integer]))
        rows = rows[: _FEWEST_STATES + self._budget // _EVALUATIONS_FOR_A_STATE]
        return points[rows], values[rows]

    def _growing(self, points: Floats, before: Floats) -> Iterator[_Pairs]:
        """The pairs so far, after each step's worth of calls."""
        now = np.empty(len(points))
        for start in range(0, len(points), self._group):
            end = start + self._group
            now[start:end] = self._evaluate(points[start:end])
            yield _Pairs(points[:end], before[:end], now[:end])

    def _paired(self, strata: Strata, rows: Indices) -> _Pairs:
        points, before = strata.points[rows], strata.log_density[rows]
        return [_Pairs(points, before, before), *self._growing(points, before)][-1]

    def _varies(self, pairs: _Pairs, repeats: int) -> bool:
        """Whether that many more calls give other values, by enough to explain the old ones."""
        slack = 0.01 * np.minimum(abs(pairs.before - pairs.now), 1)
        for start in range(0, repeats, self._group):
            rows = np.arange(start, start + self._group) % len(slack)
            again = self._evaluate(pairs.points[rows])
            if not np.isclose(again, pairs.now[rows], rtol=0, atol=slack[rows].min()).all():
                return True
        return False

    def _hits(self, values: Floats) -> Flags:
        return self._tolerance.hits(values)

    def _other_values(self, pairs: _Pairs, fewest: int) -> str | None:
        """At points that were hits and still are."""
        if self._is_noisy:
            return None
        changed = self._tolerance.differ(pairs.before, pairs.now)
        moved = pairs.where(changed & self._hits(np.minimum(pairs.before, pairs.now)))
        if (count := len(moved.now)) < fewest:
            return None
        repeats = _REPEATS * len(pairs.now) // count if count >= _FEWEST_AT_A_SIDE else math.inf
        self._is_noisy = self._varies(moved, int(min(repeats, _SPARE_REPEATS)))
        return None if self._is_noisy else moved.first()

    def _moved_edge(self, crossed: _Pairs) -> str | None:
        """At points that were misses and are hits, or the reverse."""
        if not len(crossed.now):
            return None
        strata, closed = self._strata, crossed.where(crossed.now < crossed.before)
        if strata and (change := self._opened_side(strata, crossed)):
            return change
        if strata and (change := self._closed_region(strata, closed)):
            return change
        repeats = self._calls_for_a_hit() if len(closed.now) else 0
        self._is_noisy = self._is_noisy or self._varies(crossed, max(repeats, _REPEATS_AT_AN_EDGE))
        if self._is_noisy:
            return None
        if len(closed.now) or not strata:
            return (closed if len(closed.now) else crossed).first()
        # A miss by accident is not at a point far higher than all the others.
        summits = crossed.where(crossed.now > strata.log_density.max() + 1)
        return summits.first() if len(summits.now) else self._opened_region(strata)

    def _calls_for_a_hit(self) -> int:
        """A simulator may hit seldom, and more so than a short run suggests."""
        if not self._strata:
            return _SPARE_REPEATS
        hits = self._hits(self._strata.log_density[self._strata.uniform])
        rarity = (len(hits) + 1) / (hits.sum() + 1)
        return int(min(_REPEATS * rarity**2, self._evaluations + 2 * _SPARE_REPEATS))

    def _opened_side(self, strata: Strata, crossed: _Pairs) -> str | None:
        """If m more calls give a hits, the chance that the first missed is 1 - a / (m + 1)."""
        suspects = {x.tobytes() for x in crossed.points}
        for rows in strata.misses_beyond_the_hits():
            if suspects.isdisjoint(x.tobytes() for x in strata.points[rows]):
                continue
            pairs = self._paired(strata, rows[:_MOST_AT_A_SIDE])
            opened = self._tolerance.differ(pairs.before, pairs.now)
            if opened.sum() < _FEWEST_AT_A_SIDE:
                continue
            points, hits = pairs.points, opened.astype(float)
            for calls in range(2, _MOST_ROUNDS):
                hits += self._tolerance.matters(self._evaluate(points))
                if np.prod(1 - hits / (calls + 1)) < _CHANCE_AT_A_SIDE:
                    return pairs.where(opened).first()
                if calls >= _FEWEST_ROUNDS:
                    if np.prod(1 - hits / calls) > _CHANCE_AT_A_SIDE:  # More would be in vain.
                        break
                    points, hits = points[hits > 0], hits[hits > 0]
        return None

    def _closed_region(self, strata: Strata, closed: _Pairs) -> str | None:
        """If the function never missed in between its hits, it does not do so by chance."""
        if len(closed.now) < _FEWEST_AT_A_SIDE or strata.among_the_hits(strata.misses).any():
            return None
        points = closed.points[: 2 * _FEWEST_AT_A_SIDE]
        rounds = math.ceil(_CHANCE_AT_A_SIDE ** (-1 / len(points)))
        hits = any(self._hits(self._evaluate(points)).any() for _ in range(rounds))
        return None if hits else closed.first()

    def _opened_region(self, strata: Strata) -> str | None:
        """Misses are gone. Rare accidents befall points among the hits, so there it takes too many
        to have been such. Beyond the hits, one is enough."""
        pairs = self._paired(strata, strata.misses)
        opened = self._tolerance.differ(pairs.before, pairs.now)
        if not (rows := strata.misses[opened]).size:
            return None
        repeats = int(_REPEATS * self._evaluations / strata.count_like(rows))
        if strata.among_the_hits(rows).mean() < 0.5:
            repeats = min(repeats, _SPARE_REPEATS)
        elif len(rows) < _FEWEST_REOPENED or repeats > self._evaluations + _SPARE_REPEATS:
            return None
        self._is_noisy = self._varies(pairs.where(opened), repeats)
        return None if self._is_noisy else pairs.where(opened).first()

    def _change_in_law(self, strata: Strata) -> str | None:
        pairs = self._paired(strata, strata.uniform[: _PAIRS_PER_ROOT * self._root])
        if not noise.has_changed(*pairs):
            return None
        return f"at {len(pairs.now)} of the run's points, its noisy log density has other values"

    def _changed_tail(self, strata: Strata) -> str | None:
        """The chance that the first of m + 1 hits at a point is the lowest is 1 / (m + 1)."""
        for rows in strata.outermost_hits:
            if len(rows) < _FEWEST_AT_A_SIDE:
                continue
            points, before = strata.points[rows], strata.log_density[rows]
            slack = _FAR_ROUNDING * (1 + abs(self._tolerance.level - before))
            hits, rises, falls = np.zeros((3, len(rows)))
            for _ in range(_MOST_ROUNDS):
                now = self._evaluate(points)
                hits += (hit := self._hits(now))
                rises += now > before + slack
                falls += hit & (now < before - slack)
                if not (
                    hits.any() and (np.array_equal(rises, hits) or np.array_equal(falls, hits))
                ):
                    break
                if np.prod(1 / (hits + 1)) < _CHANCE_AT_A_SIDE:
                    return _Pairs(points, before, now).where(hit).first()
        return None

    def _gross_change(self) -> str | None:
        """For a file that has only the values at draws, which luck has raised."""
        for x, before in zip(*self._run.reference_points, strict=True):
            values = self._evaluate(np.tile(x, (_REPEATS, 1)))
            if self._hits(values).all() and 0 < _GROSS * values.std() < abs(values.mean() - before):
                return describe(x, before, values[0])
        return None
