"""Pickles a target so that it is the same function in another process."""

import io
import operator
import random
import sys
import sysconfig
import threading
import types
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from hastings.pools.worker import numpy_random

_global_generator = operator.attrgetter("random.__self__")
_registry = threading.Lock()  # That of cloudpickle is one for all threads.


def dumps(value: Any, by_value: bool) -> bytes:
    """With `by_value`, the user's own modules go along, with their present globals."""
    stream = io.BytesIO()
    _Pickler(stream, by_value).dump(value)
    return stream.getvalue()


def users_modules(value: Any) -> list[str]:
    """Those that it reaches, apart from the script."""
    pickler = _Pickler(io.BytesIO(), by_value=True)
    with suppress(Exception):  # A module is met before any global that cannot be pickled.
        pickler.dump(value)
    return [module.__name__ for module in pickler.registered if module.__name__ != "__main__"]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, by_value: bool) -> None:
        super().__init__(stream)
        self._by_value = by_value
        self.registered: list[types.ModuleType] = []

    def dump(self, value: Any) -> None:
        with _registry:
            try:
                super().dump(value)
            finally:
                for module in self.registered:
                    cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        # A global generator stays the global one, so that `np.random.seed` still reaches all who
        # hold it, such as SciPy's laws.
        if value is numpy_random.get_bit_generator():
            return operator.methodcaller("get_bit_generator"), (np.random,)
        for module in np.random, random:
            if value is _global_generator(module):
                return _global_generator, (module,)
        if isinstance(value, types.FunctionType | type):
            self._consider(sys.modules.get(value.__module__))
        elif isinstance(value, types.ModuleType) and self._by_value:
            self._consider(sys.modules.get(value.__name__))
        return super().reducer_override(value)

    def _consider(self, module: types.ModuleType | None) -> None:
        if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
            return
        if not _importable(module) or (self._by_value and _is_the_users(module)):
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


def _importable(module: types.ModuleType) -> bool:
    """Not if it was run from a path, as by runpy or a plugin loader."""
    name = module.__name__.partition(".")[0]
    return name == "__main__" or any(finder.find_spec(name, None) for finder in sys.meta_path)


def _is_the_users(module: types.ModuleType) -> bool:
    """Whether it is Python source outside the standard library and the installed packages."""
    file = Path(getattr(module, "__file__", None) or "")
    return (
        file.suffix == ".py"
        and module.__name__.partition(".")[0] != "hastings"
        and not {"site-packages", "dist-packages"} & set(file.parts)
        and not file.is_relative_to(sysconfig.get_path("stdlib"))
    )
