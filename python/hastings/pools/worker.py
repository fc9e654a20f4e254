"""What runs on a worker. It imports nothing of the package, so a local process starts quickly."""

import gc
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

numpy_random: Any = np.random  # Its stubs leave out the functions for the global bit generator.

Reply = tuple[Any, str | None]
"""A value, or an exception and its traceback. In either case pickled, if it has to travel."""
Filter = tuple[Any, str, tuple[str, str], str, int]


@dataclass
class Evaluator:
    """A target's functions, and how NumPy is to treat floating-point errors in them."""

    functions: Sequence[Callable[[Any], Any]]
    errors: dict[str, Any]

    def attempt(self, which: int, x: Any) -> Reply:
        try:
            with np.errstate(**self.errors):
                return self.functions[which](x.copy()), None
        except (Exception, SystemExit) as error:  # Pools wait for ever for a worker that exits.
            return error, traceback.format_exc()


class _Generators:
    """The random generators of this process. They arrive, or are made on import, in one state on
    all the workers. That is right for a function that seeds one itself, or draws from a copy. Any
    other would repeat its noise, so a generator is seeded afresh once a call is seen to move it."""

    _SEARCHES = 2  # Before the first call, and after it for those that it made.
    # A look takes 0.1 ms. After the first calls, those that come quicker than this share one.
    _FIRST_CALLS, _SECONDS = 16, 0.01

    def __init__(self) -> None:
        self._searches, self._calls, self._due = 0, 0, 0.0
        self._states: dict[int, tuple[Any, bytes | None]] = {}  # None once seeded afresh.

    def search(self) -> None:
        if self._searches == self._SEARCHES:
            return
        self._searches += 1
        kinds = {random.Random, np.random.RandomState, np.random.SeedSequence}
        kinds.update(np.random.BitGenerator.__subclasses__())
        found = [one for one in gc.get_objects() if type(one) in kinds]
        for one in *found, numpy_random.get_bit_generator():
            self._states.setdefault(id(one), (one, self._state_of(one)))

    def renew_those_that_moved(self) -> bool:
        self._calls += 1
        if self._calls > self._FIRST_CALLS and time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + self._SECONDS
        states = list(self._states.values())
        moved = [one for one, state in states if state and state != self._state_of(one)]
        for one in moved:
            if isinstance(one, np.random.RandomState):  # Its bits come from another of these.
                one.set_state(one.get_state(legacy=False) | {"has_gauss": 0})
            elif isinstance(one, np.random.BitGenerator):
                one.state = type(one)().state
            else:
                one.__init__()
            self._states[id(one)] = one, None
        return bool(moved)

    @staticmethod
    def _state_of(one: Any) -> bytes:
        if isinstance(one, np.random.RandomState):
            return pickle.dumps(one.get_state(legacy=False)["gauss"])
        return pickle.dumps(one.getstate() if isinstance(one, random.Random) else one.state)


@dataclass
class RemoteEvaluator(Evaluator):
    """In another process than the user's, whose warning `filters` it brings along."""

    filters: list[Filter] = field(default_factory=list)
    _generators: _Generators = field(default_factory=_Generators)

    def attempt(self, which: int, x: Any) -> Reply:
        self._generators.search()
        with self._filtering():
            reply = super().attempt(which, x)
            if self._generators.renew_those_that_moved():
                reply = super().attempt(which, x)
        return reply

    @contextmanager
    def _filtering(self) -> Iterator[None]:
        """A function may turn a warning that is raised as an error into -inf."""
        with warnings.catch_warnings() if self.filters else nullcontext():
            for action, message, (module, name), source, line in self.filters:
                if category := getattr(sys.modules.get(module), name, None):
                    warnings.filterwarnings(action, message, category, source, line)
            if self.filters:  # A worker has threads that the user's process lacks.
                warnings.filterwarnings("ignore", "This process .* is multi-threaded")
            yield


def strict_filters() -> list[Filter]:
    """All the filters, the weakest first, if any makes errors of warnings. Categories go by name,
    so that a worker imports nothing for them."""

    def text(pattern: Any) -> str:
        return str(getattr(pattern, "pattern", pattern or ""))

    present: Any = warnings.filters
    filters = [
        (action, text(message), (kind.__module__, kind.__name__), text(module), line)
        for action, message, kind, module, line in reversed(present)
    ]
    return filters if any(action == "error" for action, *_ in filters) else []


def unpack(payload: bytes) -> Evaluator:
    """A target that cannot be loaded here fails when it is called, where that is reported."""
    try:
        return RemoteEvaluator(*pickle.loads(payload))
    except Exception as error:
        error.add_note("A worker could not load the target. It needs the same modules.")

        def fail(x: Any, error: Exception = error) -> None:
            raise error

        return Evaluator([fail, fail], {})


def pack(reply: Reply) -> Reply:
    try:
        return cloudpickle.dumps(reply[0]), reply[1]
    except Exception as error:
        return cloudpickle.dumps(error), (reply[1] or "") + traceback.format_exc()


def _serve(connection: Connection, lifeline: int) -> None:
    def die_with_parent() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    # A simulator that inherited the connection would keep this process's death from showing.
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)
    threading.Thread(target=die_with_parent, daemon=True).start()
    bits, state = connection.recv()
    evaluator = unpack(connection.recv_bytes())
    numpy_random.set_bit_generator(bits)
    random.setstate(state)
    while (task := connection.recv()) is not None:
        connection.send(pack(evaluator.attempt(*task)))


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
    except (EOFError, ConnectionError):
        sys.exit()
