"""Holds the workers' log density to the one in the user's own process.

A worker imports modules afresh, so it misses data that a script has put into one. In a pool of the
user's it may also have other files or settings.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.pools.base import Workers, log_density_of
from hastings.pools.worker import Evaluator

# The first two calls are for the starts. Audits then thin out, as each costs a step's time.
_FIRST_CALLS, _SPACING = 2, 8
# Of 2 m values of a noisy density, the m of one side lie together with a chance of at most
# (m + 1) / C(2 m, m), which is 3e-8.
_REPEATS = 16
_ROUNDING = 1e-3, 1e-6  # Absolute and relative. Another machine may round float32 otherwise.
_DEEPEST = 1e3  # So far below the best value, arithmetic may fail in other ways there.


class Audited:
    def __init__(self, evaluator: Evaluator, start_workers: Callable[[bool], Workers]) -> None:
        self._evaluator, self._start_workers, self.workers = (
            evaluator,
            start_workers,
            start_workers(False),
        )
        self._calls, self._next_audit, self._best = 0, _FIRST_CALLS, -np.inf
        self._has_seen_a_rejection = self._by_value = False

    def map(self, which: int, points: Floats) -> Iterator[Any]:
        """As `Workers.map`. The first function is the log density."""
        if which:
            return self.workers.map(which, points)
        self._calls += 1
        returned = list(self.workers.map(0, points))
        for row in self._due(returned):
            if not self.workers.may_differ(points[row]):
                continue
            if (difference := self._difference(points[row], returned[row])) is None:
                continue
            if self._calls > _FIRST_CALLS or self._by_value:
                raise difference
            self.workers, previous, self._by_value = self._start_workers(True), self.workers, True
            previous.close(abruptly=False)
            self._calls, self._has_seen_a_rejection = 0, False
            try:
                return self.map(0, points)
            except TypeError as cannot_be_sent:
                raise difference from cannot_be_sent
        return iter(returned)

    def _due(self, returned: list[Any]) -> set[int]:
        """The rows to audit: one now and then, and the first that shows an edge."""
        is_due = self._calls <= _FIRST_CALLS or self._calls >= self._next_audit
        if self._has_seen_a_rejection and not is_due:
            return set()
        values, rows = list(map(log_density_of, returned)), set()
        self._best = max(self._best, *values)
        if is_due:
            rows.add(self._calls % len(values))
            self._next_audit = _SPACING * self._calls
        if not self._has_seen_a_rejection and -np.inf in values:
            rows.add(values.index(-np.inf))
            self._has_seen_a_rejection = True
        return rows

    def _difference(self, x: Floats, returned: Any) -> RuntimeError | None:
        """None if the workers' values fall among our own, or only they can compute any."""
        ours: list[float] = []
        theirs = [log_density_of(returned)]
        while True:
            value, failure = self._evaluator.attempt(0, x)
            if failure is not None or np.isnan(theirs[-1]):
                return None
            ours.append(log_density_of(value))
            floor = max(self._best, *ours) - _DEEPEST
            low, high = max(min(ours), floor), max(*ours, floor)
            slack = _ROUNDING[0] + _ROUNDING[1] * abs(high) if high > -np.inf else 0.0
            if any(not (max(v, floor) < low - slack or v > high + slack) for v in theirs):
                return None
            if len(ours) == _REPEATS:
                break
            theirs += map(log_density_of, self.workers.map(0, x[None]))
        error = RuntimeError(
            f"The workers of pool have another log density. At {check.show(x)} they give "
            f"{theirs[0]:.12g}, and this process gives {ours[0]:.12g}. They may lack data or "
            "settings that were put into a module after its import, or read other files. Pass the "
            "data as Target(..., args=...), or leave out pool."
        )
        error.point = x  # type: ignore[attr-defined]
        return error
