"""Takes logarithms before the underflow, overflow or rounding that would lose them.

Every step is an identity of the extended reals, so log(exp(u) * w) becomes u + log(w) only where
w is proved not to be negative.
"""

import math
from typing import NamedTuple

import numpy as np

from hastings.graph import Node
from hastings.model.expressions.graph import ModelGraph
from hastings.model.rewrites.complements import complement, from_zero, moved

_BASES = {"log": math.e, "sum_log": math.e, "log2": 2.0, "log10": 10.0}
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
            log = self._log_one_plus(args[0])
            return node if log is None else log if op == "log1p" else g.sum(log)
        if exact := from_zero(g, node) or (op == "subtract" and self._difference(*args)):
            return exact
        if op == "divide" and (logit := self._logit_of_ratio(*args)):
            return g("logistic", logit, g("decay", logit))
        if not any(map(self._carrier, args)):
            return node
        if op in _BASES:
            log = g("divide", self._log(args[0]), math.log(_BASES[op]))
            return g.sum(log) if op == "sum_log" else log
        if self._is_ratio_of_exponentials(node) or (op == "power" and self._carrier(node)):
            return g("exp", self._log(node))
        if op in ("less", "less_equal", "equal") and all(
            a.fill == 0 or self._carrier(a) for a in args
        ):
            logits = [self._logit(a) for a in args] if args[0] is not args[1] else [None]
            return g.expand(g(op, *(logits if all(logits) else map(self._log, args))), node.size)
        return node

    def _log_one_plus(self, x: Node) -> Node | None:
        g = self.g
        if self._carrier(x):
            return g("logaddexp", 0.0, log := self._log(x), g("decay", log))
        if (rest := complement(g, p := g("negative", x))) is None:
            return None
        if self._carrier(rest):
            return self._log(rest)
        return g("where", g("less", p, 0.5), g("log1p", x), g("log", rest))

    def _difference(self, a: Node, b: Node) -> Node | None:
        """Of probabilities near 1, from their complements."""
        g = self.g
        if a.fill == 1:
            return complement(g, b)
        if self._logit(a) and self._logit(b):
            rests = (complement(g, p) or p for p in (b, a))
            return g("where", g("less", b, 0.5), g("subtract", a, b), g("subtract", *rests))
        return None

    def _logit(self, p: Node) -> Node | None:
        """Of a probability whose two tails both carry their logarithms."""
        rest = complement(self.g, p) if self._carrier(p) else None
        if rest is None or not self._carrier(rest):
            return None
        return (
            p.args[0] if p.op == "logistic" else self.g("subtract", self._log(p), self._log(rest))
        )

    def _is_ratio_of_exponentials(self, node: Node) -> bool:
        """Or a product. Its factors may overflow and underflow where it does neither."""
        if node.op not in ("multiply", "divide") or node.args[0] is node.args[1]:
            return False
        return all((carrier := self._carrier(part)) and carrier.pure for part in node.args)

    def _logit_of_ratio(self, above: Node, below: Node) -> Node | None:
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
        if op in ("sqrt", "power", "sum", "scatter"):
            parts = node.args[:1]
        elif op in ("multiply", "divide", "add", "dot", "maximum", "minimum"):
            parts = node.args
        elif node.operation.algebra == "moves":
            parts = node.carried
        else:
            return None
        own = [self._carrier(part, depth) for part in parts]
        found = [carrier for carrier in own if carrier]
        if not found or (deepest := max(carrier.depth for carrier in found)) >= _DEEPEST:
            return None
        others = [part for part, carrier in zip(parts, own, strict=True) if not carrier]
        constant = all(part.constant for part in others)
        if (op == "add" and not constant) or any(self.g.interval(part).low < 0 for part in others):
            return None
        if op == "divide" and others == [parts[1]] and self.g.interval(parts[1]).holds(0):
            return None  # It may be -0.
        return _Carrier(deepest + 1, constant and all(carrier.pure for carrier in found))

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
        if op in ("maximum", "minimum"):
            return g(op, *map(self._log, args))
        if node.operation.algebra == "moves":
            return moved(g, node, self._log)
        logs = g("add", *map(self._log, args)) if op == "dot" else self._log(args[0])
        groups = args[1] if op == "scatter" else g.constant(np.zeros(logs.size), np.int64)
        top = g.scatter_maximum(logs, groups, node.size)
        relative = g("exp", g("subtract", logs, g.gather(top, groups.data)))
        return g("add", top, g("log", g.scatter(relative, groups.data, node.size)))
