"""Rules for sums, products, extremes and differences along axes."""

import math
from typing import Any

import numpy as np

from hastings.graph.dispatch import concrete, lift, rule
from hastings.graph.nodes import Graph, Node
from hastings.graph.numpy_rules.elementwise import convert
from hastings.graph.symbol import BOOL, EXACT_TYPES, FLOAT, INTEGER, Symbol


def _axes(a: Symbol, axis: Any) -> list[int]:
    listed = range(a.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = [range(a.ndim)[k] for k in listed]
    if len(set(axes)) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return axes


def _moved(a: Any, axis: int, to: int) -> Any:
    return np.moveaxis(a, axis, to)


def _reduce(op: str, a: Symbol, axis: Any, keepdims: bool, dtype: np.dtype[Any]) -> Any:
    g, axes = a.graph, _axes(a, axis)
    kept = tuple(1 if k in axes else n for k, n in enumerate(a.shape))
    shape = kept if keepdims else tuple(n for k, n in enumerate(a.shape) if k not in axes)
    node, size = convert(a, dtype), math.prod(kept)
    if a.size == 0:
        if op not in ("add", "multiply"):
            raise ValueError("zero-size array to a reduction which has no identity")
        node = g.scalar(float(op == "multiply"))
    elif op == "add" and size == 1:
        node = g.sum(node)
    elif op == "add":
        node = g.scatter(node, np.broadcast_to(np.arange(size).reshape(kept), a.shape), size)
    else:
        positions = np.moveaxis(np.arange(a.size).reshape(a.shape), axes, range(len(axes)))
        node = _fold(g, op, g.gather(node, positions), size)
    if dtype == INTEGER and op == "multiply":
        g.doubt(g("less", 2.0**52, g("absolute", node)))
    return Symbol.of(g, node, shape, dtype)


def _fold(g: Graph, op: str, node: Node, size: int) -> Node:
    """Combines the halves of a stack of rows until one row is left."""
    spare = []
    while (rows := node.size // size) > 1:
        half = rows // 2 * size
        if rows % 2:
            spare.append(g.slice(node, 2 * half, size))
        node = g(op, g.slice(node, 0, half), g.slice(node, half, half))
    for row in spare:
        node = g(op, node, row)
    return node


def _widened(a: Symbol, dtype: Any = None) -> np.dtype[Any]:
    """The type in which NumPy adds or multiplies."""
    own = INTEGER if a.dtype.kind in "bi" else a.dtype
    wide: np.dtype[Any] = own if dtype is None else np.dtype(concrete(a.graph, dtype))
    if wide not in (FLOAT, INTEGER):
        a.graph.refuse(f"it computes in {wide}")
    return wide


def as_real(g: Graph, value: Any) -> Any:
    """For functions that turn integers into float64, but keep other floats as they are."""
    symbol = lift(g, value)
    if symbol.dtype not in EXACT_TYPES and (symbol.dtype.kind == "f" or symbol.known() is None):
        g.refuse(f"it computes in {symbol.dtype}")
    return symbol if symbol.dtype == FLOAT else lift(g, symbol.astype(FLOAT))


@rule(np.sum)
def _sum(g: Graph, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = lift(g, a)
    return _reduce("add", a, axis, keepdims, _widened(a, dtype))


@rule(np.prod)
def _prod(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = lift(g, a)
    return _reduce("multiply", a, axis, keepdims, _widened(a))


@rule(np.max, np.amax)
def _max(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("maximum", a := lift(g, a), axis, keepdims, a.dtype)


@rule(np.min, np.amin)
def _min(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduce("minimum", a := lift(g, a), axis, keepdims, a.dtype)


@rule(np.count_nonzero)
def _count(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(g, lift(g, a).astype(BOOL), axis, keepdims=keepdims)


@rule(np.any)
def _any(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _count(g, a, axis, keepdims=keepdims) > 0


@rule(np.all)
def _all(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return ~_any(g, np.logical_not(lift(g, a)), axis, keepdims=keepdims)


@rule(np.nansum)
def _nansum(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = lift(g, a)
    return _sum(
        g, np.where(np.isnan(a), 0, a) if a.dtype.kind == "f" else a, axis, keepdims=keepdims
    )


def _length(a: Symbol, axis: Any) -> int:
    return math.prod(a.shape[k] for k in _axes(a, axis))


@rule(np.mean)
def _mean(g: Graph, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(g, a := as_real(g, a), axis, keepdims=keepdims) / _length(a, axis)


@rule(np.var)
def _var(g: Graph, a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    a = lift(g, a)
    squares = (a - _mean(g, a, axis, keepdims=True)) ** 2
    return _sum(g, squares, axis, keepdims=keepdims) / max(_length(a, axis) - ddof, 0)


@rule(np.std)
def _std(g: Graph, a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(_var(g, a, axis, ddof=ddof, keepdims=keepdims))


def logsumexp(g: Graph, a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = as_real(g, a)
    if b is not None:
        b = as_real(g, b)
        g.doubt(lift(g, ~((b > 0) & (b < np.inf))).node)
        a = lift(g, a + np.log(b))
    if not a.ndim and (keepdims or axis is not None):
        a = a.reshape(1)
    top = _max(g, a, axis, keepdims=True)
    shift = np.where(np.isfinite(top), top, 0.0)
    shift = Symbol.of(g, g.fixed(lift(g, shift).node), shift.shape)
    total = lift(g, _sum(g, np.exp(a - shift), axis, keepdims=True))
    total = np.log(Symbol.of(g, g.scaled(total.node), total.shape)) + shift
    return total if keepdims else np.squeeze(total, tuple(_axes(a, axis)))[()]


@rule("ufunc.reduce")
def _ufunc_reduce(g: Graph, ufunc: np.ufunc, array: Any, axis: Any = 0) -> Any:
    rules: dict[Any, Any] = {np.add: _sum, np.multiply: _prod, np.maximum: _max, np.minimum: _min}
    rules |= {np.logical_and: _all, np.logical_or: _any, np.logaddexp: logsumexp}
    if ufunc not in rules:
        g.refuse(f"it passes a variable to {ufunc.__name__}.reduce")
    array = lift(g, array)
    if ufunc is np.logaddexp and (array.dtype not in (FLOAT, INTEGER) or not array.ndim):
        g.refuse("it calls logaddexp.reduce on one number, or in a narrow type")
    return rules[ufunc](g, array, axis)


@rule(np.cumsum)
def _cumsum(g: Graph, a: Any, axis: int | None = None) -> Any:
    a = lift(g, a).ravel() if axis is None else _moved(lift(g, a), axis, -1)
    sums = Symbol.of(g, g.cumsum(a.node, a.shape[-1]), a.shape, _widened(a))
    return sums if axis is None else np.moveaxis(sums, -1, axis)


@rule(np.cumprod)
def _cumprod(g: Graph, a: Any, axis: int | None = None) -> Any:
    a = lift(g, a).ravel() if axis is None else _moved(lift(g, a), axis, 0)
    products = a.astype(_widened(a))
    for step in 2 ** np.arange((len(a) - 1).bit_length()):  # Hillis and Steele's scan.
        products = np.concatenate([products[:step], products[step:] * products[:-step]])
    return products if axis is None else np.moveaxis(products, 0, axis)


@rule(np.diff)
def _diff(g: Graph, a: Any, n: int = 1, axis: int = -1) -> Any:
    if n == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    a = _moved(lift(g, a), axis, 0)
    for _ in range(n):
        a = a[1:] != a[:-1] if a.dtype == BOOL else a[1:] - a[:-1]
    return np.moveaxis(a, 0, axis)


@rule(*(getattr(np, name) for name in ("trapezoid", "trapz") if name in vars(np)))
def trapezoid(g: Graph, y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = _moved(lift(g, y), axis, -1)
    if x is not None:
        x = lift(g, x)
        x = x if x.ndim == 1 else np.moveaxis(x, axis, -1)
        if x.shape not in (y.shape, y.shape[-1:]):
            g.refuse("it integrates over points that have another shape")
        dx = np.diff(x)
    elif lift(g, dx).shape:
        g.refuse("it integrates with an array for dx")
    return np.sum(dx * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)
