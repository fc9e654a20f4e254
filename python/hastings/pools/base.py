"""What every kind of pool does: it holds a target's functions, and applies them to points."""

import abc
import pickle
import signal
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.pools import pickling
from hastings.pools.worker import Evaluator, Reply, strict_filters


class Workers(abc.ABC):
    count: int | None
    """If it is known."""

    def __init__(self, evaluator: Evaluator, by_value: bool) -> None:
        """With `by_value`, the user's own modules are sent as they are now, not imported afresh."""
        self._evaluator, self._by_value = evaluator, by_value

    def map(self, which: int, points: Floats) -> Iterator[Any]:
        """What function number `which` returns at each row. Its exception is raised in its turn."""
        for x, (value, failure) in zip(points, self._replies(which, points), strict=False):
            if failure is None:
                yield value
                continue
            value.point = x
            if value.__traceback__ is None:
                value.add_note(f"On a worker:\n{failure}")
            raise value

    @abc.abstractmethod
    def close(self, abruptly: bool = False) -> None: ...

    @abc.abstractmethod
    def _replies(self, which: int, points: Floats) -> list[Reply]:
        """Unpickled, and in order. It may end at a failure."""

    @cached_property
    def _payload(self) -> bytes:
        contents = self._evaluator.functions, self._evaluator.errors, strict_filters()
        try:
            return pickling.dumps(contents, self._by_value)
        except Exception as error:
            raise TypeError(
                f"The target cannot be sent to the workers of pool: {error}. Open files and "
                "connections inside the function, or pass a pool of threads."
            ) from error


def received(reply: Reply) -> Reply:
    pickled, failure = reply
    try:
        return pickle.loads(pickled), failure
    except Exception:
        if failure is None:
            raise
        return RuntimeError(failure.splitlines()[-1]), failure  # It has an unusual constructor.


def log_density_of(returned: Any) -> float:
    """The log density, without any extras. NaN if it is no number, which the run will report."""
    value = returned[0] if isinstance(returned, tuple | list) and returned else returned
    try:
        return max(-np.inf, value if isinstance(value, float) else float(np.asarray(value).item()))
    except (TypeError, ValueError):
        return np.nan


def death(exit_code: int) -> RuntimeError:
    """The code is negative for a signal."""
    if exit_code >= 0:
        how = f"(exit status {exit_code}). Anything that it printed is on the standard error"
    elif exit_code == -signal.SIGKILL:
        how = "(killed). It may have run out of memory"
    else:
        how = f"({signal.strsignal(-exit_code)}). It may have crashed in compiled code"
    return RuntimeError(
        f"A worker died {how}. The draws so far are in this error's .result, which extend() "
        "resumes."
    )
