"""Tells whether it was a pool's initializer, or the user's process, that changed a module."""

import hashlib
import importlib
import pickle
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from hastings.pools import pickling
from hastings.pools.base import Workers
from hastings.pools.processes import Processes
from hastings.pools.worker import Evaluator

StartWorkers = Callable[[Evaluator, bool], Workers]


def only_the_workers_changed(functions: Sequence[Any], start_workers: StartWorkers) -> bool:
    """Whether the functions' modules hold other globals on the workers, and all of those are here
    as an import leaves them."""
    read = partial(_globals_of, pickling.users_modules(functions))

    def on(start: StartWorkers) -> dict[tuple[str, str], bytes]:
        with closing(start(Evaluator([read], {}), False)) as workers:
            return dict(*workers.map(0, np.zeros((1, 1))))

    try:
        ours, theirs, fresh = read(), on(start_workers), on(partial(Processes, count=1))
    except Exception:  # Then nothing is known, and the caller reports the disagreement.
        return False
    names = {name for name, _ in ours.items() ^ theirs.items()}
    return bool(names) and all(ours.get(name) == fresh.get(name) for name in names)


def _globals_of(modules: list[str], _: Any = None) -> dict[tuple[str, str], bytes]:
    return {
        (module, name): _digest(value)
        for module in modules
        for name, value in list(vars(importlib.import_module(module)).items())
        if not name.startswith("__")
    }


def _digest(value: Any) -> bytes:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except Exception:  # A lock or a connection.
        return type(value).__name__.encode()


def with_the_workers_globals(function: Any) -> Evaluator | None:
    """A script's functions travel with its globals. This calls the workers' own instead."""
    try:
        pickled = pickle.dumps(function)
    except Exception:  # A lambda or a closure, of which they have none.
        return None
    return Evaluator([partial(_call, pickled)], {"all": "ignore"})


def _call(pickled: bytes, x: Any) -> Any:
    try:
        return pickle.loads(pickled)(x)
    except Exception:
        return np.nan
