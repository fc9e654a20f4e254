"""Algebra that keeps a value's digits, and saves work. It hides structure, so it is only for
running, and it holds only while each variable is strictly within its bounds."""

import math

from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions import ModelGraph, Substitution, rewritten
from hastings.model.logarithms import Logarithms

_SHORTEST = 32
_COMPARISONS = ("less", "less_equal", "equal")


def simplified(g: ModelGraph, *outputs: Node) -> list[Node]:
    settled = Substitution(g, dict(_settled(g, ancestry(outputs))))
    logarithms = Logarithms(g)
    return rewritten(g, list(map(settled, outputs)), lambda node: _cheaper(g, logarithms(node)))


def _settled(g: ModelGraph, order: list[Node]) -> list[tuple[Node, Node]]:
    """The conditions that are proved, and the nodes that are known in a better form."""
    found = [(node, g.identities[node]) for node in order if node in g.identities]
    for node in order:
        if node.op in _COMPARISONS and (truth := g.interval(node)).low == truth.high:
            # A test for NaN or infinity is there for overflow, of which the proof knows nothing.
            fills = {argument.fill for argument in node.args}
            if not (truth.low and (node.args[0] is node.args[1] or fills & {math.inf, -math.inf})):
                found.append((node, g.expand(g.scalar(truth.low), node.size)))
    return found


def _cheaper(g: ModelGraph, node: Node) -> Node:
    if node.op == "chain" and g.interval(node.args[1]).finite:
        return g("multiply", *node.args)
    return _with_scalars_outside(g, node)


def _with_scalars_outside(g: ModelGraph, node: Node) -> Node:
    """Takes them out of the squares and products of arrays, where they can be combined."""
    if node.op not in ("multiply", "dot") or max(a.size for a in node.args) < _SHORTEST:
        return node
    (first, a), (last, b) = (_factors(g, argument) for argument in node.args)
    if first and first is last and a.fill != 1:
        square = g("multiply", first, last)
        return g("multiply", g("multiply", a, b), g.sum(square) if node.op == "dot" else square)
    if node.op == "multiply" and not (first and last) and 1 not in (a.fill, b.fill):
        return g("multiply", g("multiply", a, b), first or last or 1.0)
    return node


def _factors(g: ModelGraph, node: Node) -> tuple[Node | None, Node]:
    """An array, if there is one, and a scalar."""
    if node.size == 1:
        return None, node
    if node.op in ("multiply", "divide") and node.args[1].size == 1:
        return node.args[0], g(node.op, 1.0, node.args[1])
    if node.op == "multiply" and node.args[0].size == 1:
        return node.args[1], node.args[0]
    return node, g.scalar(1.0)
