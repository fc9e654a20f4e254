"""Compares the extra values of a function with those that it gave at an earlier run's draws."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.results.result import Result
from hastings.run.identity.probes import (
    Evaluate,
    Flags,
    Tolerance,
    interleaved,
    outermost,
    some_rows,
    spaced,
)
from hastings.targets.prepared import Prepared

_FEWEST_DRAWS, _MOST_DRAWS, _EVALUATIONS_FOR_A_DRAW = 8, 128, 200
# Noise that alters a share s of the values shows within this number, over s, of calls.
_REPEATS, _MOST_REPEATS = 24, 512
_OF_THE_SPREAD, _RELATIVE = 1e-4, 1e-6  # For rounding.

Path = tuple[Any, ...]
Parts = dict[Path, Floats]
"""The extras of one call: rows of numbers, by the keys that lead to them and by their shape."""


def extras_differ(prepared: Prepared, evaluate: Evaluate, result: Result, integer: Flags) -> bool:
    """Only what depends on the point alone counts. A time, a random draw or the number of a process
    may well be another. So may a constant, which looks the same as that number."""
    run, group = result._resumption, max(result.plan.chains, 4)
    if not run.state_log_density.size:
        return False
    if result.extras is None:
        points = run.snapshot.positions[:1]
        return prepared.extras(points[None], evaluate(points)[None]) is not None
    wanted = min(_FEWEST_DRAWS + result.evaluations // _EVALUATIONS_FOR_A_DRAW, _MOST_DRAWS)
    rows = some_rows(run)
    points, values = run.states[rows], run.state_log_density[rows]
    chosen = interleaved([outermost(points, values, wanted), spaced(len(points), wanted)])[:wanted]
    tolerance = Tolerance.at(values)
    points, labels = points[chosen], dict[str, int]()
    saved = [
        _parts(result.extras[chain, draw], lambda text: labels.setdefault(text, len(labels) + 2))
        for chain, draw in np.transpose(rows)[chosen]
    ]

    def present(rows: Any) -> Iterator[tuple[int, Parts]]:
        """A noisy function may miss, and then has none. New text is as likely a name as a label."""
        for start in range(0, len(rows), group):
            values = evaluate(points[batch := rows[start : start + group]])
            extras = prepared.extras(points[batch][None], values[None])
            for k in np.flatnonzero(tolerance.hits(values)):
                value = None if extras is None else extras[0, k]
                yield batch[k], _parts(value, lambda text: labels.get(text, np.nan))

    now = dict(present(range(len(points))))
    if not _has_changed(saved, now, present, not integer.all()):
        return False
    # A cache makes a flag or a count steady at every point that it has met, and only there.
    rng = np.random.default_rng(0)
    steps = rng.random((len(points), 1)) ** 2 * (rng.permutation(points) - points)
    points = np.concatenate([points, points + steps * ~integer])
    now |= present(range(len(saved), len(points)))
    return _has_changed(saved, now, present, not integer.all())


@np.errstate(all="ignore")
def _has_changed(
    saved: list[Parts],
    now: dict[int, Parts],
    present: Callable[[Any], Iterator[tuple[int, Parts]]],
    has_new_points: bool,
) -> bool:
    """Rows beyond the `saved` are of new points. They only show what does not repeat itself."""
    old = [row for row in now if row < len(saved)]
    suspects: dict[Path, tuple[Flags, Floats]] = {}
    changed = {row for row in old if now[row].keys() != saved[row].keys()}
    is_reshaped = bool(changed)
    for path in {path for parts in now.values() for path in parts}:
        if rows := [row for row in old if path in now[row] and path in saved[row]]:
            before, after = (np.array([one[row][path] for row in rows]) for one in (saved, now))
            slack = _OF_THE_SPREAD * _spread(before)
            differ = ~_agree(before, after, slack)
            # An event that has become rare or certain no longer varies at these draws.
            is_event = np.isin(after, (0, 1)).all(axis=0) & (_spread(before) > 0)
            differ &= (is_event & has_new_points) | (_spread(after) > 0)
            if differ.any():
                suspects[path] = np.asarray(differ.any(axis=0)), slack / 4
                changed.update(np.compress(differ.any(axis=1), rows))
    if not changed:
        return False
    # In another order, so that each call follows another and goes to another worker.
    rng, rows = np.random.default_rng(0), sorted(changed)
    repeats = max(min(_REPEATS * len(old) // len(rows), _MOST_REPEATS), 2 * len(rows))
    for row, again in present(np.r_[rng.permutation(np.resize(rows, repeats)), list(now)]):
        is_reshaped &= again.keys() == now[row].keys()
        for path, (steady, slack) in suspects.items():
            if path in now[row]:
                steady &= path in again and _agree(now[row][path], again[path], slack)
        if not (is_reshaped or any(steady.any() for steady, _ in suspects.values())):
            return False
    return True


def _agree(first: Floats, second: Floats, slack: Floats) -> Flags:
    return np.asarray(np.isclose(first, second, _RELATIVE, slack, equal_nan=True))


def _spread(rows: Floats) -> Floats:
    """Of each column's finite values."""
    finite = np.where(np.isfinite(rows), rows, np.nan)
    return np.asarray(np.nan_to_num(np.fmax.reduce(finite) - np.fmin.reduce(finite)))


def _parts(value: Any, code: Callable[[str], float], path: Path = ()) -> Parts:
    """Lists, tuples and arrays are alike, as in a result. Other objects are passed."""
    if isinstance(value, str):
        return {(*path, str): np.array([code(value)], float)}
    if isinstance(value, Mapping):
        items = list(value.items())
    elif isinstance(value, list | tuple | np.ndarray | np.generic | int | float | complex):
        with suppress(Exception):  # Ragged, or objects that refuse.
            if (array := np.asarray(value)).dtype.kind in "biufc":
                return {(*path, array.shape): array.ravel().astype(complex).view(float)}
        items = list(enumerate(value)) if np.iterable(value) else []
    else:
        items = []
    return {k: v for key, item in items for k, v in _parts(item, code, (*path, key)).items()}
