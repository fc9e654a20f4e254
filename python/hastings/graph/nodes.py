"""The expression graph. A node is a flat array of doubles; shapes and types belong to `Symbol`."""

import bisect
import itertools
import math
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from hastings.graph.operations import OPERATIONS, Operation
from hastings.graph.operations.derivatives import Unsupported as Unsupported
from hastings.graph.operations.intervals import ANYTHING, Interval


class Node:
    """`number` exceeds that of every argument. A constant has `data`, and a `fill` if all of its
    elements are equal."""

    __slots__ = ("args", "data", "extent", "fill", "number", "op", "size")

    def __init__(
        self, number: int, op: str, args: tuple["Node", ...], size: int, extent: tuple[int, ...]
    ) -> None:
        self.number, self.op, self.args, self.size, self.extent = number, op, args, size, extent
        self.data: Any = None
        self.fill: float | None = None

    @property
    def constant(self) -> bool:
        return self.data is not None

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.op]

    @property
    def carried(self) -> tuple["Node", ...]:
        """The operands whose values it takes, as against one that steers it."""
        steer = self.operation.steer
        return tuple([argument for k, argument in enumerate(self.args) if k != steer])

    def __repr__(self) -> str:
        return f"<Node {self.number}: {self.op}, size {self.size}>"


def counter() -> Iterator[int]:
    """From Python 3.14 on, `itertools.count` cannot be pickled, and a model must be."""
    return iter(range(sys.maxsize))


def ancestry(
    outputs: Iterable[Node], seen: Container[Node] = (), ends: Callable[[Node], bool] | None = None
) -> list[Node]:
    """The nodes that the outputs depend on, themselves included, each after its arguments. It stops
    before the nodes in `seen`, and at those that are `ends`."""
    waiting = [node for node in outputs if node not in seen]
    found = set(waiting)
    while waiting:
        node = waiting.pop()
        for argument in () if ends and ends(node) else node.args:
            if argument not in found and argument not in seen:
                found.add(argument)
                waiting.append(argument)
    return sorted(found, key=lambda node: node.number)


