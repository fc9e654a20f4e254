"""Data in a model's expressions."""

from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hastings._common import axis_labels, reading
from hastings._common import checks as check
from hastings._common.axis_labels import Labels
from hastings.graph import Node, Symbol
from hastings.graph.dispatch import lift, operands_in
from hastings.graph.nodes import ancestry
from hastings.graph.numpy_rules.admission import require_no_missing_code
from hastings.graph.numpy_rules.labelled import with_labels
from hastings.graph.symbol import INTEGER


class _Constant(np.ndarray[Any, Any]):
    axis_labels: Labels = ()

    def __getitem__(self, key: Any) -> Any:
        if (variable := next(operands_in(key), None)) is not None:
            return with_labels(lift(variable.graph, np.asarray(self)), self.axis_labels)[key]
        made_by_numpy = "axis_labels" not in vars(self)  # Its functions do count from the end.
        for part in key if isinstance(key, tuple) else (key,):
            if not (made_by_numpy or isinstance(part, int | slice | None)):
                require_no_missing_code(part)
        return super().__getitem__(key)


def constant(data: ArrayLike) -> Any:
    """An array that a model's integer variables can index."""
    held = reading.complete("data", data)
    values: NDArray[Any] = check.shaped("data", reading.summing_to_one(held))
    if held.values.dtype.kind in "biu":
        values = values.astype(INTEGER)
    elif np.array_equal(values, held.values):  # Limits need the precision that they had.
        values = held.values.copy()
    array = values.view(_Constant)
    labels = axis_labels.of(data)
    array.axis_labels = labels if len(labels) == 1 else axis_labels.borrowed(labels)
    return array


class MissingValues:
    """Finds the elements of expressions that rest on missing data."""

    def __init__(self, guards: Container[Node]) -> None:
        """The `guards` are choices within our own formulas, which give NaN on purpose."""
        self._guards = guards
        self._found: dict[Node, NDArray[np.bool_] | None] = {}

    def refused(self, symbol: Symbol) -> Symbol:
        """`symbol`, if it has none."""
        for node in ancestry([symbol.node], self._found):
            missing = self._of(node)
            self._found[node] = missing if missing is not None and missing.any() else None
        if (missing := self._found[symbol.node]) is not None:
            index = ", ".join(map(str, np.unravel_index(missing.argmax(), symbol.shape)))
            raise ValueError(
                f"an expression is NaN{f' at [{index}]' if index else ''}, since data in it are "
                "missing or not valid there. Leave those elements out, or fill them in. observe "
                "returns its data with variables in place of the missing values."
            )
        return symbol

    def _of(self, node: Node) -> Any:
        if node.constant:
            return np.isnan(node.data)
        found = [self._found[argument] for argument in node.args]
        if all(missing is None for missing in found):
            return None
        parts = [
            np.zeros(argument.size, bool) if missing is None else missing
            for argument, missing in zip(node.args, found, strict=True)
        ]
        if _tests_for_missing_values(node):
            return None
        if node.op in ("where", "chain") and node.args[0].constant:
            unused = parts[2] if node.op == "where" else False
            return np.broadcast_to(
                np.where(node.args[0].data, parts[1], unused) | parts[0], node.size
            )
        if node.op == "where" and (
            node in self._guards
            or any(a.size == 1 and a.constant and np.isnan(a.data) for a in node.args)
            or any(map(_tests_for_missing_values, ancestry(node.args[:1])))
        ):
            return None
        if node.op == "scatter":
            return np.bincount(node.args[1].data, parts[0], node.size) > 0
        if node.operation.compute:
            return np.any([np.broadcast_to(part, node.size) for part in parts], axis=0)
        if node.op == "sum" or node.operation.sums:
            return np.ones(1, bool)
        if node.op == "slice":
            return parts[0][node.extent[0] :][: node.size]
        if node.op == "gather":
            return parts[0][node.args[1].data]
        if node.op == "concatenate":
            return np.concatenate(parts)
        if node.op in ("matvec", "vecmat"):
            rows = parts[0].reshape(-1, node.extent[0])
            return rows.any(axis=int(node.op == "matvec")) | parts[1].any()
        return None


def _tests_for_missing_values(node: Node) -> bool:
    """As np.isnan and np.isfinite do."""
    itself = node.op == "equal" and node.args[0] is node.args[1]
    return itself or (node.op == "less" and node.args[1].fill == np.inf)
