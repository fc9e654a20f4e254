"""Holds the workers' log density to the one in the user's own process.

A worker imports modules afresh, so it misses data that a script has put into one, and a pool's
initializer may give it data that the script lacks. It orders sets otherwise, and may have other
files or settings. The starts are compared here, and the rest of the run in `run.identity.pooled`.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.errors import warn
from hastings.pools import state
from hastings.pools.base import Workers, log_density_of
from hastings.pools.processes import Processes
from hastings.pools.worker import Evaluator

_FIRST_CALLS = 2  # These are for the starts.
# Of 2 m values of a noisy density, the m of one side lie together with a chance of at most
# (m + 1) / C(2 m, m), which is 3e-8.
_REPEATS = 16
_ROUNDING = 1e-3, 1e-6  # Absolute and relative. Another machine may round float32 otherwise.
_DEEPEST = 1e3  # So far below the best value, arithmetic may fail in other ways there.

CAUSES = (
    "Either this process has changed a module's data or settings and the workers have not, or the "
    "workers have, as in an initializer, and this process has not. Make the same changes on both "
    "sides, or pass the data as Target(..., args=...). Processes may also read other files, or "
    "iterate over a set in another order. Threads may share a buffer or a random generator, such "
    "as that of np.random.seed. So sort sets and give each call its own state, or leave out pool."
)


class Audited:
    def __init__(self, evaluator: Evaluator, start: state.StartWorkers, initializer: Any) -> None:
        self._evaluator, self._start_workers, self._initializer = evaluator, start, initializer
        self.workers = start(evaluator, False)
        # Only our own workers are known to have no state that the user's modules could override.
        self._may_resend = isinstance(self.workers, Processes)
        self._calls, self._best, self._follows = 0, -np.inf, False

    def follows_the_workers(self) -> bool:
        """For when they disagree with this process. Without an initializer, they may just have
        imported a module before it was edited."""
        functions, start = self._evaluator.functions, self._start_workers
        if (
            self._initializer
            and not self._follows
            and state.only_the_workers_changed(functions, start)
        ):
            self._follows = True
            warn(
                "The workers of pool hold data that this process lacks, so the draws are of their "
                "log density, unchecked. To have it checked, call the pool's initializer here too."
            )
        return self._follows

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
            difference = self._difference(self.workers, points[row], values[row])
            if difference is None:
                self._require_the_scripts_globals(points[row])
            if difference is None or self.follows_the_workers():
                continue
            if not self._may_resend:
                raise difference
            self.workers.close()
            self.workers = self._start_workers(self._evaluator, True)
            self._may_resend, self._calls = False, 0
            try:
                return self.map(0, points)
            except TypeError as cannot_be_sent:
                raise difference from cannot_be_sent
        return iter(returned)

    def _require_the_scripts_globals(self, x: Floats) -> None:
        """Those that go with its functions hide any that its initializer has set."""
        if getattr(self._initializer, "__module__", None) != "__main__":
            return
        if own := state.with_the_workers_globals(self._evaluator.functions[0]):
            with closing(self._start_workers(own, False)) as workers:
                if error := self._difference(workers, x, log_density_of(*workers.map(0, x[None]))):
                    raise error

    def in_this_process(self, points: Floats) -> Floats:
        """The log density at each row, one after another. NaN where the function raises."""
        replies = (self._evaluator.attempt(0, x) for x in points)
        return np.array([np.nan if failure else log_density_of(v) for v, failure in replies])

    def _difference(self, workers: Workers, x: Floats, value: float) -> RuntimeError | None:
        """None if the workers' values fall among our own, or only they can compute any."""
        ours: list[float] = []
        theirs = [value]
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
            theirs += map(log_density_of, workers.map(0, x[None]))
        error = RuntimeError(
            f"The workers of pool have another log density. At {check.show(x)} they give "
            f"{theirs[0]:.12g}, and this process gives {ours[0]:.12g}. {CAUSES}"
        )
        error.point = x  # type: ignore[attr-defined]
        return error
