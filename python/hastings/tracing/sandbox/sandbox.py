"""Stand-ins for everything that a traced function can reach.

The function is re-created over them, so no module changes. A stand-in reads through to the real
thing and refuses whatever could have an effect, before it happens. What is not known to be
harmless is refused.
"""

import builtins
import enum
import functools
import sys
import types
from typing import Any

import numpy as np

from hastings.graph import Symbol
from hastings.graph.dispatch import Operand
from hastings.tracing import python_rules
from hastings.tracing.sandbox import containers
from hastings.tracing.sandbox.functions import Function
from hastings.tracing.sandbox.library import Foreign, Library, package_of
from hastings.tracing.sandbox.objects import Instance
from hastings.tracing.sandbox.tables import Table
from hastings.tracing.tracer import Namespace, Tracer

_IMMUTABLE = frozenset([type(None), bool, int, float, complex, str, bytes, range, slice]) | {
    type(...),
    type(NotImplemented),
}
# These act only through the methods of their arguments, which are stand-ins.
_HARMLESS_BUILTINS = [
    "abs",
    "bool",
    "dict",
    "divmod",
    "enumerate",
    "filter",
    "frozenset",
    "getattr",
    "iter",
    "len",
    "list",
    "map",
    "next",
    "pow",
    "range",
    "repr",
    "reversed",
    "round",
    "set",
    "setattr",
    "slice",
    "sorted",
    "str",
    "tuple",
    "zip",
]
_HARMLESS = {id(getattr(builtins, name)) for name in _HARMLESS_BUILTINS} | {
    id(functools.reduce),
    id(functools.partial),
}
_HARMLESS_MODULES = ("_operator", "operator", "itertools")
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "numba", "hastings"}
_OF_ARRAYS = frozenset(
    ["astropy", "pint", "unyt", "xarray", "polars", "pyarrow", "jaxlib", "torch"]
)


class Sandbox:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self._stand_ins: dict[int, tuple[Any, Any]] = {}  # The original keeps its id in use.
        self._namespaces: dict[int, Namespace] = {}

    def __call__(self, value: Any) -> Any:
        """The stand-in for a value from outside the function."""
        if type(value) in _IMMUTABLE or isinstance(value, np.number | np.bool_ | np.str_ | Operand):
            return value
        if id(value) not in self._stand_ins:
            self.remember(value, self._stand_in(value))
        return self._stand_ins[id(value)][1]

    def remember(self, value: Any, stand_in: Any) -> None:
        self._stand_ins[id(value)] = value, stand_in

    def check_containers(self) -> None:
        """Catches a change that went round a stand-in's methods, as `list.append(log, x)` does."""
        for value, stand_in in self._stand_ins.values():
            if type(value) in (list, dict) and len(value) != len(stand_in):
                self.tracer.refuse(f"it changes a {type(value).__name__} outside itself")

    def close(self) -> None:
        """Breaks the cycles that would hold the user's data until the next collection."""
        for namespace in self._namespaces.values():
            namespace.clear()
        self._stand_ins.clear()

    def _stand_in(self, value: Any) -> Any:
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return Symbol.holding(self.tracer, np.asarray(value), frozen=True)
        if (container := containers.stand_in(self, value)) is not None:
            return container
        if kind is functools.partial:
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if id(value) in _HARMLESS or _is_plain(value):
            return value
        if value is super:
            return functools.partial(python_rules.parent, self)
        package = package_of(value)
        if kind is types.MethodType and package not in _LIBRARIES:
            return types.MethodType(self(value.__func__), self(value.__self__))
        if kind is types.FunctionType and package not in _LIBRARIES:
            return Function(self, value)
        if package == "pandas" and not callable(value):
            return Table(self, value)
        if package in _OF_ARRAYS and hasattr(kind, "__array__"):
            return Foreign(self, value)
        record = kind is types.SimpleNamespace or package == "argparse"
        if kind is types.ModuleType or (package in _LIBRARIES and not record):
            return Library(self, value)
        return Instance(self, value)

    def namespace(self, real: dict[str, Any]) -> Namespace:
        def fetch(name: str) -> Any:
            return self(real[name] if name in real else vars(builtins)[name])

        def load(name: str, _: Any, __: Any, names: Any, level: int) -> Any:
            return self(builtins.__import__(name, real, None, names, level))

        if id(real) not in self._namespaces:
            self._namespaces[id(real)] = Namespace(fetch, __builtins__={"__import__": load})
        return self._namespaces[id(real)]


def _is_plain(value: Any) -> bool:
    """Whether it can go in as it is."""
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    if isinstance(value, enum.Enum):
        members = vars(type(value)).items()
        return type(value.value) in _IMMUTABLE and not any(
            isinstance(member, types.FunctionType | property) and not name.startswith("_")
            for name, member in members
        )
    if isinstance(value, type | types.BuiltinFunctionType):
        return value.__module__ in _HARMLESS_MODULES
    return isinstance(value, np.dtype)
