"""Lists, dicts and tuples from outside a traced function, which it may read but not change."""

from collections import OrderedDict
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.graph import Symbol
from hastings.graph.dispatch import lift

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

# What Python itself writes. From 3.14 on, annotations are a function too.
_OF_A_NAMED_TUPLE = frozenset(
    [
        *("__new__", "__repr__", "__getnewargs__", "__replace__", "_replace", "_asdict", "_make"),
        *("__annotate__", "__annotate_func__"),
    ]
)


class _ReadOnly:
    sandbox: "Sandbox"

    def _refuse(self, *_: Any, **__: Any) -> Any:
        self.sandbox.tracer.refuse(f"it changes a {real_type(self).__name__} outside itself")

    __setitem__ = __delitem__ = __iadd__ = __imul__ = __ior__ = _refuse
    append = extend = insert = remove = sort = reverse = _refuse
    pop = popitem = clear = update = setdefault = _refuse


class _List(_ReadOnly, list[Any]):
    def __getitem__(self, key: Any) -> Any:
        if type(key) is not Symbol or key.shape:
            return super().__getitem__(key)
        tracer = self.sandbox.tracer
        if not all(isinstance(item, int | float | np.int64) for item in self):
            tracer.refuse("it indexes a list of objects by a variable")
        item = lift(tracer, lift(tracer, list(self))[key])
        return item if all(isinstance(number, np.generic) for number in self) else item.item()


class _Dict(_ReadOnly, dict[Any, Any]):
    pass


def real_type(value: Any) -> type:
    kinds: dict[type, type] = {_List: list, _Dict: dict}
    return kinds.get(type(value), type(value))


def is_record(kind: type) -> bool:
    """Whether it is a named tuple with no methods of the user's, which would run unguarded."""
    return (
        kind.__bases__ == (tuple,)
        and hasattr(kind, "_fields")
        and not any(
            isinstance(member, FunctionType | property | classmethod | staticmethod)
            and name not in _OF_A_NAMED_TUPLE
            for name, member in vars(kind).items()
        )
    )


def stand_in(sandbox: "Sandbox", value: Any) -> Any:
    """None if `value` is no container."""
    kind = type(value)
    if kind is tuple or is_record(kind):
        return tuple.__new__(kind, map(sandbox, value))
    if isinstance(value, type) and is_record(value):
        return value
    if kind is frozenset or kind is set:
        return frozenset(map(sandbox, value))
    if kind not in (list, dict, OrderedDict):
        return None
    copy: Any = _List() if kind is list else _Dict()
    copy.sandbox = sandbox
    sandbox.remember(value, copy)  # It may contain itself.
    if kind is list:
        list.extend(copy, map(sandbox, value))
    else:
        dict.update(copy, {sandbox(key): sandbox(item) for key, item in value.items()})
    return copy
