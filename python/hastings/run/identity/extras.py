"""Compares the extra values of a function with those that it gave at an earlier run's draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings.results.result import Result
from hastings.run.identity.probes import Evaluate, spaced
from hastings.targets.prepared import Prepared

_DRAWS_COMPARED = 6


def extras_differ(prepared: Prepared, evaluate: Evaluate, result: Result) -> bool:
    """Only real numbers count that vary with the point and with nothing else. A time, a random draw
    or the number of a process may well be another."""
    run = result._resumption
    if result.extras is None:
        return False
    distinct = np.unique(run.state_log_density, return_index=True)[1]
    if len(distinct) < _DRAWS_COMPARED:
        return False
    rows = np.divmod(distinct[spaced(len(distinct), _DRAWS_COMPARED)], len(run.steps))
    points = run.states[rows]

    def present_extras() -> list[list[float]]:
        extras = prepared.extras(points[None], evaluate(points)[None])
        return [] if extras is None else list(map(_numbers, extras[0]))

    def fits(values: list[list[float]]) -> bool:
        return list(map(len, values)) == [len(saved[0])] * _DRAWS_COMPARED

    saved = list(map(_numbers, result.extras[rows]))
    if not (fits(saved) and fits(now := present_extras())):
        return False
    before = np.array(saved)
    with np.errstate(all="ignore"):
        varying = np.diff(np.sort(before, axis=0), axis=0).all(axis=0) & (before % 1).any(axis=0)
        rounding = 1e-4 * np.ptp(before, axis=0) + 1e-6 * abs(before)
        changed = varying & (abs(now - before) > rounding).any(axis=0)
    if not (changed.any() and fits(again := present_extras())):
        return False
    return bool((changed & np.equal(now, again).all(axis=0)).any())


def _numbers(value: Any) -> list[float]:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iuf":
        return list(value.astype(float).ravel().tolist())
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        return [number for item in value for number in _numbers(item)]
    return [value] if isinstance(value, float) else []
