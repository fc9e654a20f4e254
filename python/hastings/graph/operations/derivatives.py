"""The rules of reverse-mode differentiation. Each gives what operand `k` of `node` gets of `seed`,
the adjoint of `node`, or None if it gets nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hastings.graph.gradient import Sweep
    from hastings.graph.nodes import Graph, Node

Rule = Callable[["Sweep", "Node", int, "Node"], "Node | None"]


class Unsupported(Exception):
    """Something that the graph cannot express."""


def square(g: Graph, x: Node) -> Node:
    return g("multiply", x, x)


def slope(of: Callable[[Graph, Node, Node], Node]) -> Rule:
    """For y = f(x), from `of(graph, x, y)`, the derivative of f."""
    return lambda s, node, k, seed: s.times(seed, of(s.graph, node.args[0], node))


def bell(sign: float) -> Rule:
    height = sign * 2 / math.sqrt(math.pi)
    return slope(lambda g, x, y: g("multiply", height, g("exp", g("negative", square(g, x)))))


def over_root(numerator: float, of_square: Callable[[Graph, Node], Node]) -> Rule:
    return slope(lambda g, x, y: g("divide", numerator, g("sqrt", of_square(g, square(g, x)))))


def normal_hazard(g: Graph, x: Node, log_tail: Node) -> Node:
    ratio = g("exp", g("subtract", g("multiply", -0.5, square(g, x)), log_tail))
    return g("divide", ratio, math.sqrt(2 * math.pi))


def passed(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return seed


def negated(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.graph("negative", seed)


def difference(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.graph("negative", seed) if k else seed


def product(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    if node.args[0] is node.args[1]:
        return None if k else s.times(s.graph("multiply", 2.0, seed), node.args[0])
    return s.times(seed, node.args[1 - k])


def quotient(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, share = s.graph, s.over(seed, node.args[1])
    if k == 0:
        return share
    term = s.times(share, node)
    return g("negative", g.sum(term) if node.args[1].size == 1 else term)


def remainder(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.times(seed, s.graph("negative", s.graph("floor_divide", *node.args))) if k else seed


def power(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (a, b) = s.graph, node.args
    if k:
        return s.times(seed, g("chain", node, g("log", a)))
    return s.times(seed, g("chain", b, g("power", a, g("subtract", b, 1.0))))


def hypot(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.times(seed, s.graph("chain", node.args[k], s.graph("divide", 1.0, node)))


def arctan2(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (a, b) = s.graph, node.args
    return s.times(
        seed, g("divide", g("negative", a) if k else b, g("add", square(g, a), square(g, b)))
    )


def log(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.over(seed, node.args[0])


def log1p(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.over(seed, s.graph("add", node.args[0], 1.0))


def log1p_square(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (x,) = s.graph, node.args
    return s.over(s.times(g("multiply", 2.0, seed), x), g("add", square(g, x), 1.0))


def logistic(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    g, decay = s.graph, node.args[1]
    return None if k else s.times(seed, g("divide", decay, square(g, g("add", 1.0, decay))))


def logaddexp(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    g, args = s.graph, node.args
    return None if k == 2 else s.times(seed, g("logistic", g("gap", args[k], args[1 - k]), args[2]))


def gamma_tail(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    """The point's logarithm, which is the last operand, gets all of it."""
    if k == 1:
        return None
    ratio = _density_over_tail(s.graph, node, k, node.args[1])
    return s.times(seed, s.graph("negative", ratio) if node.op == "log_gamma_above" else ratio)


