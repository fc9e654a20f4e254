"""Rules for functions that are a few lines of others."""

import functools
from typing import Any

import numpy as np

from hastings.graph.dispatch import POINTWISE, concrete, lift, rule
from hastings.graph.nodes import Graph
from hastings.graph.symbol import FLOAT, Symbol

_LONGEST_SORTED = 64


@rule(np.polyval)
def polyval(g: Graph, p: Any, x: Any) -> Any:
    x, value = lift(g, x), np.int64(0)
    for coefficient in lift(g, p):
        value = value * x + coefficient
    return value


@rule(np.average)
def _average(g: Graph, a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return lift(g, a).mean()
    total = lift(g, lift(g, weights).sum())
    g.doubt(lift(g, total == 0).node)
    return np.sum(lift(g, a) * weights) / total


@rule(np.isclose, among=POINTWISE)
def _isclose(g: Graph, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = lift(g, a).astype(FLOAT), lift(g, b).astype(FLOAT)
    return ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)


@rule(np.sinc)
def _sinc(g: Graph, x: Any) -> Any:
    angle = np.pi * np.where(lift(g, x) == 0, 1e-20, x)
    return np.sin(angle) / angle


@rule(np.bincount)
def _bincount(g: Graph, x: Any, weights: Any, minlength: int = 0) -> Any:
    bins, weights = np.asarray(concrete(g, x)), lift(g, weights)
    size = len(np.bincount(bins, np.zeros(weights.shape), minlength))
    return Symbol.of(g, g.scatter(weights.node, bins, size), (size,))


@rule(np.convolve)
def _convolve(g: Graph, a: Any, v: Any, mode: str = "full") -> Any:
    short, long = sorted([lift(g, a), lift(g, v)], key=len)
    n, m = len(long), len(short)
    first, count = {"full": (0, n + m - 1), "same": ((m - 1) // 2, n), "valid": (m - 1, n - m + 1)}[
        mode
    ]
    sums = np.add.outer(np.arange(n), np.arange(m))
    products = np.outer(long, short)
    node = g.scatter(lift(g, products).node, sums, n + m - 1)
    return Symbol.of(g, g.slice(node, first, count), (count,), products.dtype)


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


rule(np.linalg.multi_dot)(lambda g, arrays: functools.reduce(np.dot, arrays))
