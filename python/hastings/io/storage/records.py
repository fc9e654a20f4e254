"""Plain data as bytes: a line of JSON, followed by its large arrays in NumPy's .npy format."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings._common import checks as check

_MOST_INLINE = 64


def dumps(value: Any) -> bytes:
    arrays: list[Any] = []
    stream = io.BytesIO()
    stream.write(json.dumps(_encoded(value, arrays)).encode() + b"\n")
    for array in arrays:
        np.lib.format.write_array(stream, np.require(array, requirements="C"), allow_pickle=False)
    return stream.getvalue()


def loads(content: bytes) -> Any:
    stream = io.BytesIO(content)
    tree, arrays = json.loads(stream.readline()), []
    while stream.tell() < len(content):
        # The header of a structured array grows with its fields, past NumPy's default limit.
        arrays.append(
            np.lib.format.read_array(stream, allow_pickle=False, max_header_size=len(content))
        )
    return _decoded(tree, arrays)


def _encoded(value: Any, arrays: list[Any]) -> Any:
    """What JSON lacks becomes an object whose one key starts with $."""
    if isinstance(value, np.generic):
        return {"$scalar": _encoded(np.asarray(value), arrays)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, complex):
        return {"$complex": [value.real, value.imag]}
    if isinstance(value, list | tuple):
        items = [_encoded(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encoded(item, arrays) for key, item in value.items()}
        return {"$dict": _encoded([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"$objects": [value.shape, _encoded(value.ravel().tolist(), arrays)]}
        if value.size <= _MOST_INLINE and value.dtype in (np.float64, np.int64, np.bool_):
            return {"$numbers": [value.dtype.name, value.shape, value.ravel().tolist()]}
        if not value.dtype.hasobject:
            arrays.append(value)
            return {"$array": len(arrays) - 1}
    raise TypeError(
        f"The extras hold {check.show(value)}, of type {type(value).__name__}, which a file cannot "
        "store without code. Return numbers, strings, arrays, or lists, tuples and dicts of them."
    )


def _decoded(tree: Any, arrays: list[Any]) -> Any:
    if isinstance(tree, list):
        return [_decoded(item, arrays) for item in tree]
    match tree:
        case {"$scalar": array}:
            return _decoded(array, arrays)[()]
        case {"$bytes": digits}:
            return bytes.fromhex(digits)
        case {"$complex": [real, imaginary]}:
            return complex(real, imaginary)
        case {"$tuple": items}:
            return tuple(_decoded(items, arrays))
        case {"$dict": pairs}:
            return dict(_decoded(pairs, arrays))
        case {"$objects": [shape, items]}:
            return np.fromiter(_decoded(items, arrays), object, len(items)).reshape(shape)
        case {"$numbers": [dtype, shape, numbers]}:
            return np.array(numbers, dtype).reshape(shape)
        case {"$array": number}:
            return arrays[number]
        case dict():
            return {key: _decoded(item, arrays) for key, item in tree.items()}
    return tree
