"""Reverse-mode differentiation, as a pass that adds nodes to the graph."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from hastings.graph.nodes import Graph, Node, Unsupported, ancestry

_FLAT = frozenset(
    ["less", "less_equal", "equal", "and", "or", "not", "sign", "floor", "rint", "floor_divide"]
) | {"search", "fixed", "scatter_maximum"}  # The last only sets a scale, which then cancels.
# Operations that ignore some elements of their operands, which may then hold anything.
_SELECTING = frozenset(["where", "maximum", "minimum", "slice", "gather", "take", "chain"]) | {
    "logaddexp",
    "sum_logaddexp",
}


def _square(g: Graph, x: Node) -> Node:
    return g("multiply", x, x)


def _bell(g: Graph, x: Node, sign: float) -> Node:
    return g("multiply", sign * 2 / math.sqrt(math.pi), g("exp", g("negative", _square(g, x))))


def _over_root(g: Graph, numerator: float, radicand: Node) -> Node:
    return g("divide", numerator, g("sqrt", radicand))


# The derivative of y = f(x), for each f of one operand.
_SLOPES: dict[str, Callable[[Graph, Node, Node], Node]] = {
    "absolute": lambda g, x, y: g("sign", x),
    "sqrt": lambda g, x, y: g("divide", 0.5, y),
    "exp": lambda g, x, y: y,
    "expm1": lambda g, x, y: g("exp", x),
    "log2": lambda g, x, y: g("divide", 1 / math.log(2), x),
    "log10": lambda g, x, y: g("divide", 1 / math.log(10), x),
    "cbrt": lambda g, x, y: g("divide", 1 / 3, _square(g, y)),
    "sin": lambda g, x, y: g("cos", x),
    "cos": lambda g, x, y: g("negative", g("sin", x)),
    "tan": lambda g, x, y: g("add", 1.0, _square(g, y)),
    "sinh": lambda g, x, y: g("cosh", x),
    "cosh": lambda g, x, y: g("sinh", x),
    "tanh": lambda g, x, y: g("subtract", 1.0, _square(g, y)),
    "arcsin": lambda g, x, y: _over_root(g, 1.0, g("subtract", 1.0, _square(g, x))),
    "arccos": lambda g, x, y: _over_root(g, -1.0, g("subtract", 1.0, _square(g, x))),
    "arctan": lambda g, x, y: g("divide", 1.0, g("add", 1.0, _square(g, x))),
    "arcsinh": lambda g, x, y: _over_root(g, 1.0, g("add", _square(g, x), 1.0)),
    "arccosh": lambda g, x, y: _over_root(g, 1.0, g("subtract", _square(g, x), 1.0)),
    "arctanh": lambda g, x, y: g("divide", 1.0, g("subtract", 1.0, _square(g, x))),
    "erf": lambda g, x, y: _bell(g, x, 1),
    "erfc": lambda g, x, y: _bell(g, x, -1),
    "log1p_remainder": lambda g, x, y: g("divide", x, g("subtract", -1.0, x)),
    "log_poisson_peak": lambda g, x, y: g("log_poisson_peak_slope", x),
    "gammaln": lambda g, x, y: g("digamma", x),
    "gamma": lambda g, x, y: g("multiply", y, g("digamma", x)),
    "log_ndtr": lambda g, x, y: g(
        "divide",
        g("exp", g("subtract", g("multiply", -0.5, _square(g, x)), y)),
        math.sqrt(2 * math.pi),
    ),
}


_TAILS = ("log_gamma_below", "log_gamma_above", "log_beta_below")


def _tail_slope(g: Graph, tail: Node) -> Node:
    """Along the last operand, which is the logarithm or the logit of the point."""
    a, b, place = tail.args
    if tail.op == "log_beta_below":
        total = g("add", a, b)
        falling = g("multiply", total, g("logaddexp", 0.0, place, g("decay", place)))
        falling = g("add", falling, g("subtract", g("gammaln", b), g("gammaln", total)))
    else:
        falling = b
    front = g("subtract", g("multiply", a, place), g("add", falling, g("gammaln", a)))
    ratio = g("exp", g("subtract", front, tail))
    return g("negative", ratio) if tail.op == "log_gamma_above" else ratio


def gradient(graph: Graph, output: Node, variable: Node) -> Node:
    """The gradient of a scalar, wherever that is finite. Raises `Unsupported` if an operation on
    the way has no derivative."""
    return _Sweep(graph).run(output, variable)


class _Sweep:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.terms: dict[Node, list[Node]] = defaultdict(list)
        self.pieces: dict[Node, list[tuple[int, Node]]] = defaultdict(list)
        # Where an adjoint can be 0 because the element went unused, a NaN slope must not count.
        self.masked: set[Node] = set()
        self.masking = False

    def run(self, output: Node, variable: Node) -> Node:
        g = self.graph
        order = ancestry([output])
        live = {variable}
        for node in order:
            if node.op not in _FLAT and not live.isdisjoint(node.args):
                live.add(node)
        self.terms[output].append(g.scalar(1.0))
        for node in reversed(order):
            if node is variable or node not in live or (seed := self._total(node)) is None:
                continue
            self.masking = node in self.masked
            if self.masking or (node.op in _SELECTING and not _is_guard(node, seed)):
                self.masked.update(node.args)
            if node.op == "slice":
                self.pieces[node.args[0]].append((node.extent[0], seed))
                continue
            for k, argument in enumerate(node.args):
                if argument in live and (term := self._pull_back(node, k, seed)) is not None:
                    self.terms[argument].append(
                        g.sum(term) if argument.size == 1 else g.expand(term, argument.size)
                    )
        return self._total(variable) or g.constant(np.zeros(variable.size))

    def _total(self, node: Node) -> Node | None:
        g = self.graph
        terms = self.terms.pop(node, [])
        pieces = sorted(self.pieces.pop(node, []), key=lambda piece: piece[0])
        while pieces:  # Slices that do not overlap are laid side by side.
            parts, end, overlapping = [], 0, []
            for start, piece in pieces:
                if start < end:
                    overlapping.append((start, piece))
                    continue
                parts += [g.constant(np.zeros(start - end)), piece] if start > end else [piece]
                end = start + piece.size
            terms.append(g.concatenate([*parts, g.constant(np.zeros(node.size - end))]))
            pieces = overlapping
        return functools.reduce(lambda a, b: g("add", a, b), terms) if terms else None

    def _times(self, seed: Node, slope: Node) -> Node:
        if seed.fill == -1:
            return self.graph("negative", self.graph.expand(slope, max(seed.size, slope.size)))
        harmless = not self.masking or (slope.constant and np.isfinite(slope.data).all())
        return self.graph("multiply" if harmless else "chain", seed, slope)

    def _over(self, seed: Node, divisor: Node) -> Node:
        if self.masking or divisor.constant or divisor.size < seed.size:
            return self._times(seed, self.graph("divide", 1.0, divisor))
        return self.graph("divide", seed, divisor)

    def _pull_back(self, node: Node, k: int, seed: Node) -> Node | None:
        """What operand `k` gets of `seed`, the adjoint of `node`."""
        g, op, args = self.graph, node.op, node.args
        x = args[k]
        if op in _SLOPES:
            return self._times(seed, _SLOPES[op](g, x, node))
        if op in ("add", "copy", "sum") or (k == 0 and op in ("subtract", "gap", "remainder")):
            return seed
        if op in ("negative", "subtract", "gap"):
            return g("negative", seed)
        if op in ("multiply", "dot", "chain"):
            if args[0] is args[1]:
                return None if k else self._times(g("multiply", 2.0, seed), x)
            return self._times(seed, args[1 - k])
        if op in ("log", "sum_log"):
            return self._over(seed, x)
        if op in ("log1p", "sum_log1p"):
            return self._over(seed, g("add", x, 1.0))
        if op in ("log1p_square", "sum_log1p_square"):
            return self._over(
                self._times(g("multiply", 2.0, seed), x), g("add", _square(g, x), 1.0)
            )
        if op in _TAILS and k > (op == "log_beta_below"):
            return self._times(seed, _tail_slope(g, node)) if k == 2 else None
        if op == "divide":
            share = self._over(seed, args[1])
            if k == 0:
                return share
            term = self._times(share, node)
            return g("negative", g.sum(term) if x.size == 1 else term)
        if op == "where":
            if k == 0:
                return None
            if args[3 - k].fill == -math.inf:
                return seed
            return g("where", args[0], *((seed, 0.0) if k == 1 else (0.0, seed)))
        if op in ("maximum", "minimum"):
            first_loses = g("less", *(args if op == "maximum" else args[::-1]))
            return g("where", first_loses, *((seed, 0.0) if k else (0.0, seed)))
        if op in ("logaddexp", "sum_logaddexp", "logistic"):
            return None if k == len(args) - 1 else self._times(seed, self._weight(node, k))
        if op in ("power", "arctan2", "hypot", "remainder"):
            return self._times(seed, self._partial(node, k))
        return self._through_array(node, k, seed)

    def _weight(self, node: Node, k: int) -> Node:
        g, decay = self.graph, node.args[-1]
        if node.op == "logistic":
            return g("divide", decay, _square(g, g("add", 1.0, decay)))
        return g("logistic", g("gap", node.args[k], node.args[1 - k]), decay)

    def _partial(self, node: Node, k: int) -> Node:
        g, (a, b) = self.graph, node.args
        if node.op == "power":
            if k:
                return g("chain", node, g("log", a))
            return g("chain", b, g("power", a, g("subtract", b, 1.0)))
        if node.op == "arctan2":
            return g("divide", g("negative", a) if k else b, g("add", _square(g, a), _square(g, b)))
        if node.op == "hypot":
            return g("chain", node.args[k], g("divide", 1.0, node))
        return g("negative", g("floor_divide", a, b))

    def _through_array(self, node: Node, k: int, seed: Node) -> Node | None:
        g, op, args = self.graph, node.op, node.args
        if op == "concatenate":
            return g.slice(seed, g.offsets(node)[k], args[k].size)
        if op == "gather":
            return g.scatter(seed, args[1].data, args[0].size)
        if op == "scatter":
            return g.gather(seed, args[1].data)
        if op == "take":
            return None if k else g.node("put", (seed, args[1]), args[0].size, args[0].size)
        if op == "cumsum":
            backwards = np.arange(node.size).reshape(-1, node.extent[0])[:, ::-1]
            return g.gather(g.cumsum(g.gather(seed, backwards), node.extent[0]), backwards)
        if op in ("matvec", "vecmat"):
            symmetric = node.size == args[1].size and _is_symmetric(args[0], node.size)
            return g.matvec(args[0], seed, transposed=op == "matvec" and not symmetric)
        if op == "matmul":
            rows, inner, columns = node.extent
            if k:
                return g.matmul(g.transpose(args[0], rows, inner), seed, inner, rows, columns)
            return g.matmul(seed, g.transpose(args[1], inner, columns), rows, columns, inner)
        if op == "lu":  # Its adjoint is that of the matrix; see "solve".
            return g.slice(seed, 0, args[0].size)
        if op == "solve":
            n, width = node.extent
            right = g.solve(g.transpose(args[0].args[0], n, n), seed)
            if k:
                return right
            outer = g.matmul(right, g.transpose(node, n, width), n, width, n)
            return g.concatenate([g("negative", outer), g.constant(np.zeros(n + 1))])
        if op == "substitute":
            n, width, transposed = node.extent
            right = g.substitute(args[0], seed, not transposed)
            if k:
                return right
            a, b = (node, right) if transposed else (right, node)
            outer = g.matmul(a, g.transpose(b, n, width), n, width, n)
            return g("multiply", g.constant(-np.tri(n)), outer)
        if op == "log_determinant":
            n = math.isqrt(args[1].size)
            inverse = g.solve(args[1], g.constant(np.eye(n)))
            return self._times(seed, g.transpose(inverse, n, n)) if k else None
        if op == "cholesky":
            return self._through_cholesky(node, seed)
        raise Unsupported(f"{op} has no derivative")

    def _through_cholesky(self, lower: Node, seed: Node) -> Node:
        """Murray (2016), Differentiation of the Cholesky decomposition."""
        g, n = self.graph, lower.extent[0]
        half_lower = g.constant(np.tri(n) - 0.5 * np.eye(n))
        upper = g.transpose(lower, n, n)
        inner = g("multiply", half_lower, g.matmul(upper, seed, n, n, n))
        whole = g.substitute(lower, g.transpose(g.substitute(lower, inner, True), n, n), True)
        return g("multiply", half_lower, g("add", whole, g.transpose(whole, n, n)))


def _is_guard(node: Node, seed: Node) -> bool:
    """A choice of -inf that passes straight to the output, where no gradient is needed."""
    return node.op == "where" and seed.constant and any(a.fill == -math.inf for a in node.args)


def _is_symmetric(matrix: Node, n: int) -> bool:
    """Up to the rounding that an inversion leaves."""
    table = matrix.data.reshape(n, n)
    scales = np.sqrt(np.abs(table.diagonal()))
    return bool((np.abs(table - table.T) <= 1e-11 * np.outer(scales, scales)).all())
