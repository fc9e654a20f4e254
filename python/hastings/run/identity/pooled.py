"""Holds what a pool gives during a run to the function in the user's own process."""

from contextlib import suppress

import numpy as np

from hastings._common.checks import Floats
from hastings.pools.audit import CAUSES, Audited
from hastings.results.result import Result
from hastings.run.identity.black_boxes import Comparison
from hastings.run.job import Job

_FIRST_STEPS, _SPACING = 64, 8
# A race between threads may spoil only a few values in a hundred.
_POINTS_AT_THE_END, _STEPS_FOR_A_POINT = 256, 4


class _OnlyOnWorkers(Exception):
    """The function raises here, as when only the workers have its data."""


class PoolAudit:
    """Compares as if the run were to go on without its pool. The calls are made one after another,
    so their number goes by the run's steps and not by its evaluations."""

    fault: str | None = None

    def __init__(self, job: Job, workers: Audited, chains: int) -> None:
        self._workers, self._integer, self._chains = workers, job.request.layout.integer, chains
        self._due = _FIRST_STEPS * chains
        self.has_come_due(job.earlier.evaluations if job.earlier else 0)

    def has_come_due(self, evaluations: int) -> bool:
        """Ever more rarely, so that a long run on the wrong density ends early."""
        last = self._due
        while self._due <= evaluations:
            self._due *= _SPACING
        return self._due > last

    def require_agreement(self, result: Result) -> None:
        steps = result.evaluations // self._chains
        fewest = min(_POINTS_AT_THE_END, steps // _STEPS_FOR_A_POINT) * result._resumption.finished
        with suppress(_OnlyOnWorkers):
            comparison = Comparison(self._evaluate, result, self._integer, steps)
            comparison.overlook_the_far_tails()  # A solver may fail there now and then.
            change = comparison.find_change(exactly=False, fewest_points=fewest)
            if change and not self._workers.follows_the_workers():
                self.fault = (
                    "The workers of pool have another log density, so the draws are not of your "
                    f"target. When this process calls it again, {change}. {CAUSES}"
                )
                raise RuntimeError(self.fault)

    def _evaluate(self, points: Floats) -> Floats:
        if np.isnan(values := self._workers.in_this_process(points)).all():
            raise _OnlyOnWorkers
        return values
