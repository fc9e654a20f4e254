"""Schedules for the stairway. At step n the weights lean by 4 / a(n) from ½, with a(n) ≥ 8."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats

Schedule = Callable[[Any], Any]
_PIECE = 1 << 16


class Phases:
    """A schedule that is constant in phases. `phases()` yields each one's length and its a."""

    def __init__(self, phases: Callable[[], Iterator[tuple[float, float]]]) -> None:
        self._phases = phases()
        self._ends, self._values = [0.0], [math.nan]

    def __call__(self, n: Any) -> Any:
        steps = check.positive_array("n", n)
        check.require("n", steps, steps <= 1e12, "at most 1e12")
        last = steps.max()
        while self._ends[-1] < last:
            length, value = next(self._phases)
            self._ends.append(self._ends[-1] + length)
            self._values.append(value)
        return np.take(self._values, np.searchsorted(self._ends, steps))


def original_schedule() -> Schedule:
    """That of Łatuszyński, Roberts and Rosenthal (2013). It escapes with positive probability."""

    def phases() -> Iterator[tuple[float, float]]:
        length = 1000.0
        for k in itertools.count(1):
            yield length, 10 + math.log(k)
            length *= 1 + 1 / (10 + math.log(k + 1))

    return Phases(phases)


def escaping_schedule(length: int = 1000) -> Schedule:
    """Phase k has a = 8k and lasts `length` k³ steps. See `escape_bound`."""
    length = check.count("length", length)
    return Phases(lambda: ((length * k**3, 8 * k) for k in itertools.count(1)))


def returning_schedule(length: int = 10) -> Schedule:
    """Phase k ≥ 2 lasts `length` + 2k − 6 steps, with a just small enough for an upward drift at
    the k-th stair. It looks as if it should escape, but a grows like √n, and it never does."""
    length = check.count("length", length, least=3)

    def phases() -> Iterator[tuple[float, float]]:
        yield length, 8
        for k in itertools.count(2):
            yield length + 2 * k - 6, 8 * (2 * k * k - 2 * k + 1) / (2 * k - 0.9) - 0.001

    return Phases(phases)


def escape_bound(length: int = 1000) -> float:
    """A proved lower bound on the probability that `escaping_schedule(length)` goes to infinity.

    Phase k must end at height (length / 8)(1 + 4 + ... + k²). It can fail by climbing too
    slowly, which Hoeffding's inequality bounds, or by falling to where the drift is downward.
    """
    if (length := check.count("length", length)) < 64:
        return 0.0
    k = np.arange(2.0, 200)  # Later terms are below the smallest number.
    reached = length / 8 * (k - 1) * k * (2 * k - 1) / 6
    falls = np.exp(-(reached - 4 * k + 2) / k).sum()
    return max(0.0, float(1 - math.exp(-length / 128) / -math.expm1(-length / 128) - falls))


_NAMED: dict[str, Callable[[], Schedule]] = {
    "original": original_schedule,
    "escaping": escaping_schedule,
    "returning": returning_schedule,
}


def read_schedule(schedule: Any, steps: int) -> Callable[[Any], Floats]:
    """The lean 4 / a(n), for an array of steps n."""
    function = _as_function(schedule, steps)

    def lean(n: Any) -> Floats:
        try:
            given = function(n)
        except (TypeError, ValueError):  # It takes one step at a time.
            given = [function(step) for step in n.tolist()]
        a = check.real_array("schedule", given, [0, 1])
        if a.size not in (1, len(n)):
            raise ValueError(f"schedule gave {a.size} values for {len(n)} steps. Give one each.")
        a = np.broadcast_to(a, len(n))
        if not a.min() >= 8:
            raise ValueError(
                f"schedule must be at least 8, or a weight is negative, but it is {a.min()} at "
                f"step {n[a.argmin()]:.0f}."
            )
        return 4 / a

    return lean


def leans(schedule: Any, steps: int) -> Iterator[Floats]:
    """Those of steps 1 to `steps`, in pieces."""
    lean = read_schedule(schedule, steps)
    for first in range(1, max(steps, 1) + 1, _PIECE):
        yield lean(np.arange(first, min(first + _PIECE, max(steps, 1) + 1), 1.0))[:steps]


def _as_function(schedule: Any, steps: int) -> Schedule:
    if schedule is None:
        return lambda n: np.inf
    if isinstance(schedule, str):
        return _NAMED[check.choice("schedule", schedule, _NAMED)]()
    if callable(schedule):
        return schedule  # type: ignore[no-any-return]
    values = check.real_array("schedule", schedule, [0, 1])
    if values.ndim and len(values) < steps:
        raise ValueError(f"schedule has {len(values)} values, for {steps} steps. Give one each.")
    return lambda n: values[n.astype(np.intp) - 1] if values.ndim else values
