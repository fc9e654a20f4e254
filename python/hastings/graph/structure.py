"""Rules that make, index, assign to and rearrange arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings.graph.dispatch import (
    ALIASING,
    Tagged,
    adopt,
    concrete,
    is_known,
    lift,
    operands_in,
    rule,
)
from hastings.graph.elementwise import convert, spread
from hastings.graph.nodes import Graph
from hastings.graph.selection import Selection
from hastings.graph.storage import Storage
from hastings.graph.symbol import BOOL, EXACT_TYPES, FLOAT, INTEGER, Symbol


@rule("hold")
def hold(g: Graph, values: NDArray[Any]) -> Symbol:
    if type(values) not in (np.ndarray, np.memmap) or values.dtype.hasobject:
        g.refuse(f"it uses a {type(values).__name__} of {values.dtype}")
    return Symbol.holding(g, np.asarray(values), frozen=not values.flags.writeable)


@rule("lift")
def _lift(g: Graph, value: Any) -> Symbol:
    if type(value) is Symbol:
        return value
    if isinstance(value, float):
        return Symbol(g, g.scalar(float(value)), ())
    if type(value) is int and abs(value) <= 2**53:
        return Symbol(g, g.scalar(float(value)), (), INTEGER)
    if isinstance(value, Tagged):
        return value.plain()
    if not is_known(value):
        return _join(g, np.stack, list(value))
    return hold(g, np.array(concrete(g, value)))


def _join(g: Graph, function: Any, arrays: Any, *args: Any, **kwargs: Any) -> Symbol:
    """Applies a function that only moves the elements of several arrays to their positions."""
    if "dtype" in kwargs:
        g.refuse(f"it calls {function.__name__} with a dtype")
    parts = [lift(g, part) for part in arrays]
    dtype = np.result_type(*{part.dtype for part in parts})
    if dtype not in EXACT_TYPES:
        g.refuse(f"it computes in {dtype}")
    node = g.concatenate([part.node for part in parts])
    if function is np.stack and not (args or kwargs or any(part.shape for part in parts)):
        return Symbol(g, Storage(g, node), (len(parts),), dtype)
    ends = np.cumsum([part.size for part in parts])
    positions = [
        np.arange(end - part.size, end).reshape(part.shape)
        for part, end in zip(parts, ends, strict=True)
    ]
    chosen = function(positions, *args, **kwargs)
    return Symbol(g, Storage(g, g.gather(node, chosen)), chosen.shape, dtype)


def _joining(function: Any) -> Callable[..., Any]:
    return lambda g, arrays, *args, **kwargs: _join(g, function, arrays, *args, **kwargs)


def _moving(function: Any) -> Callable[..., Any]:
    def apply(g: Graph, a: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("order", "C") not in "CF" or (function.__name__[:7] == "atleast" and args):
            g.refuse(f"it calls {function.__name__} with options that are not supported")
        options = {name: concrete(g, value) for name, value in kwargs.items()}
        return lift(g, a).rearranged(lambda x: function(x, *concrete(g, args), **options))

    return apply


def _padding(function: Any) -> Callable[..., Any]:
    """For functions that move elements and fill the rest with zeros."""

    def apply(g: Graph, a: Any, k: int = 0) -> Any:
        a = lift(g, a)
        chosen = function(np.arange(1, a.size + 1).reshape(a.shape), k)
        if function is np.diag and a.ndim == 2:
            return a.diagonal(k)
        node = g.gather(g.concatenate([g.scalar(0.0), a.node]), chosen)
        return Symbol.of(g, node, chosen.shape, a.dtype)

    return apply


def _like(function: Any) -> Callable[..., Any]:
    return lambda g, a, *args, **kwargs: adopt(
        g, function(lift(g, a).example(), *concrete(g, args), **kwargs)
    )


_function: Any
for _function in np.stack, np.concatenate, np.hstack, np.vstack, np.column_stack, np.dstack:
    rule(_function)(_joining(_function))
for _name in [
    "reshape",
    "ravel",
    "squeeze",
    "transpose",
    "swapaxes",
    "moveaxis",
    "expand_dims",
    "atleast_1d",
    "atleast_2d",
    "flip",
    "flipud",
    "fliplr",
    "split",
    "array_split",
    "hsplit",
    "vsplit",
    "diagonal",
    "broadcast_to",
]:
    rule(getattr(np, _name), among=ALIASING)(_moving(getattr(np, _name)))
for _function in np.tile, np.repeat, np.roll, np.delete:
    rule(_function)(_moving(_function))
for _function in np.diag, np.tril, np.triu:
    rule(_function)(_padding(_function))
for _function in np.zeros_like, np.ones_like, np.empty_like:
    rule(_function)(_like(_function))
for _function in np.shape, np.ndim, np.size, np.isscalar, np.iterable, np.iscomplexobj:
    rule(_function)(_like(_function))
for _function in np.diag_indices_from, np.tril_indices_from, np.triu_indices_from:
    rule(_function)(_like(_function))
rule(np.real, among=ALIASING)(lambda g, a: lift(g, a))


@rule(np.array, np.copy)
def _array(g: Graph, a: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Any:
    a = lift(g, a)
    dtype = a.dtype if dtype is None else np.dtype(concrete(g, dtype))
    if copy or dtype != a.dtype or a.storage is None:
        a = Symbol(g, Storage(g, convert(a, dtype)), a.shape, dtype)
    return a.reshape((1,) * (ndmin - a.ndim) + a.shape) if ndmin > a.ndim else a


@rule(np.asarray, np.asanyarray, among=ALIASING)
def _asarray(g: Graph, a: Any, dtype: Any = None) -> Any:
    if isinstance(a, Symbol) and a.storage and a.storage.frozen and a.known() is not None:
        return adopt(g, np.asarray(a.known(), concrete(g, dtype)))
    return _array(g, a, dtype, copy=False)


@rule(np.append)
def _append(g: Graph, arr: Any, values: Any, axis: int | None = None) -> Any:
    return _join(g, np.concatenate, [arr, values], axis)


@rule(np.full)
def _full(g: Graph, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _array(g, np.broadcast_to(lift(g, fill_value), concrete(g, shape)), dtype)


@rule(np.full_like)
def _full_like(g: Graph, a: Any, fill_value: Any, dtype: Any = None) -> Any:
    a = lift(g, a)
    return _full(g, a.shape, fill_value, a.dtype if dtype is None else dtype)


@rule(np.linspace)
def _linspace(g: Graph, start: Any, stop: Any, num: int = 50) -> Any:
    if lift(g, start).shape or lift(g, stop).shape or num < 2:
        g.refuse("it calls linspace with options that are not supported")
    return np.append(np.arange(num - 1) * ((stop - start) / (num - 1)) + start, stop)


@rule(np.fill_diagonal, among=ALIASING)
def _fill_diagonal(g: Graph, a: Symbol, val: Any) -> None:
    diagonal = np.arange(min(a.shape))
    a[(diagonal,) * a.ndim] = val


@rule(np.take)
def _take(g: Graph, a: Any, indices: Any, axis: int | None = None) -> Any:
    a = lift(g, a).copy()
    return a.ravel()[indices] if axis is None else a[(slice(None),) * (axis % a.ndim) + (indices,)]


def _decided(key: Any) -> Any:
    """`key`, with a variable mask of one element decided."""
    if isinstance(key, tuple):
        return tuple(_decided(part) for part in key)
    if isinstance(key, slice) and not is_known([key.start, key.stop, key.step]):
        next(operands_in([key.start, key.stop, key.step])).graph.refuse("it slices at a variable")
    if isinstance(key, Tagged):
        return key.plain()
    if type(key) is Symbol and key.dtype == BOOL and key.size == 1:
        return np.full(key.shape, bool(key))
    return key


@rule("getitem")
def _getitem(array: Symbol, key: Any) -> Any:
    g, key = array.graph, _decided(key)
    if is_known(key):
        return array.rearranged(lambda a: a[concrete(g, key)])
    if type(key) is Symbol and key.dtype == BOOL and key.shape == array.shape:
        return Selection(array.copy(), key.node)
    return _look_up(array, key if isinstance(key, tuple) else (key,))


def _look_up(array: Symbol, key: tuple[Any, ...]) -> Any:
    """Indexing by integers that are variable."""
    g = array.graph
    while key[-1] is ... or (isinstance(key[-1], slice) and key[-1] == slice(None)):
        key = key[:-1]
    if isinstance(key[0], slice) and key[0] == slice(None):
        return np.moveaxis(_look_up(np.moveaxis(array, 0, -1), key[1:]), -1, 0)  # type: ignore[type-var]
    if any(part is None or part is ... or isinstance(part, slice) for part in key):
        g.refuse("it mixes slices with an index that is variable")
    flat: Any = 0
    for part, length in zip(key, array.shape[: len(key)], strict=True):
        part = lift(g, part)
        if part.dtype.kind not in "iu":
            g.refuse("it indexes by a variable that is not an integer, or by a mask of rows")
        part = part.astype(FLOAT)
        g.doubt_index(lift(g, part).node, length)
        flat = flat * length + np.where(part < 0, part + length, part)
    rest = array.shape[len(key) :]
    if rest:
        flat = np.add.outer(flat * math.prod(rest), np.arange(math.prod(rest)).reshape(rest))
    node = g.take(array.node, lift(g, flat).node)
    result = Symbol.of(g, node, flat.shape, array.dtype)
    if rest:  # NumPy may give a view.
        array.freeze()
        result.freeze()
    return result


@rule("setitem")
def _setitem(array: Symbol, key: Any, value: Any) -> None:
    g, key = array.graph, _decided(key)
    assert array.storage is not None
    if not is_known(key):
        if not (type(key) is Symbol and key.dtype == BOOL and key.shape == array.shape):
            g.refuse("it assigns at an index that is variable")
        if isinstance(value, Selection) and value.mask is key.node:
            value = value.values
        elif lift(g, value).shape:
            g.refuse("it assigns an array through a mask that is variable")
        key, value = ..., np.where(key, lift(g, value).astype(array.dtype), array)
    value = lift(g, value)
    everything = key is ... and array.index is None
    chosen = None if everything else np.asarray(array.positions()[concrete(g, key)])
    shape = array.shape if chosen is None else chosen.shape
    if math.prod(np.broadcast_shapes(value.shape, shape)) != math.prod(shape):
        raise ValueError(f"could not broadcast from shape {value.shape} into shape {shape}")
    node = spread(Symbol(g, convert(value, array.dtype), value.shape), shape)
    array.storage.write(chosen, g.expand(node, array.size) if everything else node)


@rule("assign")
def _assign(g: Graph, array: Any, value: Any) -> Any:
    if type(array) is not Symbol or not np.can_cast(lift(g, value).dtype, array.dtype, "same_kind"):
        g.refuse("it writes a variable into an array that cannot hold one")
    array[...] = value
    return array


@rule("update")
def _update(operand: Any, value: Any) -> Any:
    """What `operand += ...` does with the sum."""
    if isinstance(operand, Tagged):
        return operand.replace(value)
    if operand.storage is None:
        return value
    return _assign(operand.graph, operand, value)
