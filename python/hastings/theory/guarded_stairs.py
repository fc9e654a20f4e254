"""The stairway's preferences, given to the real `RandomScan` as a rule that keeps adapting."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.kernels.scans import RandomScan
from hastings.selection import History
from hastings.targets import Builtin
from hastings.theory import short_runs

_MOST_STEPS = 10**7


class _Stairs(Builtin):
    def __init__(self) -> None:
        super().__init__(Layout.of(2, 1, integer=True))

    def _native(self) -> core.Target:
        return core.stairway()

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        return np.ones((chains, 2))


class _Conditional(Kernel):
    def _build(self, context: Context) -> core.Kernel:
        return core.stairway_gibbs(*context.moves(self._indices(context.layout)))


def heights(
    steps: int, chains: int, lean: Callable[[Any], Floats], rng: np.random.Generator
) -> NDArray[np.int64]:
    """The chains of one run share their weights, so each chain here is a run of its own."""
    if steps > _MOST_STEPS:
        raise ValueError(f"steps must be at most {_MOST_STEPS:,} when guarded; got {steps:,}.")

    def prefer_climbing(history: History) -> Floats:
        i, j = history.draws[0, -1]
        tilt = lean(np.array([min(history.steps + 1.0, steps)]))[0] * (1 if i == j else -1)
        return np.array([0.5 + tilt, 0.5 - tilt])

    lean(np.ones(1))
    target, found = _Stairs(), np.zeros(chains, np.int64)
    scan = RandomScan([_Conditional(0), _Conditional(1)], prefer_climbing, keep_adapting=True)
    for chain in range(chains if steps else 0):
        result = short_runs.run(scan, target, np.ones((1, 2)), draws=steps, thin=1, rng=rng)
        found[chain] = result["x"][0, -1].sum() - 2
    return found
