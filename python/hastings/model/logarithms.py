"""Takes logarithms and complements before the underflow or rounding that would lose them.

Every step is an identity of the extended reals, so log(exp(u) * w) becomes u + log(w) only where
w is proved not to be negative.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from hastings.graph import Node
from hastings.model.expressions import ModelGraph

_MOVING = ("copy", "slice", "gather", "take")
_DEEPEST = 12  # Past this many steps from an exponential, logarithms cost more than they save.


class _Carrier(NamedTuple):
    """Of a node that is at least 0 or NaN, and whose logarithm is known without taking it. That of
    a `pure` one takes no other logarithm either."""

    depth: int
    pure: bool


class Logarithms:
    """A rule for `rewritten`."""

    def __init__(self, g: ModelGraph) -> None:
        self.g = g
        self._carriers: dict[Node, _Carrier | None] = {}
        self._logs: dict[Node, Node] = {}

    def __call__(self, node: Node) -> Node:
        g, op, args = self.g, node.op, node.args
        if op in ("log1p", "sum_log1p"):
            rest = self._complement(g("negative", args[0]))
            if rest is None or not self._carrier(rest):
                return node
            return self._log(rest) if op == "log1p" else g.sum(self._log(rest))
        if op == "subtract" and args[0].fill == 1:
            return self._complement(args[1]) or node
        if op == "divide" and (logit := self._logit(*args)):
            return g("logistic", logit, g("decay", logit))
        if not any(map(self._carrier, args)):
            return node
        if op in ("log", "sum_log"):
            return self._log(args[0]) if op == "log" else g.sum(self._log(args[0]))
        if self._is_ratio_of_exponentials(node) or (op == "power" and self._carrier(node)):
            return g("exp", self._log(node))
        if op == "equal" and args[0] is args[1]:
            return g(op, *map(self._log, args))
        if op in ("less", "less_equal", "equal") and 0 in (args[0].fill, args[1].fill):
            return g.expand(g(op, *map(self._log, args)), node.size)
        return node

    def _is_ratio_of_exponentials(self, node: Node) -> bool:
        """Or a product. Its factors may overflow and underflow where it does neither."""
        if node.op not in ("multiply", "divide") or node.args[0] is node.args[1]:
            return False
        return all((carrier := self._carrier(part)) and carrier.pure for part in node.args)

    def _logit(self, above: Node, below: Node) -> Node | None:
        """t, if the ratio is 1 / (1 + exp(-t)) or exp(t) / (1 + exp(t))."""
        for one, odds in (below.args, below.args[::-1]) if below.op == "add" else ():
            if one.fill == 1 and self._carrier(odds) and (above.fill == 1 or above is odds):
                return self._log(odds) if above is odds else self.g("negative", self._log(odds))
        return None

    def _carrier(self, node: Node, depth: int = 0) -> _Carrier | None:
        if node not in self._carriers:
            if depth > _DEEPEST:
                return None
            self._carriers[node] = self._as_carrier(node, depth + 1)
        return self._carriers[node]

    def _as_carrier(self, node: Node, depth: int) -> _Carrier | None:
        op = node.op
        if op in ("exp", "logistic", "erfc"):
            return _Carrier(0, op == "exp")
        if op in (*_MOVING, "sqrt", "power"):
            parts = node.args[:1]
        elif op in ("multiply", "divide", "add", "concatenate", "where"):
            parts = node.args[op == "where" :]
        else:
            return None
        own = [self._carrier(part, depth) for part in parts]
        found = [carrier for carrier in own if carrier]
        if not found or (deepest := max(carrier.depth for carrier in found)) >= _DEEPEST:
            return None
        others = [part for part, carrier in zip(parts, own, strict=True) if not carrier]
        if others and (op == "add" or any(self.g.interval(part).low < 0 for part in others)):
            return None
        if op == "divide" and others == [parts[1]] and self.g.interval(parts[1]).holds(0):
            return None  # It may be -0.
        pure = op != "add" and all(c.pure for c in found) and all(p.constant for p in others)
        return _Carrier(deepest + 1, pure)

    def _log(self, node: Node) -> Node:
        if node not in self._logs:
            self._logs[node] = self._log_of(node) if self._carrier(node) else self.g("log", node)
        return self._logs[node]

    def _log_of(self, node: Node) -> Node:
        g, op, args = self.g, node.op, node.args
        if op == "exp":
            return args[0]
        if op == "logistic":
            return g("negative", g("logaddexp", 0.0, g("negative", args[0]), args[1]))
        if op == "erfc":
            return g("add", math.log(2), g("log_ndtr", g("multiply", -math.sqrt(2), args[0])))
        if op == "sqrt":
            return g("multiply", 0.5, self._log(args[0]))
        if op == "power":  # Both x**0 and 1**y are 1, whatever the other is.
            log = self._log(args[0])
            if g.interval(args[1]).finite:
                return g("multiply" if g.interval(log).finite else "chain", args[1], log)
            return g("where", g("equal", log, 0.0), 0.0, g("chain", args[1], log))
        if op in ("multiply", "divide"):
            return g("add" if op == "multiply" else "subtract", *map(self._log, args))
        if op == "add":
            a, b = map(self._log, args)
            return g("logaddexp", a, b, g("decay", g("gap", a, b)))
        return self._moved(node, self._log)

    def _complement(self, node: Node, depth: int = 0) -> Node | None:
        """1 - node, if there is a better way than to subtract."""
        g, op, args = self.g, node.op, node.args
        if op == "logistic":
            return g(op, g("negative", args[0]), args[1])
        if op == "multiply" and args[0].fill == 0.5 and args[1].op == "erfc":
            return g(op, 0.5, g("erfc", g("negative", args[1].args[0])))
        if op == "exp":
            return g("negative", g("expm1", args[0]))
        if op == "negative" and args[0].op == "expm1":
            return g("exp", args[0].args[0])
        if op not in (*_MOVING, "concatenate", "where") or depth > _DEEPEST:
            return None
        parts = args[:1] if op in _MOVING else args[op == "where" :]
        better = {part: self._complement(part, depth + 1) for part in parts}
        if not any(better.values()):
            return None
        return self._moved(node, lambda part: better[part] or g("subtract", 1.0, part))

    def _moved(self, node: Node, function: Callable[[Node], Node]) -> Node:
        """The same movement of elements, applied to a function of them."""
        steering = {1} if node.op in _MOVING else {0} if node.op == "where" else set()
        args = [a if k in steering else function(a) for k, a in enumerate(node.args)]
        return self.g.rebuilt(node, args)
