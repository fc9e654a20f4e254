"""What every kind of pool does: it holds a target's functions, and applies them to points."""

import abc
import io
import pickle
import random
import sys
import types
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from hastings._arguments import Floats
from hastings.pools.worker import Job, Reply


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Copies of one generator would give every worker the same noise, so each seeds its own.
        if isinstance(value, np.random.BitGenerator) or type(value) in (
            np.random.RandomState,
            random.Random,
        ):
            return type(value), ()
        if isinstance(value, types.FunctionType | type):
            module = sys.modules.get(value.__module__)
            if module and not _importable(module.__name__.partition(".")[0]):
                cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


def _importable(name: str) -> bool:
    """Not if it was run from a path, as by runpy or a plugin loader."""
    return name == "__main__" or any(finder.find_spec(name, None) for finder in sys.meta_path)


class Workers(abc.ABC):
    count: int | None
    """If it is known."""

    def __init__(self, job: Job) -> None:
        self._job = job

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
    def close(self, abruptly: bool) -> None: ...

    @abc.abstractmethod
    def _replies(self, which: int, points: Floats) -> list[Reply]:
        """Unpickled, and in order. It may end at a failure."""

    @cached_property
    def _payload(self) -> bytes:
        stream = io.BytesIO()
        try:
            _Pickler(stream).dump((self._job.functions, self._job.errors))
        except Exception as error:
            raise TypeError(
                f"The target cannot be sent to the workers of pool: {error}. Open files and "
                "connections inside the function, or pass a pool of threads."
            ) from error
        return stream.getvalue()


def received(reply: Reply) -> Reply:
    pickled, failure = reply
    try:
        return pickle.loads(pickled), failure
    except Exception:
        if failure is None:
            raise
        return RuntimeError(failure.splitlines()[-1]), failure  # It has an unusual constructor.


def death(how: str) -> RuntimeError:
    return RuntimeError(
        f"A worker died ({how}). It may have run out of memory, or crashed in compiled code. The "
        "draws so far are in this error's .result, which extend() resumes."
    )
