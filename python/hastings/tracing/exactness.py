"""Which nodes of a target on integers the core computes to the same bit as NumPy."""

import numpy as np

from hastings.graph import Node
from hastings.graph.nodes import ancestry

_ROUNDED, _EXACT, _WHOLE = range(3)


class Exactness:
    """Real coordinates count as whole, since no chain stays on a tie that depends on one."""

    def __init__(self) -> None:
        self._grades: dict[Node, int] = {}

    def __call__(self, node: Node) -> bool:
        for part in ancestry([node], self._grades):
            self._grades[part] = self._grade(part)
        return self._grades[node] != _ROUNDED

    def _grade(self, node: Node) -> int:
        if node.constant:
            return _WHOLE if (node.data == np.floor(node.data)).all() else _EXACT
        if (operation := node.operation).whole == "always":
            return _WHOLE
        least = min(self._grades[argument] for argument in node.args)
        if least == _WHOLE and operation.whole:  # Then even the order of a sum does not matter.
            return _WHOLE
        return min(least, _EXACT) if operation.exact else _ROUNDED
