"""Checks on what users pass. Each error names the argument, what came, and what to do."""

import numbers
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import reading
from hastings._common.reading import show as show

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, `value` cannot be of its class."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def real_array(name: str, value: object, ndim: Collection[int] | None = None) -> Floats:
    """A float64 copy, which may hold infinities and NaN, but nothing masked or missing."""
    return shaped(name, reading.complete(name, value).floats(), ndim)


def array_with_missing(name: str, value: object) -> Floats:
    """Like `real_array`, with NaN for what is masked or missing."""
    return shaped(name, reading.read(name, value).floats())


def probabilities(name: str, value: object, ndim: Collection[int] | None = None) -> Floats:
    """Like `finite_array`, for rows that are to sum to 1, which float32 does only roughly."""
    return finite_array(name, reading.summing_to_one(reading.complete(name, value)), ndim)


def shaped(name: str, array: Floats, ndim: Collection[int] | None = None) -> Floats:
    if ndim is not None and array.ndim not in ndim:
        kinds = " or ".join(("a number", "a vector", "a matrix", "a 3-d array")[n] for n in ndim)
        raise ValueError(f"{name} must be {kinds}; got shape {array.shape}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty, with shape {array.shape}. Give at least one value.")
    return array


def require(name: str, array: Floats, holds: Any, what: str) -> None:
    """Refuses the first element of `array` at which `holds` is false."""
    if not np.all(holds):
        index = tuple(np.argwhere(~np.broadcast_to(holds, array.shape))[0])
        where = f"{name}[{', '.join(map(str, index))}]" if index else "it"
        raise ValueError(f"{name} must be {what}, but {where} is {array[index]}.")


def finite_array(name: str, value: object, ndim: Collection[int] | None = None) -> Floats:
    array = real_array(name, value, ndim)
    require(name, array, np.isfinite(array), "finite")
    return array


def positive_array(name: str, value: object, ndim: Collection[int] | None = None) -> Floats:
    array = finite_array(name, value, ndim)
    require(name, array, array > 0, "positive")
    return array


def weights(name: str, value: object) -> Floats:
    """Flattened, and scaled to sum to 1."""
    array = finite_array(name, value)
    require(name, array, array >= 0, "zero or more, not negative")
    if not array.any():
        raise ValueError(f"{name} must not be all zero. Make at least one positive.")
    array = array.ravel() / array.max()
    return np.asarray(array / array.sum())


def finite(name: str, value: object) -> float:
    return float(finite_array(name, value, [0]))


def positive(name: str, value: object) -> float:
    return float(positive_array(name, value, [0]))


def count(name: str, value: object, least: int = 1, most: int = 10**15) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 != 0:
        raise TypeError(f"{name} must be a whole number; got {show(value)}.")
    if not least <= (whole := int(value)) <= most:  # type: ignore[call-overload]
        raise ValueError(f"{name} must be from {least} to {most:,}; got {show(value)}.")
    return int(whole)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}; got {show(value)}.")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {show(value)}.")
    return bool(value)


def function(name: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"{name} must be a function; got {show(value)}.")
    return value


def path(name: str, value: object) -> Path:
    if (
        not isinstance(value, str | os.PathLike)
        or not os.fspath(value)
        or "\0" in os.fsdecode(value)
    ):
        raise TypeError(f"{name} must be the path of a file; got {show(value)}.")
    return Path(os.path.realpath(os.path.expanduser(os.fsdecode(value))))


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a seed of 0 or more, a NumPy Generator or None; got {show(rng)}."
        ) from None
