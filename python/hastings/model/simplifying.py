"""Algebra that keeps a value short of overflow. It hides structure, so it is only for running."""

import numpy as np

from hastings.graph import Node
from hastings.model.expressions import ModelGraph, rewritten, unseen

_SHORTEST = 32
_FINITE = {"leaf", "input", "fixed", "copy", "slice", "gather", "take", "concatenate", "where"}
_FINITE |= {"add", "subtract", "negative", "multiply", "matvec", "vecmat", "matmul", "cumsum"}
_FINITE |= {"absolute", "maximum", "minimum", "exp", "sin", "cos", "tanh", "less", "less_equal"}


def simplified(g: ModelGraph, *outputs: Node) -> list[Node]:
    exponents = _Exponents(g)
    return rewritten(g, outputs, lambda node: _with_scalars_outside(g, exponents.cancelled(node)))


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


class _Exponents:
    """Cancels logarithms and powers against the exponentials of log links."""

    def __init__(self, g: ModelGraph) -> None:
        self.g = g
        self._logs: dict[Node, Node] = {}  # Of the nodes that are exponentials.
        self._finite: dict[Node, bool] = {}

    def cancelled(self, node: Node) -> Node:
        g, op, args, logs = self.g, node.op, node.args, self._logs
        if op == "exp":
            logs[node] = args[0]
        elif not any(argument in logs for argument in args):
            return node
        elif op in ("log", "sum_log"):
            return logs[args[0]] if op == "log" else g.sum(logs[args[0]])
        elif op == "power" and args[0] in logs:
            exponent = g("multiply", args[1], logs[args[0]])
            if not self._is_finite(logs[args[0]]):
                exponent = g("where", g("equal", args[1], 0.0), 0.0, exponent)
            return self.cancelled(g("exp", exponent))
        elif op == "sqrt":
            logs[node] = g("multiply", 0.5, logs[args[0]])
        elif (
            op in ("multiply", "divide") and (a := self._log(args[0])) and (b := self._log(args[1]))
        ):
            logs[node] = g("add" if op == "multiply" else "subtract", a, b)
        elif op == "equal" and args[0] is args[1]:
            log = logs[args[0]]
            return g.constant(np.ones(node.size)) if self._is_finite(log) else g(op, log, log)
        elif op == "maximum" and args[1].fill == 0:
            return args[0]
        elif op in ("less", "less_equal") and 0 in (args[0].fill, args[1].fill):
            first, last = (logs.get(a) or g.scalar(-np.inf) for a in args)
            if not self._is_finite(last if args[0].fill == 0 else first):
                return g.expand(g(op, first, last), node.size)
            return g.constant(np.full(node.size, float(args[0].fill == 0)))
        return node

    def _is_finite(self, output: Node) -> bool:
        """Whether no data or operation on arrays can make it NaN or infinite, short of overflow."""
        finite = self._finite
        for node in unseen(output, finite):
            if node.constant:
                finite[node] = bool(np.isfinite(node.data).all())
            else:
                divisor = node.args[1] if node.op == "divide" else None
                usual = divisor and (divisor.data.all() if divisor.constant else divisor.size == 1)
                safe = bool(usual) or node.op in _FINITE or node.size == 1
                finite[node] = safe and all(finite[argument] for argument in node.args)
        return finite[output] and output.size > 1

    def _log(self, node: Node) -> Node | None:
        if node.constant and (node.data > 0).all() and np.isfinite(node.data).all():
            return self.g("log", node)
        return self._logs.get(node)
