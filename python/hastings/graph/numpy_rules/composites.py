"""Rules for functions that are a few lines of others."""

import functools
from typing import Any

import numpy as np

from hastings.graph.dispatch import POINTWISE, concrete, lift, rule
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules.reductions import as_real
from hastings.graph.symbol import BOOL, EXACT_TYPES, FLOAT, Symbol

_LONGEST_SORTED = 64
_MODES = ("full", "same", "valid")


@rule(np.polyval)
def polyval(g: Graph, p: Any, x: Any) -> Any:
    x = lift(g, x)
    value = np.zeros(x.shape, x.dtype)[()]
    for coefficient in lift(g, p):
        value = value * x + coefficient
    return value


@rule(np.average)
def _average(g: Graph, a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return lift(g, a).mean()
    a, weights = lift(g, a), lift(g, weights)
    if a.shape != weights.shape or np.result_type(a.dtype, weights.dtype) not in EXACT_TYPES:
        g.refuse("it averages with weights of another shape, or in a narrow type")
    total = lift(g, np.sum(weights.astype(FLOAT)))
    g.doubt(lift(g, total == 0).node)
    return np.sum(a.astype(FLOAT) * weights) / total


@rule(np.isclose, among=POINTWISE)
def _isclose(g: Graph, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = lift(g, a).astype(FLOAT), lift(g, b).astype(FLOAT)
    return ((abs(a - b) <= lift(g, atol) + lift(g, rtol) * abs(b)) & np.isfinite(b)) | (a == b)


@rule(np.sinc)
def _sinc(g: Graph, x: Any) -> Any:
    x = as_real(g, x)
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


@rule(np.bincount)
def _bincount(g: Graph, x: Any, weights: Any = None, minlength: int = 0) -> Any:
    bins, weights = np.asarray(concrete(g, x)), lift(g, weights)
    size = len(np.bincount(bins, np.zeros(weights.shape), minlength))
    return Symbol.of(g, g.scatter(weights.node, bins.astype(np.intp), size), (size,))


@rule(np.convolve)
def _convolve(g: Graph, a: Any, v: Any, mode: str = "full") -> Any:
    a, v = np.atleast_1d(lift(g, a)), np.atleast_1d(lift(g, v))
    if a.ndim != 1 or v.ndim != 1 or not (a.size and v.size) or mode not in _MODES:
        g.refuse("it convolves something other than two vectors, or in an unknown mode")
    short, long = sorted([a, v], key=len)
    n, m = len(long), len(short)
    first, count = {"full": (0, n + m - 1), "same": ((m - 1) // 2, n), "valid": (m - 1, n - m + 1)}[
        mode
    ]
    sums = np.add.outer(np.arange(n), np.arange(m))
    products = np.outer(long, short)
    node = g.scatter(lift(g, products).node, sums, n + m - 1)
    node = g.slice(node, first, count)
    if products.dtype == BOOL:  # Booleans add up by "or".
        node = g("less", 0.0, node)
    return Symbol.of(g, node, (count,), products.dtype)


@rule(np.sort)
def _sort(g: Graph, a: Any) -> Any:
    """By odd and even exchanges."""
    a = lift(g, a).copy()
    if a.ndim != 1 or len(a) > _LONGEST_SORTED:
        g.refuse(f"it sorts something other than a vector of up to {_LONGEST_SORTED} variables")
    for turn in range(len(a)):
        left, right = a[turn % 2 : -1 : 2], a[turn % 2 + 1 :: 2]
        left[:], right[:] = np.fmin(left, right), np.maximum(left, right)
    return a


@rule(np.linalg.multi_dot)
def _multi_dot(g: Graph, arrays: Any) -> Any:
    first, *inner, last = parts = [lift(g, array) for array in arrays]
    if inner and not ({first.ndim, last.ndim} <= {1, 2} and all(a.ndim == 2 for a in inner)):
        g.refuse("it calls multi_dot on something other than matrices between two vectors")
    return functools.reduce(np.dot, parts)
