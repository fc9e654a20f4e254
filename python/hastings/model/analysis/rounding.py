"""Finds the logarithms in a density whose arguments have lost their digits.

Just beyond such a point the argument rounds to 0 or overflows, and the density is -inf for no
reason but that. The chains then press against a wall that is not in the model.
"""

from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.rewrites.complements import moved

_CANCELLED = 1e-13  # A sum that is this small beside its terms has three digits left.
_LEAST, _MOST = 1e-305, 1e305
_DEEPEST = 8


def shaken(g: ModelGraph, total: Node) -> Node:
    """The same, with 1 added to each such logarithm. So it differs only if one of them matters."""
    order = [
        node for node in ancestry([total]) if node.op in ("log", "log1p", "sum_log", "sum_log1p")
    ]
    sizes: dict[Node, Node] = {}
    shifted = {}
    for node in order:
        (x,) = node.args
        if x.op == "leaf" and node.op.endswith("log"):
            continue
        size = _size(g, x, sizes)
        if node.op.endswith("1p"):
            x, size = g("add", 1.0, x), g("add", 1.0, size)
        least = g("maximum", g("multiply", _CANCELLED, size), _LEAST)
        lost = g("or", g("less", x, least), g("less", _MOST, x))
        shifted[node] = g("add", node, g.sum(lost) if node.size == 1 else lost)
    return Substitution(g, shifted)(total)


def _size(g: ModelGraph, node: Node, sizes: dict[Node, Node], depth: int = 0) -> Node:
    """What its value would be if nothing in it cancelled."""
    if node not in sizes:

        def inner(part: Node) -> Node:
            return _size(g, part, sizes, depth + 1)

        if depth < _DEEPEST and node.operation.algebra == "moves":
            sizes[node] = moved(g, node, inner)
        elif depth < _DEEPEST and node.op in ("add", "subtract", "multiply"):
            sizes[node] = g("multiply" if node.op == "multiply" else "add", *map(inner, node.args))
        elif depth < _DEEPEST and node.op in ("negative", "divide"):
            sizes[node] = g(
                "divide",
                inner(node.args[0]),
                g("absolute", node.args[-1]) if node.op == "divide" else 1.0,
            )
        else:
            sizes[node] = g("absolute", node)
    return sizes[node]
