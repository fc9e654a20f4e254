"""Kernels as plain data: the names of their classes and the arguments that they were given."""

import copy
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_classes: dict[str, type] = {}


class Recorded:
    """Remembers how it was constructed."""

    _call: tuple[list[Any], dict[str, Any]]

    def __init_subclass__(cls) -> None:
        construct = cls.__init__

        @functools.wraps(construct)
        def record(self: Recorded, *args: Any, **kwargs: Any) -> None:
            call = list(map(_kept, args)), {name: _kept(value) for name, value in kwargs.items()}
            construct(self, *call[0], **call[1])
            self._call = call

        if "__init__" in vars(cls):
            cls.__init__ = record  # type: ignore[assignment, method-assign]
        if cls.__module__.startswith("hastings."):
            _classes[cls.__name__] = cls


def _kept(value: Any) -> Any:
    if isinstance(value, Iterator):
        return list(value)
    return copy.copy(value) if isinstance(value, list | np.ndarray) else value


def describe(value: Any) -> Any:
    """Code, and any object that may hold some, is described by its name alone."""
    name = type(value).__name__
    if isinstance(value, Recorded) and _classes.get(name) is type(value):
        args, kwargs = value._call
        named = dict(zip(_parameters(name), args, strict=False)) | kwargs
        return {"class": name, "arguments": _each(named)}
    if isinstance(value, Mapping):
        return {"variables": _each(value)}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biuf":
        return array.tolist() if array.size <= 1000 else array
    if np.iterable(value):
        return [describe(item) for item in value]
    return {"code": getattr(value, "__name__", name)}


@functools.cache
def _parameters(name: str) -> list[str]:
    return list(inspect.signature(_classes[name]).parameters)


def _each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: describe(value) for name, value in values.items()}


def rebuild(recipe: Any) -> Any:
    match recipe:
        case {"class": name, "arguments": arguments}:
            return _classes[name](**{key: rebuild(value) for key, value in arguments.items()})
        case {"variables": kernels}:
            return {name: rebuild(kernel) for name, kernel in kernels.items()}
        case {"code": name}:
            raise ValueError(
                f"The run's kernel holds {name}, which a file cannot store. Pass that kernel too: "
                "load(path, target, kernel=...)."
            )
        case list():
            return list(map(rebuild, recipe))
    return recipe


def holds_code(recipe: Any) -> bool:
    if isinstance(recipe, dict):
        return recipe.keys() == {"code"} or holds_code(list(recipe.values()))
    return isinstance(recipe, list) and any(map(holds_code, recipe))


def same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    return bool(first == second)


def show(recipe: Any) -> str:
    match recipe:
        case {"class": name, "arguments": arguments}:
            return f"{name}({', '.join(f'{k}={show(v)}' for k, v in arguments.items())})"
        case {"variables": kernels}:
            return "{" + ", ".join(f"{name!r}: {show(k)}" for name, k in kernels.items()) + "}"
        case {"code": name}:
            return str(name)
        case list() | np.ndarray():
            return f"[{', '.join(map(show, recipe[:4]))}{', ...' * (len(recipe) > 4)}]"
    return repr(recipe) if isinstance(recipe, str) else str(recipe)
