"""Chooses the points at which two targets are compared, and says when their values agree."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings.results.resumption import Resumption

Evaluate = Callable[[Floats], Floats]
"""The log density at each row. NaN means that it is not known."""
Flags = NDArray[np.bool_]

_MOST_NUMBERS = 1 << 20  # Of the draws that are searched for the outermost.
_MOST_STORED = 1 << 15
_DISTANCES = np.array([0.0, 0.5, 1.5, 4.0, 12.0])  # Along a ray, in standard deviations.
_HALVINGS = 5

_SAME_ARITHMETIC = 1e-10
# Other machines and releases round otherwise, and more so far from the draws. None of these
# differences changes an answer.
_ABSOLUTE, _RELATIVE, _PER_DEPTH = 1e-4, 1e-7, 1e-3
_RELATIVE_IN_FLOAT32, _MOST_FOR_A_PART_IN_FLOAT32 = 1e-5, 0.2
_FLOOR = 1e6
_DEEPEST = 500.0  # Below this, one release may underflow where another does not.


@dataclass(frozen=True)
class Tolerance:
    level: float
    """The log density of a typical draw."""
    slack: float = 0.0
    """For rounding in float32, or by batch."""
    deepest: float = _DEEPEST

    @classmethod
    def at(cls, typical: Floats) -> "Tolerance":
        """`typical` has the log densities of some draws."""
        typical = typical[np.isfinite(typical)]
        return cls(float(np.median(typical)) if typical.size else -np.inf)

    @classmethod
    def in_any_precision(cls, typical: Floats) -> "Tolerance":
        """If the values are not plainly in float32, a part of them may still be."""
        level = cls.at(typical).level
        slack = _RELATIVE_IN_FLOAT32 * abs(level)
        return cls(
            level, slack if are_float32(typical) else min(slack, _MOST_FOR_A_PART_IN_FLOAT32)
        )

    def hits(self, values: Floats) -> Flags:
        """As in the core, a number such as -1e100 is taken to mean -inf."""
        return values > self.level - _FLOOR

    def matters(self, values: Floats) -> Flags:
        return values > self.level - self.deepest

    @np.errstate(invalid="ignore")
    def differ(self, before: Floats, now: Floats) -> Flags:
        higher = np.maximum(before, now)
        depth = np.maximum(self.level - higher, 0)
        slack = _ABSOLUTE + self.slack + _RELATIVE * abs(higher) + _PER_DEPTH * depth
        return np.asarray((abs(now - before) > slack) & self.matters(higher))


@np.errstate(all="ignore")
def are_float32(values: Floats) -> bool:
    return bool((np.float32(values) == values).all() and (values % 1).any())


@np.errstate(invalid="ignore")
def differ_beyond_rounding(before: Floats, now: Floats) -> Flags:
    """For values at draws, when the arithmetic is as it was."""
    return np.asarray(abs(now - before) > _SAME_ARITHMETIC * (abs(before) + 10))


def describe(x: Any, before: float, now: float) -> str:
    return f"its log density at {check.show(x)} was {before:.12g} and is now {now:.12g}"


def spaced(count: int, wanted: int) -> Indices:
    """At most that many rows, from the last to the first."""
    return np.linspace(count - 1, 0, min(count, wanted)).astype(np.intp)


def interleaved(lists: Iterable[Any]) -> Indices:
    """The first of each, then the second, and so on, without repeats."""
    rows = (row for turn in zip_longest(*lists) for row in turn if row is not None)
    return np.fromiter(dict.fromkeys(rows), np.intp)


def some_states(run: Resumption, wanted: int) -> Floats:
    """Of the draws, if they are stored whole, and else the chains' last."""
    positions, (chains, draws, width) = run.snapshot.positions, run.states.shape
    wanted = min(wanted, 1 + _MOST_NUMBERS // positions.shape[1])
    if width < positions.shape[1] or not draws:
        return positions[:wanted]
    rows = spaced(chains * draws, wanted)
    return np.asarray(run.states[np.divmod(rows, draws)])


def some_rows(run: Resumption) -> tuple[Indices, Indices]:
    """The chains and the numbers of the draws: all of them, unless they are many."""
    chains, draws, width = run.states.shape
    return np.divmod(spaced(chains * draws, max(_MOST_NUMBERS // width, 4)), draws)


def some_draws(run: Resumption) -> tuple[Floats, Floats]:
    """With their log densities, if they are stored whole."""
    (_, draws, width), dim = run.states.shape, run.snapshot.positions.shape[1]
    if width < dim or not draws:
        return np.empty((0, dim)), np.empty(0)
    rows = some_rows(run)
    return run.states[rows], run.state_log_density[rows]


def outermost_draws(run: Resumption, wanted: int) -> tuple[Floats, Floats]:
    """With their log densities. An edge that has moved inwards cuts these off first."""
    points, values = some_draws(run)
    chosen = outermost(points, values, wanted) if len(values) else slice(0)
    return points[chosen], values[chosen]


def outermost(points: Floats, values: Floats, wanted: int) -> Indices:
    """Rows far out along the coordinates, or along other directions, and at every level."""
    with np.errstate(all="ignore"):
        scores = np.nan_to_num((points - points.mean(axis=0)) / points.std(axis=0))
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(points.shape[1], min(wanted // 4, 64)))
    levels = np.unique(values, return_index=True)[1]  # Also tells a discrete target's states apart.
    lists = (
        interleaved([scores.argmax(axis=0), scores.argmin(axis=0)]),
        (scores @ directions).argmax(axis=0),
        rng.permutation(levels[spaced(len(levels), wanted)]),
    )
    return interleaved(lists)[:wanted]


@np.errstate(all="ignore")
def around(
    states: Floats, integer: Flags, movable: Flags, evaluate: Evaluate, rays: int
) -> tuple[Floats, Floats]:
    """Points on rays that lead out from some states, and close on either side of any edge that a
    ray meets, with their log densities. Half of the rays follow single coordinates."""
    count, dim = states.shape
    if dim > _MOST_STORED:  # Even two rays would outweigh the chains' state.
        return states[:1], evaluate(states[:1])
    half = max(min(rays, _MOST_STORED // (len(_DISTANCES) * dim)) // 2, 1)
    offsets = (states - states.mean(axis=0)) * movable
    spread = np.sqrt((offsets**2).mean(axis=0))
    # Draws that pile up against an edge reach least far on its side.
    reach = np.concatenate([offsets.max(axis=0), -offsets.min(axis=0)]) / np.tile(spread, 2)
    sides, axes = np.divmod(np.argsort(reach)[:half], dim)
    signs = 1 - 2 * sides
    along = np.zeros((len(axes), dim))
    along[np.arange(len(axes)), axes] = signs * np.maximum(spread, integer)[axes]
    outward = spaced(count, half)
    origins = states[np.concatenate([outward, (offsets[:, axes] * signs).argmax(axis=0)])]
    directions = np.concatenate([offsets[outward], along])

    def probe(ray: Indices, distance: Floats) -> tuple[Floats, Floats]:
        points = origins[ray] + distance[:, None] * directions[ray]
        points[:, integer] = np.round(points[:, integer])
        return points, evaluate(points)

    ray, step = np.divmod(np.arange(len(origins) * len(_DISTANCES)), len(_DISTANCES))
    found = [probe(ray, _DISTANCES[step])]
    values = found[0][1]
    edges = np.flatnonzero((values[:-1] > -np.inf) & (values[1:] == -np.inf) & (step[1:] > 0))
    if edges.size:
        ray, inner, outer = ray[edges], _DISTANCES[step[edges]], _DISTANCES[step[edges] + 1]
        for _ in range(_HALVINGS):
            middle = 0.51 * inner + 0.49 * outer  # Never exactly on an edge, at a round number.
            found.append(probe(ray, middle))
            outside = found[-1][1] == -np.inf
            inner, outer = np.where(outside, inner, middle), np.where(outside, middle, outer)
    between = 0.5 * (states[outward] + states[np.roll(outward, 1)])  # For a hole.
    between = np.where(integer, np.round(between), np.where(movable, between, states[outward]))
    found.append((between, evaluate(between)))
    points, values = map(np.concatenate, zip(*found, strict=True))
    known = values < np.inf
    return points[known], values[known]