def beta_tail(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (a, b, logit) = s.graph, node.args
    falling = g("multiply", total := g("add", a, b), g("logaddexp", 0.0, logit, g("decay", logit)))
    falling = g("add", falling, g("subtract", g("gammaln", b), g("gammaln", total)))
    return s.times(seed, _density_over_tail(g, node, k, falling))


def _density_over_tail(g: Graph, tail: Node, k: int, falling: Node) -> Node:
    if k != 2:
        raise Unsupported(f"{tail.op} has no derivative in its shapes")
    a, _, place = tail.args
    front = g("subtract", g("multiply", a, place), g("add", falling, g("gammaln", a)))
    return g("exp", g("subtract", front, tail))


def choice(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    if k == 0:
        return None
    if node.args[3 - k].fill == -math.inf:
        return seed
    return s.graph("where", node.args[0], *((seed, 0.0) if k == 1 else (0.0, seed)))


def extreme(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    first_loses = s.graph("less", *(node.args if node.op == "maximum" else node.args[::-1]))
    return s.graph("where", first_loses, *((seed, 0.0) if k else (0.0, seed)))


def concatenate(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.graph.slice(seed, s.graph.offsets(node)[k], node.args[k].size)


def gather(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.graph.scatter(seed, node.args[1].data, node.args[0].size)


def scatter(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    return s.graph.gather(seed, node.args[1].data)


def take(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    source, index = node.args
    return None if k else s.graph.node("put", (seed, index), source.size, source.size)


def cumsum(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, backwards = s.graph, np.arange(node.size).reshape(-1, node.extent[0])[:, ::-1]
    return g.gather(g.cumsum(g.gather(seed, backwards), node.extent[0]), backwards)


def matvec(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    matrix, vector = node.args
    symmetric = node.size == vector.size and _is_symmetric(matrix, node.size)
    return s.graph.matvec(matrix, seed, transposed=node.op == "matvec" and not symmetric)


def _is_symmetric(matrix: Node, n: int) -> bool:
    """Up to the rounding that an inversion leaves."""
    table = matrix.data.reshape(n, n)
    scales = np.sqrt(np.abs(table.diagonal()))
    return bool((np.abs(table - table.T) <= 1e-11 * np.outer(scales, scales)).all())


def matmul(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (a, b), (rows, inner, columns) = s.graph, node.args, node.extent
    if k:
        return g.matmul(g.transpose(a, rows, inner), seed, inner, rows, columns)
    return g.matmul(seed, g.transpose(b, inner, columns), rows, columns, inner)


def lu(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    """Its adjoint is that of the matrix; see `solve`."""
    return s.graph.slice(seed, 0, node.args[0].size)


def solve(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (n, width) = s.graph, node.extent
    right = g.solve(g.transpose(node.args[0].args[0], n, n), seed)
    if k:
        return right
    outer = g.matmul(right, g.transpose(node, n, width), n, width, n)
    return g.concatenate([g("negative", outer), g.constant(np.zeros(n + 1))])


def substitute(s: Sweep, node: Node, k: int, seed: Node) -> Node:
    g, (n, width, transposed) = s.graph, node.extent
    right = g.substitute(node.args[0], seed, not transposed)
    if k:
        return right
    a, b = (node, right) if transposed else (right, node)
    outer = g.matmul(a, g.transpose(b, n, width), n, width, n)
    return g("multiply", g.constant(-np.tri(n)), outer)


def log_determinant(s: Sweep, node: Node, k: int, seed: Node) -> Node | None:
    g, n = s.graph, math.isqrt(node.args[1].size)
    inverse = g.solve(node.args[1], g.constant(np.eye(n)))
    return s.times(seed, g.transpose(inverse, n, n)) if k else None


def cholesky(s: Sweep, lower: Node, k: int, seed: Node) -> Node:
    """Murray (2016), Differentiation of the Cholesky decomposition."""
    g, n = s.graph, lower.extent[0]
    half_lower = g.constant(np.tri(n) - 0.5 * np.eye(n))
    upper = g.transpose(lower, n, n)
    inner = g("multiply", half_lower, g.matmul(upper, seed, n, n, n))
    whole = g.substitute(lower, g.transpose(g.substitute(lower, inner, True), n, n), True)
    return g("multiply", half_lower, g("add", whole, g.transpose(whole, n, n)))
