"""Trades operations for cheaper ones that differ only in rounding."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings.graph.nodes import Graph, Node, ancestry
from hastings.graph.operations import OPERATIONS

_SHORTEST_DIVIDED = 8
_SHORTEST_TABULATED, _DEEPEST_TABULATED, _GLANCE = 64, 20, 2000
_LONGEST_INVERTED = 1 << 16  # The reciprocals of data take as much memory again.
DEAR = OPERATIONS["exp"].cost  # From here up, an operation is worth some work to avoid.


def before_jumps(order: Sequence[Node]) -> set[Node]:
    """The nodes of an ancestry that must be rounded as written. Arithmetic on whole numbers can
    land exactly on a jump, as in `k / 10 <= 0.3`."""
    rational, exact, signed = set[Node](), set[Node](), set[Node]()
    for node in order:
        plain = node.operation.rational and rational.issuperset(node.args)
        if plain or not node.args or node.operation.jumps:
            rational.add(node)
    for node in reversed(order):
        if node.operation.jumps:
            fills = {a.fill for a in node.args} if node.operation.boolean else set()
            tests_nan = node.op == "equal" and node.args[0] is node.args[1]
            if rational.issuperset(node.args) and not (tests_nan or fills & {math.inf, -math.inf}):
                (signed if 0 in fills else exact).update(node.args)
        elif node in exact or (node in signed and not _keeps_signs(node)):
            exact.update([node, *node.args])
        elif node in signed:
            signed.update(node.args)
    return {node for node in exact if _rounds(node)}


def _keeps_signs(node: Node) -> bool:
    """The sign of its result follows from those of its operands, however it is rounded."""
    operation = node.operation
    return node.op == "negative" or (operation.algebra == "multiplies" and bool(operation.compute))


def _rounds(node: Node) -> bool:
    operation = node.operation
    return (
        operation.rational and operation.algebra in ("adds", "multiplies") and node.op != "negative"
    )


def fused(outputs: Sequence[Node]) -> list[Node]:
    """The outputs of a copy of the graph, which is only for running."""
    order = ancestry(outputs)
    uses = Counter([argument for node in order for argument in node.args] + list(outputs))
    g = Graph(itertools.count(order[-1].number + 1 if order else 0))
    copies, exact = dict[Node, Node](), before_jumps(order)
    for node in order:
        op, args = node.op, tuple([copies[argument] for argument in node.args])
        if node in exact:
            pass
        elif op == "divide" and _has_cheap_reciprocal(args[1], node.size):
            op, args = "multiply", (args[0], g("divide", 1.0, args[1]))
        elif op == "where" and args[0].op == "equal" and args[0].args == (args[1], args[1]):
            op, args = "or_else", args[1:]
        elif op == "multiply" and args[0] is args[1] and args[0].op == "subtract":
            op, args = ("square_gap", args[0].args) if uses[node.args[0]] == 2 else (op, args)
        elif op == "add":
            for k, product in enumerate(args):
                if product.op == "multiply" and (uses[node.args[k]], product.size) == (
                    1,
                    node.size,
                ):
                    op, args = "multiply_add", (*product.args, args[1 - k])
                    break
        copies[node] = g.node(op, args, node.size, *node.extent) if args else node
        if node.size >= _SHORTEST_TABULATED and OPERATIONS[op].cost >= DEAR:
            copies[node] = _tabulated(g, copies[node]) or copies[node]
    return [copies[node] for node in outputs]


def _tabulated(g: Graph, output: Node) -> Node | None:
    """A function of scalars and one column of data, computed once for each value in that."""
    path, waiting, columns = list[Node](), [output], set()
    while waiting and len(path) < _DEEPEST_TABULATED:
        if (node := waiting.pop()).constant:
            columns.add(node)
        elif not node.operation.compute:
            return None
        path.append(node)
        waiting += [argument for argument in node.args if argument.size > 1]
    if waiting or len(columns) != 1 or not has_repeats((column := columns.pop()).data):
        return None
    bits, places = np.unique(column.data.view(np.int64), return_inverse=True)  # -0 is not 0.
    values = bits.view(np.float64)
    if not 1 < len(values) <= output.size // 4:
        return None
    short = {column: g.constant(values)}
    for node in sorted(set(path) - {column}, key=lambda node: node.number):
        short[node] = g.node(node.op, tuple([short.get(a, a) for a in node.args]), len(values))
    return g.gather(short[output], places)


def has_repeats(column: NDArray[Any]) -> bool:
    """From a glance, which shows whether it is worth sorting all of it."""
    return len(np.unique(column[:_GLANCE])) < 0.9 * len(column[:_GLANCE])


def _has_cheap_reciprocal(divisor: Node, size: int) -> bool:
    if size < _SHORTEST_DIVIDED:
        return False
    if divisor.constant:
        return divisor.size <= _LONGEST_INVERTED and abs(divisor.data).min() > 1e-300
    return divisor.size == 1
