"""Algebra that keeps a value's digits, and saves work. It hides structure, so it is only for
running, and it holds only while each variable is strictly within its bounds."""

import math

from hastings.graph import Node
from hastings.graph.compile.fusion import DEAR
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, rewritten
from hastings.model.rewrites.logarithms import Logarithms

_SHORTEST = 32
_DEEPEST_CHOICE = 6


def simplified(g: ModelGraph, *outputs: Node) -> list[Node]:
    settled = Substitution(g, dict(_settled(g, ancestry(outputs))))
    logarithms = Logarithms(g)
    return rewritten(g, list(map(settled, outputs)), lambda node: _cheaper(g, logarithms(node)))


def _settled(g: ModelGraph, order: list[Node]) -> list[tuple[Node, Node]]:
    """The conditions that are proved, and the nodes that are known in a better form."""
    found = [(node, g.identities[node]) for node in order if node in g.identities]
    for node in order:
        if (
            node.operation.boolean
            and node.operation.jumps
            and (truth := g.interval(node)).low == truth.high
        ):
            # A test for NaN or infinity is there for overflow, of which the proof knows nothing.
            fills = {argument.fill for argument in node.args}
            if not (truth.low and (node.args[0] is node.args[1] or fills & {math.inf, -math.inf})):
                found.append((node, g.expand(g.scalar(truth.low), node.size)))
    return found


def _cheaper(g: ModelGraph, node: Node) -> Node:
    if node.op == "chain" and g.interval(node.args[1]).finite:
        return g("multiply", *node.args)
    if node.op == "where" and node.size > 1:
        return _chosen_first(g, node.args[0], node.args[1], node.args[2]) or node
    return _with_scalars_outside(g, node)


def _chosen_first(
    g: ModelGraph, condition: Node, yes: Node, no: Node, depth: int = 0
) -> Node | None:
    """If both branches apply one dear function, it is applied once to the chosen argument."""
    if yes.op != no.op or not yes.operation.compute or depth > _DEEPEST_CHOICE:
        return None
    differing = [k for k, (a, b) in enumerate(zip(yes.args, no.args, strict=True)) if a is not b]
    if len(differing) != 1:
        return None
    args, (k,) = list(yes.args), differing
    inner = _chosen_first(g, condition, yes.args[k], no.args[k], depth + 1)
    if inner is None and yes.operation.cost < DEAR:
        return None
    args[k] = inner or g("where", condition, yes.args[k], no.args[k])
    return g(yes.op, *args)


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
