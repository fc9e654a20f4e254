"""Trades operations for cheaper ones that differ only in rounding."""

import itertools
from collections import Counter
from collections.abc import Sequence

from hastings.graph.nodes import Graph, Node, ancestry

_SHORTEST_DIVIDED = 8
_LONGEST_INVERTED = 1 << 16  # The reciprocals of data take as much memory again.


def fused(outputs: Sequence[Node]) -> list[Node]:
    """The outputs of a copy of the graph, which is only for running."""
    order = ancestry(outputs)
    uses = Counter([argument for node in order for argument in node.args] + list(outputs))
    g = Graph(itertools.count(order[-1].number + 1))
    copies: dict[Node, Node] = {}
    for node in order:
        op, args = node.op, tuple([copies[argument] for argument in node.args])
        if op == "divide" and _has_cheap_reciprocal(args[1], node.size):
            op, args = "multiply", (args[0], g("divide", 1.0, args[1]))
        elif op == "where" and args[0].op == "equal" and args[0].args == (args[1], args[1]):
            op, args = "or_else", args[1:]
        elif op == "add":
            for k, product in enumerate(args):
                if product.op == "multiply" and (uses[node.args[k]], product.size) == (
                    1,
                    node.size,
                ):
                    op, args = "multiply_add", (*product.args, args[1 - k])
                    break
        copies[node] = g.node(op, args, node.size, *node.extent) if args else node
    return [copies[node] for node in outputs]


def _has_cheap_reciprocal(divisor: Node, size: int) -> bool:
    if size < _SHORTEST_DIVIDED:
        return False
    if divisor.constant:
        return divisor.size <= _LONGEST_INVERTED and abs(divisor.data).min() > 1e-300
    return divisor.size == 1