class Graph:
    """Makes nodes, folding constants and sharing equal subexpressions.

    `graph("add", a, 1.0)` applies an elementwise operation. Whoever runs other people's code on
    the graph overrides `refuse`, `decide`, `doubt` and `threshold`.
    """

    largest_factorised = 128  # Beyond this, LAPACK on one matrix beats elimination in lanes.
    mimics_numpy = False  # Whether it stands for a real function, whose every habit it must share.

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._nodes: dict[Any, Node] = {}
        self._arrays: dict[Any, list[Node]] = {}
        self._offsets: dict[Node, list[int]] = {}
        self._numbers = numbers or counter()
        self.intervals: dict[Node, Interval] = {}

    def refuse(self, reason: str) -> NoReturn:
        raise Unsupported(reason)

    def decide(self, condition: Node) -> bool:
        """The way that an `if` goes."""
        self.refuse("a variable has no truth value; use np.where")

    def doubt(self, condition: Node) -> None:
        """Where any element of `condition` holds, Python would raise or differ from the graph."""

    def doubt_index(self, index: Node, length: int) -> None:
        """`index` may be out of range for an axis of this length."""
        self.doubt(self("or", self("less", index, -length), self("less_equal", length, index)))

    def threshold(self, a: Node, b: Node) -> None:
        """A result jumps where `a` meets `b`, so that rounding matters there."""

    def interval(self, output: Node) -> Interval:
        """What can be proved of its values, from the `intervals` that were given for variables."""
        known = self.intervals
        for node in ancestry([output], known):
            rule = node.operation.interval
            if node.constant:
                known[node] = Interval.of(node.data)
            else:
                known[node] = rule(node, [known[a] for a in node.args]) if rule else ANYTHING
        return known[output]

    def node(self, op: str, args: tuple[Node, ...], size: int, *extent: int) -> Node:
        key = (op, args, size, extent)
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = Node(next(self._numbers), op, args, size, extent)
        return found

    def input(self, dim: int) -> Node:
        return self.node("input", (), dim)

    def scalar(self, value: float) -> Node:
        key = value if value and value == value else repr(value)  # -0 is not 0, and NaN is NaN.
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = self._new_constant(np.array([value], float))
        return found

    def constant(self, values: Any, dtype: type = np.float64) -> Node:
        """Read-only arrays are shared, not copied."""
        flat: NDArray[Any] = np.ascontiguousarray(values, dtype).reshape(-1)
        if flat.size == 1 and dtype is np.float64:
            return self.scalar(flat.item())
        sample = flat[:: flat.size // 64 + 1].tobytes()
        similar = self._arrays.setdefault((dtype, flat.size, sample), [])
        for other in similar:
            shared = other.data.ctypes.data == flat.ctypes.data
            if shared or np.array_equal(other.data.view(np.int64), flat.view(np.int64)):
                return other
        borrowed = flat.flags.writeable and np.may_share_memory(flat, values)
        similar.append(self._new_constant(flat.copy() if borrowed else flat))
        return similar[-1]

    def _new_constant(self, flat: NDArray[Any]) -> Node:
        node = Node(next(self._numbers), "constant", (), flat.size, ())
        node.data = flat
        flat.flags.writeable = False
        if flat.size == 1 or (flat.size and flat[0] == flat[-1] and (flat == flat[0]).all()):
            node.fill = float(flat[0])
        return node

    def __call__(self, op: str, *operands: Node | float) -> Node:
        size, variable, args = 1, False, []
        for operand in operands:
            node = operand if isinstance(operand, Node) else self.scalar(float(operand))
            if node.size != 1:
                size = node.size
                node = self.repeated(node) or node
            variable = variable or node.data is None
            args.append(node)
        if size == 0:
            return self.constant([])
        if not variable:
            compute = OPERATIONS[op].compute
            assert compute, f"{op} is not elementwise"
            with np.errstate(all="ignore"):
                result = self.constant(compute(*(node.data for node in args)))
        else:
            result = self._simplified(op, args) or self.node(
                op, tuple(args), 1 if size == 1 else max(node.size for node in args)
            )
        return result if result.size == size else self.expand(result, size)

    def _simplified(self, op: str, args: list[Node]) -> Node | None:
        first, last = args[0], args[-1]
        if op == "where":
            if first.fill is not None or args[1] is last:
                return last if first.fill == 0 else args[1]
        elif (operation := OPERATIONS[op]).neutral is not None:
            if last.fill == operation.neutral:
                return first
            if operation.commutes and first.fill == operation.neutral:
                return last
            if operation.absorbing is not None and operation.absorbing in (first.fill, last.fill):
                return self.scalar(float(operation.absorbing))
        elif op == "chain" and first.constant:
            if first.data.all():
                return self("multiply", first, last)
            return first if first.fill == 0 else None
        elif op == "negative" and first.op == op:
            return first.args[0]
        return None

    def repeated(self, node: Node) -> Node | None:
        """The scalar that `node` merely repeats, if it does."""
        if node.op == "copy":
            return node.args[0]
        return None if node.fill is None else self.scalar(node.fill)

    def expand(self, node: Node, size: int) -> Node:
        """Repeats a scalar."""
        if node.size == size:
            return node
        if node.constant or size == 0:
            return self.constant(np.full(size, node.fill or 0.0))
        return self.node("copy", (node,), size)

    def slice(self, node: Node, start: int, size: int) -> Node:
        if size == node.size:
            return node
        if node.constant or size == 0:
            return self.constant(node.data[start : start + size] if size else [])
        if node.op == "copy":
            return self.expand(node.args[0], size)
        if node.op == "slice":
            return self.slice(node.args[0], start + node.extent[0], size)
        if node.op == "concatenate":
            offsets = self._offsets[node]
            k = bisect.bisect_right(offsets, start) - 1
            if start + size <= offsets[k + 1]:
                return self.slice(node.args[k], start - offsets[k], size)
        return self.node("slice", (node,), size, start)

    def gather(self, node: Node, index: NDArray[np.intp]) -> Node:
        index = index.reshape(-1)
        if node.constant or not index.size:
            return self.constant(node.data[index] if index.size else [])
        if node.size == 1 or node.op == "copy":
            return self.expand(self.repeated(node) or node, index.size)
        if node.op == "gather":
            return self.gather(node.args[0], node.args[1].data[index])
        if index[-1] - index[0] == index.size - 1 and (np.diff(index) == 1).all():
            return self.slice(node, int(index[0]), index.size)
        return self.node("gather", (node, self.constant(index, np.int64)), index.size)

    def scatter(self, node: Node, index: NDArray[np.intp], size: int) -> Node:
        """`size` totals, with each element added to the one that `index` names."""
        index = index.reshape(-1)
        if node.constant:
            return self.constant(np.bincount(index, node.data, size))
        if size == 1:
            return self.sum(node)
        if node.size == 1:
            before = self.constant(np.zeros(index[0]))
            return self.concatenate([before, node, self.constant(np.zeros(size - 1 - index[0]))])
        return self.node("scatter", (node, self.constant(index, np.int64)), size, size)

    def scatter_maximum(self, node: Node, index: Node, size: int) -> Node:
        """The largest of each group that `index` names, and never -inf."""
        if not node.constant:
            return self.node("scatter_maximum", (node, index), size, size)
        tops = np.full(size, np.finfo(float).min)
        np.fmax.at(tops, index.data, node.data)
        return self.constant(tops)

    def take(self, node: Node, index: Node) -> Node:
        """Like `gather`, for an index that may be variable. One out of range gives element 0."""
        if index.constant:
            return self.gather(node, index.data.astype(np.intp))
        return self.node("take", (node, index), index.size, node.size)

    def fixed(self, node: Node) -> Node:
        """The same values, taken as constant by differentiation."""
        return node if node.constant else self.node("fixed", (node,), node.size)

    def rounded(self, node: Node) -> Node:
        """The same values as they were computed, of which no algebra or proof knows anything."""
        return node if node.constant else self.node("rounded", (node,), node.size)

    def scaled(self, total: Node) -> Node:
        """The same values: a sum of exponentials of which the largest is 1, so it needs no care."""
        return total if total.constant else self.node("scaled", (total,), total.size)

    def concatenate(self, parts: Sequence[Node]) -> Node:
        parts = [part for part in parts if part.size]
        if len(parts) == 1:
            return parts[0]
        if all(part.constant for part in parts):
            return self.constant(np.concatenate([[], *(part.data for part in parts)]))
        offsets = [0, *itertools.accumulate(part.size for part in parts)]
        node = self.node("concatenate", tuple(parts), offsets[-1])
        self._offsets[node] = offsets
        return node

    def offsets(self, concatenation: Node) -> list[int]:
        """Where each part starts, and then where the last ends."""
        return self._offsets[concatenation]

    def cumsum(self, node: Node, length: int) -> Node:
        """Along rows of this length."""
        if node.constant:
            return self.constant(node.data.reshape(-1, length).cumsum(axis=1))
        return self.node("cumsum", (node,), node.size, length)

    def sum(self, node: Node, depth: int = 8) -> Node:
        """Moves the sum inwards to meet logarithms and products, which have faster sums."""
        op, args = node.op, node.args
        if node.size == 1:
            return node
        if node.constant:
            return self.scalar(float(node.data.sum()))
        if op == "copy":
            return self("multiply", args[0], node.size)
        if op == "negative":
            return self(op, self.sum(args[0], depth))
        if _has_own_sum(node):
            return self.node(f"sum_{op}", args, 1)
        for factor, rest in (args, args[::-1]) if op == "multiply" else ():
            if factor.size == 1 and _has_own_sum(rest):
                return self(op, factor, self.sum(rest))
            if (
                rest.op == "matvec"
                and factor.constant
                and factor.size > 1
                and _is_finite(factor, rest.args[0])
            ):
                return self.sum(self(op, self.matvec(rest.args[0], factor, True), rest.args[1]))
        if _is_linear(node) and _hides_a_fast_sum(node, depth):
            scaled = op in ("multiply", "divide")
            parts = [part if scaled else self.expand(part, node.size) for part in args]
            return self(op, *(self.sum(part, depth - 1) for part in parts))
        return self.node("dot", args, 1) if op == "multiply" else self.node("sum", (node,), 1)

    def any(self, condition: Node) -> Node:
        return condition if condition.size == 1 else self("less", 0.0, self.sum(condition))

    def matvec(self, matrix: Node, vector: Node, transposed: bool = False) -> Node:
        """A constant matrix, or its transpose, times a vector."""
        other = matrix.size // vector.size
        table = matrix.data.reshape((vector.size, other) if transposed else (other, vector.size))
        if vector.constant:
            return self.constant((table.T if transposed else table) @ vector.data)
        if vector.size == 1 or other == 1:
            product = self("multiply", matrix, vector)
            return self.sum(product) if other == 1 else product
        if vector.op == "multiply" and _is_linear(vector):  # So that P x and P (2 x) are shared.
            factor, rest = vector.args if vector.args[0].constant else vector.args[::-1]
            return self("multiply", factor, self.matvec(matrix, rest, transposed))
        if vector.op == "negative" and other < vector.size:
            return self("negative", self.matvec(matrix, vector.args[0], transposed))
        if transposed and other == vector.size:
            return self.matvec(self.constant(table.T), vector)
        return self.node(
            "vecmat" if transposed else "matvec", (matrix, vector), other, table.shape[1]
        )

    def matmul(self, a: Node, b: Node, rows: int, inner: int, columns: int) -> Node:
        if a.constant and b.constant:
            return self.constant(a.data.reshape(rows, inner) @ b.data.reshape(inner, columns))
        if rows == columns == 1:
            return self.sum(self("multiply", a, b))
        if a.constant and columns == 1:
            return self.matvec(a, b)
        if b.constant and rows == 1:
            return self.matvec(b, a, transposed=True)
        return self.node("matmul", (a, b), rows * columns, rows, inner, columns)

    def transpose(self, node: Node, rows: int, columns: int) -> Node:
        return self.gather(node, np.arange(node.size).reshape(rows, columns).T)

    def lu(self, matrix: Node) -> Node:
        """Both factors in one matrix, then the order of the rows, then the sign of that order."""
        n = math.isqrt(matrix.size)
        return self.node("lu", (matrix,), n * n + n + 1, n)

    def solve(self, matrix: Node, right: Node) -> Node:
        n = math.isqrt(matrix.size)
        width = right.size // n
        if matrix.constant:
            inverse = self.constant(np.linalg.inv(matrix.data.reshape(n, n)))
            return self.matmul(inverse, right, n, n, width)
        return self.node("solve", (self.lu(matrix), right), right.size, n, width)

    def substitute(self, lower: Node, right: Node, transposed: bool = False) -> Node:
        """Like `solve`, for a lower triangular matrix or its transpose."""
        n = math.isqrt(lower.size)
        if lower.constant:
            return self.solve(self.transpose(lower, n, n) if transposed else lower, right)
        return self.node("substitute", (lower, right), right.size, n, right.size // n, transposed)

    def pivots(self, matrix: Node) -> Node:
        n = math.isqrt(matrix.size)
        return self.gather(self.lu(matrix), np.arange(n) * (n + 1))

    def log_determinant(self, matrix: Node) -> Node:
        """Of the absolute value. It is computed as its first argument, and differentiated as a
        function of its second."""
        value = self.sum(self("log", self("absolute", self.pivots(matrix))))
        return self.node("log_determinant", (value, matrix), 1)


def _is_finite(*constants: Node) -> bool:
    return all(math.isfinite(node.data.sum()) for node in constants)


def _has_own_sum(node: Node) -> bool:
    return f"sum_{node.op}" in OPERATIONS


def _is_linear(node: Node) -> bool:
    if node.op in ("multiply", "divide"):
        factors = node.args if node.op == "multiply" else node.args[1:]
        return any(factor.fill and math.isfinite(factor.fill) for factor in factors)
    return node.operation.algebra == "adds" and node.operation.compute is not None


def _hides_a_fast_sum(node: Node, depth: int) -> bool:
    if node.size == 1 or depth == 0:
        return False
    if _is_linear(node):
        return any(_hides_a_fast_sum(argument, depth - 1) for argument in node.args)
    return _has_own_sum(node) or node.op == "multiply"
