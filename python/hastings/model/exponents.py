"""Cancels logarithms and powers against the exponentials of log links."""

import numpy as np

from hastings.graph import Node
from hastings.model.expressions import ModelGraph, rewritten


def cancelled(g: ModelGraph, output: Node) -> Node:
    """The same value, short of overflow. It hides structure, so it is only for running."""
    exponents: dict[Node, Node] = {}  # The logarithm of each node that is known to be positive.

    def exponent(node: Node) -> Node | None:
        if node.constant and (node.data > 0).all() and np.isfinite(node.data).all():
            return g("log", node)
        return exponents.get(node)

    def simpler(node: Node) -> Node:
        op, args = node.op, node.args
        if op == "exp":
            exponents[node] = args[0]
        elif not any(argument in exponents for argument in args):
            return node
        elif op in ("log", "sum_log"):
            return exponents[args[0]] if op == "log" else g.sum(exponents[args[0]])
        elif op == "power" and args[0] in exponents:
            return simpler(g("exp", g("multiply", args[1], exponents[args[0]])))
        elif op == "sqrt":
            exponents[node] = g("multiply", 0.5, exponents[args[0]])
        elif op in ("multiply", "divide") and (a := exponent(args[0])) and (b := exponent(args[1])):
            exponents[node] = g("add" if op == "multiply" else "subtract", a, b)
        elif op == "equal" and args[0] is args[1]:
            return g.constant(np.ones(node.size))
        elif op == "maximum" and args[1].fill == 0:
            return args[0]
        elif op in ("less", "less_equal") and 0 in (args[0].fill, args[1].fill):
            return g.constant(np.full(node.size, float(args[0].fill == 0)))
        return node

    return rewritten(g, [output], simpler)[0]
