"""1 - p without subtracting, for a probability p that may round to 1."""

from collections.abc import Callable
from typing import NamedTuple

from hastings.graph import Node
from hastings.model.expressions.graph import ModelGraph

_DEEPEST = 12


def moved(g: ModelGraph, node: Node, function: Callable[[Node], Node]) -> Node:
    """The same movement of elements, applied to a function of them."""
    steer = node.operation.steer
    return g.rebuilt(node, [a if k == steer else function(a) for k, a in enumerate(node.args)])


class _Sigmoid(NamedTuple):
    """offset + factor * op(x), where op is erfc or the logistic function."""

    offset: float
    factor: float
    op: str
    x: Node

    def mapped(self, offset: float, factor: float) -> "_Sigmoid":
        return self._replace(offset=offset + factor * self.offset, factor=factor * self.factor)

    def from_zero(self, g: ModelGraph) -> Node | None:
        """If one of its limits is 0, the same function as a multiple of one that tends to 0."""
        top, x, factor = 2 if self.op == "erfc" else 1, self.x, self.factor
        if self.offset:
            if self.offset + top * factor:
                return None
            x, factor = g("negative", x), -factor
        decay = [] if self.op == "erfc" else [g("decay", self.x)]
        return g("multiply", factor, g(self.op, x, *decay))


def _sigmoid(g: ModelGraph, node: Node, depth: int = 0) -> _Sigmoid | None:
    op, args = node.op, node.args
    if op in ("erfc", "logistic"):
        return _Sigmoid(0, 1, op, args[0])
    if op == "erf":
        return _Sigmoid(1, -1, "erfc", args[0])
    if op == "tanh":
        return _Sigmoid(-1, 2, "logistic", g("multiply", 2.0, args[0]))
    if op not in ("add", "subtract", "multiply", "divide", "negative") or depth > _DEEPEST:
        return None
    first, last = args[0].fill, args[-1].fill
    if len(args) != (first is not None) + (last is not None) + 1:  # Just one is not a number.
        return None
    if (inner := _sigmoid(g, args[first is not None], depth + 1)) is None:
        return None
    number = (last if first is None else first) or 0.0
    if op == "divide":
        return inner.mapped(0, 1 / last) if last else None
    if op == "subtract":
        return inner.mapped(-number, 1) if first is None else inner.mapped(number, -1)
    return inner.mapped(*{"add": (number, 1), "multiply": (0, number), "negative": (0, -1)}[op])


def from_zero(g: ModelGraph, node: Node) -> Node | None:
    """Such as erfc(-x) / 2 for (1 + erf(x)) / 2, whose lower tail has cancelled."""
    sigmoid = _sigmoid(g, node)
    return sigmoid.from_zero(g) if sigmoid and sigmoid.offset else None


def complement(g: ModelGraph, node: Node, depth: int = 0) -> Node | None:
    """None if there is no better way than to subtract."""
    op, args = node.op, node.args
    if sigmoid := _sigmoid(g, node):
        return sigmoid.mapped(1, -1).from_zero(g)
    if op == "exp":
        return g("negative", g("expm1", args[0]))
    if op == "negative" and args[0].op == "expm1":
        return g("exp", args[0].args[0])
    if node.operation.algebra != "moves" or depth > _DEEPEST:
        return None
    better = {part: complement(g, part, depth + 1) for part in node.carried}
    if not any(better.values()):
        return None
    return moved(g, node, lambda part: better[part] or g("subtract", 1.0, part))
