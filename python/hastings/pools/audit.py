"""Holds the workers' log density to the one in the user's own process.

A worker imports modules afresh, so it misses data that a script has put into one. It orders sets
otherwise, and may have other files or settings. What shows at the starts is mended here, by
sending the modules as they are. `run.identity.pooled` compares the rest of the run.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.pools.base import Workers, log_density_of
from hastings.pools.worker import Evaluator

_FIRST_CALLS = 2  # These are for the starts.
# Of 2 m values of a noisy density, the m of one side lie together with a chance of at most
# (m + 1) / C(2 m, m), which is 3e-8.
_REPEATS = 16
_ROUNDING = 1e-3, 1e-6  # Absolute and relative. Another machine may round float32 otherwise.
_DEEPEST = 1e3  # So far below the best value, arithmetic may fail in other ways there.

CAUSES = (
    "Processes may lack data or settings that were put into a module after its import, read other "
    "files, or iterate over a set in another order. Threads may share a buffer or a random "
    "generator, such as that of np.random.seed. Pass the data as Target(..., args=...), sort sets "
    "and give each call its own state, or leave out pool."
)


class Audited:
    def __init__(self, evaluator: Evaluator, start_workers: Callable[[bool], Workers]) -> None:
        self._evaluator, self._start_workers, self.workers = (
            evaluator,
            start_workers,
            start_workers(False),
        )
        self._calls, self._best, self._by_value = 0, -np.inf, False

    def map(self, which: int, points: Floats) -> Iterator[Any]:
        """As `Workers.map`. The first function is the log density."""
        if which:
            return self.workers.map(which, points)
        self._calls += 1
        returned = list(self.workers.map(0, points))
        if self._calls > _FIRST_CALLS:
            return iter(returned)
        values = list(map(log_density_of, returned))
        self._best = max(self._best, *values)
        for row in {self._calls % len(values), int(np.argmin(values))}:
            if (difference := self._difference(points[row], returned[row])) is None:
                continue
            if self._by_value:
                raise difference
            self.workers, previous, self._by_value = self._start_workers(True), self.workers, True
            previous.close(abruptly=False)
            self._calls = 0
            try:
                return self.map(0, points)
            except TypeError as cannot_be_sent:
                raise difference from cannot_be_sent
        return iter(returned)

    def in_this_process(self, points: Floats) -> Floats:
        """The log density at each row, one after another. NaN where the function raises."""
        replies = (self._evaluator.attempt(0, x) for x in points)
        return np.array([np.nan if failure else log_density_of(v) for v, failure in replies])

    def _difference(self, x: Floats, returned: Any) -> RuntimeError | None:
        """None if the workers' values fall among our own, or only they can compute any."""
        ours: list[float] = []
        theirs = [log_density_of(returned)]
        while True:
            ours.extend(self.in_this_process(x[None]))
            if np.isnan([ours[-1], theirs[-1]]).any():
                return None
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
            f"{theirs[0]:.12g}, and this process gives {ours[0]:.12g}. {CAUSES}"
        )
        error.point = x  # type: ignore[attr-defined]
        return error
