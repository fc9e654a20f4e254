"""Rules that make, index, assign to and rearrange arrays."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings.graph.buffers import Storage
from hastings.graph.dispatch import (
    ALIASING,
    Tagged,
    adopt,
    concrete,
    forwarding,
    is_known,
    lift,
    operands_in,
    rule,
)
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules import admission, labelled
from hastings.graph.numpy_rules.elementwise import convert, spread
from hastings.graph.numpy_rules.masks import Masked
from hastings.graph.numpy_rules.reductions import as_real
from hastings.graph.symbol import BOOL, EXACT_TYPES, FLOAT, INTEGER, Symbol


@rule("hold")
def hold(g: Graph, values: NDArray[Any]) -> Symbol:
    if type(values) not in (np.ndarray, np.memmap) or values.dtype.hasobject:
        admission.refuse_type(g, values)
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
    return hold(g, admission.plain_copy(g, value))


@rule("with a sequence")
def _with_a_sequence(operand: Any, ufunc: np.ufunc) -> None:
    """An array takes a list for another array, but a number does so only in part."""
    if type(operand) is not Symbol or operand.storage is not None:
        return
    repeats = ufunc is np.multiply and operand.dtype.kind != "f"
    if repeats or (operand.graph.mimics_numpy and (operand.python or ufunc is np.multiply)):
        operand.graph.refuse("it combines a number with a list, not with an array")


def _join(g: Graph, function: Any, arrays: Any, *axis: Any) -> Symbol:
    """Applies a function that only moves the elements of several arrays to their positions."""
    parts = [lift(g, part) for part in arrays]
    dtype = np.result_type(*{part.dtype for part in parts})
    if dtype not in EXACT_TYPES:
        g.refuse(f"it computes in {dtype}")
    node = g.concatenate([part.node for part in parts])
    if function is np.stack and not (any(axis) or any(part.shape for part in parts)):
        return Symbol(g, Storage(g, node), (len(parts),), dtype)
    ends = np.cumsum([part.size for part in parts])
    positions = [
        np.arange(end - part.size, end).reshape(part.shape)
        for part, end in zip(parts, ends, strict=True)
    ]
    chosen = function(positions, *concrete(g, axis))
    return Symbol(g, Storage(g, g.gather(node, chosen)), chosen.shape, dtype)


def _joining(function: Any) -> Callable[..., Any]:
    return lambda g, arrays: _join(g, function, arrays)


def _joining_along(function: Any) -> Callable[..., Any]:
    return lambda g, arrays, axis=0: _join(g, function, arrays, axis)


def _moving(function: Any, names: str) -> Callable[..., Any]:
    """The function itself does the work, on the positions of the elements."""

    @forwarding(*names.split())
    def apply(g: Graph, a: Any, **options: Any) -> Any:
        options = {name: concrete(g, value) for name, value in options.items()}
        if options.get("order", "C") not in ("C", "F"):
            g.refuse(f"it calls {function.__name__} with an order that depends on the memory")
        return lift(g, a).rearranged(lambda x: function(x, **options))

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


def _like(function: Any, names: str = "") -> Callable[..., Any]:
    """For functions that see only the shape and the type."""

    @forwarding(*names.split())
    def apply(g: Graph, a: Any, **options: Any) -> Any:
        options = {name: concrete(g, value) for name, value in options.items()}
        return adopt(g, function(lift(g, a).example(), **options))

    return apply


# Functions that only move elements, with their options. The first may give views.
VIEWING: dict[Any, str] = {
    np.reshape: "shape newshape order",
    np.ravel: "order",
    np.transpose: "axes",
    np.swapaxes: "axis1 axis2",
    np.moveaxis: "source destination",
    np.diagonal: "offset axis1 axis2",
    np.broadcast_to: "shape",
    **dict.fromkeys([np.squeeze, np.expand_dims, np.flip], "axis"),
    **dict.fromkeys([np.atleast_1d, np.atleast_2d, np.flipud, np.fliplr], ""),
    **dict.fromkeys([np.split, np.array_split, np.hsplit, np.vsplit], "indices_or_sections axis"),
}
COPYING: dict[Any, str] = {
    np.tile: "reps",
    np.repeat: "repeats axis",
    np.roll: "shift axis",
    np.delete: "obj axis",
}

_function: Any
for _function in np.stack, np.concatenate:
    rule(_function)(_joining_along(_function))
for _function in np.hstack, np.vstack, np.column_stack, np.dstack:
    rule(_function)(_joining(_function))
for _function, _names in VIEWING.items():
    rule(_function, among=ALIASING)(_moving(_function, _names))
for _function, _names in COPYING.items():
    rule(_function)(_moving(_function, _names))
for _function in np.diag, np.tril, np.triu:
    rule(_function)(_padding(_function))
for _function in np.zeros_like, np.ones_like:
    rule(_function)(_like(_function, "dtype order shape"))
for _function in np.shape, np.ndim, np.isscalar, np.iterable, np.iscomplexobj, np.diag_indices_from:
    rule(_function)(_like(_function))
for _function in np.tril_indices_from, np.triu_indices_from:
    rule(_function)(_like(_function, "k"))
rule(np.size)(_like(np.size, "axis"))
rule(np.real, among=ALIASING)(lambda g, a: lift(g, a).real)


def _converted(g: Graph, a: Any, dtype: Any, copy: bool) -> Symbol:
    symbol = lift(g, a)
    dtype = symbol.dtype if dtype is None else np.dtype(concrete(g, dtype))
    if copy or dtype != symbol.dtype or symbol.storage is None:
        return Symbol(g, Storage(g, convert(symbol, dtype)), symbol.shape, dtype)
    return symbol


def as_array(g: Graph, a: Any) -> Symbol:
    """For a number, an array with no axes, which an operator in place changes for all its names."""
    return _converted(g, a, None, copy=False)


@rule(np.array)
def _array(g: Graph, a: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Any:
    if copy is not None and not isinstance(copy, bool):
        g.refuse("it calls array with a copy= that is not supported")
    array = _converted(g, a, dtype, bool(copy))
    if copy is False and array is not a and g.mimics_numpy:  # NumPy 2 raises, and NumPy 1 copies.
        g.refuse("it calls array with copy=False where a copy is needed")
    extra = operator.index(ndmin) - array.ndim
    return array.reshape((1,) * extra + array.shape) if extra > 0 else array


rule(np.copy)(lambda g, a: _converted(g, a, None, copy=True))


@rule(np.asarray, np.asanyarray, among=ALIASING)
def _asarray(g: Graph, a: Any, dtype: Any = None) -> Any:
    if isinstance(a, Symbol) and a.storage and a.storage.frozen and a.known() is not None:
        return adopt(g, np.asarray(a.known(), concrete(g, dtype)))
    return _converted(g, a, dtype, copy=False)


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
    start, stop, num = lift(g, start), lift(g, stop), operator.index(num)
    if start.shape or stop.shape or num < 2:
        g.refuse("it calls linspace on arrays, or for fewer than two points")
    start, stop = as_real(g, start), as_real(g, stop)
    g.doubt(lift(g, ~np.isfinite(stop - start)).node)  # NumPy's versions differ there.
    return np.append(np.arange(num - 1) * ((stop - start) / (num - 1)) + start, stop)


@rule(np.fill_diagonal, among=ALIASING)
def _fill_diagonal(g: Graph, a: Any, val: Any) -> None:
    if type(a) is not Symbol or a.ndim != 2:
        g.refuse("it fills the diagonal of something other than a matrix")
    diagonal = np.arange(min(a.shape))
    a[diagonal, diagonal] = val


@rule(np.take)
def _take(g: Graph, a: Any, indices: Any, axis: int | None = None) -> Any:
    a, indices = lift(g, a), lift(g, indices)
    if indices.dtype == BOOL:  # These count as 0 and 1 here, and not as a mask.
        indices = indices.astype(INTEGER)
    before = 0 if axis is None else range(a.ndim)[axis]
    return (np.ravel(a) if axis is None else a).copy()[(slice(None),) * before + (indices,)]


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
    g = array.graph
    if not g.mimics_numpy:
        key = admission.index(g, key)
        if any(type(part) is labelled.Labelled for part in operands_in(key)):
            return labelled.pick(array, key)
    if is_known(key := _decided(key)):
        return array.rearranged(lambda a: a[concrete(g, key)])
    if type(key) is Symbol and key.dtype == BOOL and key.shape == array.shape:
        return Masked(array.copy(), key.node)
    return _look_up(array, key if isinstance(key, tuple) else (key,))


def _look_up(array: Symbol, key: tuple[Any, ...]) -> Any:
    """Indexing by integers that are variable."""
    g = array.graph
    if sum(part is not None and part is not ... for part in key) > array.ndim:
        raise IndexError(f"too many indices for an array of {array.ndim} dimensions")
    always_an_array = any(part is ... for part in key)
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
    if rest or always_an_array:  # NumPy may give a view.
        result = as_array(g, result)
        array.freeze()
        result.freeze()
    return result


@rule("setitem")
def _setitem(array: Symbol, key: Any, value: Any) -> None:
    g = array.graph
    key = _decided(key if g.mimics_numpy else admission.index(g, key))
    assert array.storage is not None
    if not is_known(key):
        if not (type(key) is Symbol and key.dtype == BOOL and key.shape == array.shape):
            g.refuse("it assigns at an index that is variable")
        if isinstance(value, Masked) and value.mask is key.node:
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
    if lift(operand.graph, value).shape != operand.shape:
        raise ValueError(f"an array of shape {operand.shape} cannot take the result in place")
    _assign(operand.graph, operand, value)
    return value.written_to(operand) if isinstance(value, Tagged) else operand
