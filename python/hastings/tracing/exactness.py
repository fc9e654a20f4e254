"""Which nodes of a target on integers the core computes to the same bit as NumPy."""

import numpy as np

from hastings.graph import Node

_TRUTHS = frozenset(["less", "less_equal", "equal", "and", "or", "not", "floor", "sign", "search"])
_KEEP_WHOLE = frozenset(
    [
        "add",
        "subtract",
        "multiply",
        "negative",
        "absolute",
        "maximum",
        "minimum",
        "remainder",
        "floor_divide",
        "where",
        "copy",
        "slice",
        "gather",
        "take",
        "concatenate",
    ]
)
_ROUNDED_ALIKE = _KEEP_WHOLE | {"divide", "sqrt", "rint"}
# The order of these differs from NumPy's, which matters only for fractions.
_SUMS = frozenset(["sum", "dot", "scatter", "cumsum", "matvec", "vecmat", "matmul"])

_ROUNDED, _EXACT, _WHOLE = range(3)


class Exactness:
    """Real coordinates count as whole, since no chain stays on a tie that depends on one."""

    def __init__(self) -> None:
        self._grades: dict[Node, int] = {}

    def __call__(self, node: Node) -> bool:
        waiting = [node]
        while waiting:
            missing = [argument for argument in waiting[-1].args if argument not in self._grades]
            if missing:
                waiting += missing
            elif (ready := waiting.pop()) not in self._grades:
                self._grades[ready] = self._grade(ready)
        return self._grades[node] != _ROUNDED

    def _grade(self, node: Node) -> int:
        if node.constant:
            return _WHOLE if (node.data == np.floor(node.data)).all() else _EXACT
        if node.op == "input" or node.op in _TRUTHS:
            return _WHOLE
        least = min(self._grades[argument] for argument in node.args)
        if least == _WHOLE and (node.op in _KEEP_WHOLE or node.op in _SUMS):
            return _WHOLE
        return min(least, _EXACT) if node.op in _ROUNDED_ALIKE else _ROUNDED
