"""Rules for products and small factorisations."""

import math
from collections import namedtuple
from typing import Any

import numpy as np

from hastings.graph.dispatch import lift, rule
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules.reductions import as_real
from hastings.graph.symbol import FLOAT, INTEGER, Symbol

_LARGEST_CONTRACTION = 1 << 22
_SlogdetResult = namedtuple("_SlogdetResult", ["sign", "logabsdet"])


@rule(np.matmul)
def _matmul(g: Graph, a: Any, b: Any) -> Any:
    a, b = lift(g, a), lift(g, b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} are not aligned")
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype not in (FLOAT, INTEGER):
        g.refuse(f"it multiplies matrices of {dtype}")
    if b.ndim == 1 and not a.size:
        return np.sum(a * b, axis=-1)
    if b.ndim > 2 or not a.size or not b.size:
        return np.sum(a[..., None] * (b[..., None, :, :] if a.ndim > 1 else b), axis=-2)
    known = a.known() if a.ndim == 2 and b.ndim == 1 else None
    if known is not None and known.flags.f_contiguous:  # As in X.T @ r, which needs no copy.
        node = g.matvec(g.constant(known.T), b.node, transposed=True)
    else:
        node = g.matmul(a.node, b.node, a.size // len(b), len(b), b.size // len(b))
    if dtype == INTEGER:
        g.doubt(g("less", 2.0**52, g("absolute", node)))
    return Symbol.of(g, node, a.shape[:-1] + b.shape[1:], dtype)


@rule(np.dot)
def _dot(g: Graph, a: Any, b: Any) -> Any:
    a, b = lift(g, a), lift(g, b)
    if b.ndim > 2:
        g.refuse("it calls dot on an array of three dimensions")
    if a.ndim and b.ndim:
        return _matmul(g, a, b)
    product = np.multiply(a, b)
    g.doubt(lift(g, np.isnan(product)).node)  # BLAS may take 0 times anything for 0.
    return product


rule(np.inner)(lambda g, a, b: _dot(g, a, lift(g, b).T if lift(g, a).ndim else b))
rule(np.vdot)(lambda g, a, b: _dot(g, lift(g, a).ravel(), lift(g, b).ravel()))
rule(np.outer)(lambda g, a, b: lift(g, a).reshape(-1, 1) * lift(g, b).ravel())
rule(np.trace)(lambda g, a: lift(g, a).diagonal().sum(axis=-1))


@rule(np.einsum)
def _einsum(g: Graph, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str) or "." in subscripts:
        g.refuse("it calls einsum with an ellipsis or with lists of axes")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "".join(sorted(c for c in inputs if c != "," and inputs.count(c) == 1))
    terms = [
        _without_repeats(labels, lift(g, operand))
        for labels, operand in zip(inputs.split(","), operands, strict=True)
    ]
    if (dtype := np.result_type(*(term.dtype for _, term in terms))) not in (FLOAT, INTEGER):
        g.refuse(f"it computes in {dtype}")
    labels, total = terms[0]
    for k, term in enumerate(terms[1:], 2):
        later = output + "".join(names for names, _ in terms[k:])
        labels, total = _contract(g, (labels, total), term, later)
    total = np.sum(total, axis=tuple(k for k, c in enumerate(labels) if c not in output))
    left = [c for c in labels if c in output]
    total = total.transpose([left.index(c) for c in output]) if output else total
    if len(terms) == 1:  # NumPy may give a view.
        lift(g, operands[0]).freeze()
        lift(g, total).freeze()
    return total


def _without_repeats(labels: str, a: Symbol) -> tuple[str, Any]:
    if len(labels) != a.ndim or a.dtype.kind == "b" or not (labels.isalpha() or not labels):
        a.graph.refuse("it calls einsum on booleans, or with the wrong subscripts")
    for c in labels:
        while labels.count(c) > 1:
            first, second = labels.index(c), labels.index(c, labels.index(c) + 1)
            if a.shape[first] != a.shape[second]:
                raise ValueError(f"einsum: the axes labelled {c} differ in length")
            a = a.diagonal(0, first, second)
            labels = labels.replace(c, "", 2) + c
    return labels, a


def _contract(
    g: Graph, left: tuple[str, Any], right: tuple[str, Any], later: str
) -> tuple[str, Any]:
    """Multiplies two terms, and sums over the labels that are not needed `later`."""
    (first, a), (second, b) = left, right
    labels = "".join(dict.fromkeys(first + second))
    shared = [c for c in first if c in second]
    kept = "".join(c for c in labels if c in later)
    lengths = dict(zip(first + second, a.shape + b.shape, strict=True))
    aligned = all(a.shape[first.index(c)] == lengths[c] for c in shared)
    if shared and aligned and set(kept) == set(labels) - set(shared):
        inner = math.prod(lengths[c] for c in shared)
        a = a.transpose([first.index(c) for c in [*kept, *shared] if c in first])
        b = b.transpose([second.index(c) for c in [*shared, *kept] if c in second])
        product = a.reshape(-1, inner) @ b.reshape(inner, -1)
        return kept, product.reshape([lengths[c] for c in kept])[()]
    if math.prod(lengths.values()) > _LARGEST_CONTRACTION:
        g.refuse("it calls einsum on arrays that are too large")
    a, b = (
        x.transpose([names.index(c) for c in labels if c in names]).reshape(
            [x.shape[names.index(c)] if c in names else 1 for c in labels]
        )
        for names, x in (left, right)
    )
    return kept, np.sum(a * b, axis=tuple(k for k, c in enumerate(labels) if c not in later))


@rule(np.linalg.norm)
def norm(g: Graph, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_real(g, x)
    if isinstance(axis, tuple) and len(axis) not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    of_vectors = isinstance(axis, int) or x.ndim == 1
    if ord is None or (of_vectors and ord == 2):
        return np.sqrt(np.sum(x * x, axis=axis, keepdims=keepdims))
    if not of_vectors or ord not in (1, np.inf):
        g.refuse(f"it takes a norm of order {ord}")
    return (np.sum if ord == 1 else np.max)(abs(x), axis=axis, keepdims=keepdims)


def _square_matrix(g: Graph, a: Any) -> Symbol:
    matrix = lift(g, a)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        g.refuse("it factorises something other than one square matrix")
    if matrix.dtype not in (FLOAT, INTEGER):
        g.refuse(f"it computes in {matrix.dtype}")
    if len(matrix) > g.largest_factorised and matrix.known() is None:
        g.refuse(f"it factorises a matrix of more than {g.largest_factorised} rows")
    return matrix


def _pivots(matrix: Symbol) -> Any:
    """Where a matrix is nearly singular, only LAPACK can say what LAPACK would do."""
    g = matrix.graph
    pivots = Symbol.of(g, g.pivots(matrix.node), (len(matrix),))
    g.doubt((~(abs(pivots) > 1e-13 * abs(pivots).sum())).node)
    return pivots


@rule(np.linalg.solve)
def solve(g: Graph, a: Any, b: Any) -> Any:
    a, b = _square_matrix(g, a), lift(g, b)
    if b.ndim not in (1, 2) or len(b) != len(a):
        g.refuse("it solves for a stack of right-hand sides, or ones of the wrong length")
    if a.known() is None:
        _pivots(a)
    return Symbol.of(g, g.solve(a.node, b.node), b.shape)


@rule(np.linalg.inv)
def inv(g: Graph, a: Any) -> Any:
    return solve(g, a, np.eye(len(_square_matrix(g, a))))


@rule(np.linalg.slogdet)
def slogdet(g: Graph, a: Any) -> Any:
    a = _square_matrix(g, a)
    factors = g.lu(a.node)
    parity = Symbol.of(g, g("sign", g.slice(factors, factors.size - 1, 1)), ())
    sign = parity * np.prod(np.sign(_pivots(a)))
    return _SlogdetResult(sign, Symbol.of(g, g.log_determinant(a.node), ()))


@rule(np.linalg.det)
def det(g: Graph, a: Any) -> Any:
    sign, logarithm = slogdet(g, a)
    return sign * np.exp(logarithm)


@rule(np.linalg.cholesky)
def cholesky(g: Graph, a: Any) -> Any:
    a = _square_matrix(g, a)
    if a.known() is not None:
        return np.linalg.cholesky(a)
    lower = Symbol.of(g, g.node("cholesky", (a.node,), a.size, len(a)), a.shape)
    g.doubt((~(lower.diagonal() ** 2 > 1e-13 * a.diagonal())).node)
    return lower
