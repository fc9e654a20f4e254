"""The graph of a model."""

import bisect
import math
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Graph, Node, Symbol
from hastings.graph.dispatch import lift
from hastings.graph.nodes import counter
from hastings.graph.operations.intervals import REALS, Interval


class ModelGraph(Graph):
    """Its leaves are the variables. `lookups` holds each variable index and its axis's length,
    `densities` the distribution and the point behind each call of `log_density`, and `identities` a
    more accurate form of some nodes."""

    largest_factorised = 1000  # There is no other way to run a model.

    def __init__(self) -> None:
        super().__init__()
        self.lookups: list[tuple[Node, int]] = []
        self.densities: dict[Node, tuple[Any, Symbol]] = {}
        self.identities: dict[Node, Node] = {}
        self.guards: set[Node] = set()  # The choices within distributions' formulas.
        self.leaves: set[Node] = set()
        self._serial = counter()

    def refuse(self, reason: str) -> NoReturn:
        raise TypeError(
            f"The model cannot express this: {reason}. Use NumPy's functions, hs.constant(data)[k] "
            "to index data by a variable, np.stack in place of np.array, and to_numpy() on a "
            "DataFrame."
        )

    def doubt_index(self, index: Node, length: int) -> None:
        self.lookups.append((index, length))

    def gather(self, node: Node, index: Indices) -> Node:
        flat = index.reshape(-1)
        if flat.size > 1 and flat[0] == flat[-1] and (flat == flat[0]).all():
            return self.expand(self.slice(node, int(flat[0]), 1), flat.size)
        if flat.size and node.op == "concatenate":
            offsets = self.offsets(node)
            k = bisect.bisect_right(offsets, flat.min()) - 1
            if flat.max() < offsets[k + 1]:  # So that it depends on that part alone.
                return self.gather(node.args[k], flat - offsets[k])
        return super().gather(node, flat)

    def spliced(self, node: Node, elements: Indices, values: Node) -> Node:
        """`node`, with `values` in place of those elements."""
        positions = np.arange(node.size)
        positions[elements] = node.size + np.arange(len(elements))
        return self.gather(self.concatenate([node, values]), positions)

    def leaf(self, size: int, interval: Interval = REALS) -> Node:
        self.leaves.add(node := self.node("leaf", (), size, next(self._serial)))
        self.intervals[node] = interval
        return node

    def variates(self, kind: str, size: int, parameter: Node | None = None) -> Node:
        """Fresh random numbers: "normal", "uniform", or "log_gamma" with its shapes."""
        return self.node(
            f"{kind}_variates", (parameter or self.scalar(0.0),), size, next(self._serial)
        )

    def array(self, node: Node, *shape: int) -> Any:
        """A symbol to compute with, by default a vector."""
        return Symbol.of(self, node, shape or (node.size,))

    def symbol(self, node: Node, shape: tuple[int, ...]) -> Symbol:
        """As a distribution holds its parameters: a symbol even if it is constant."""
        return lift(self, Symbol.of(self, node, shape))

    def total(self, nodes: Iterable[Node]) -> Node:
        result = self.scalar(0.0)
        for node in nodes:
            result = self("add", result, node)
        return result

    def defined(self, log_density: Node) -> Node:
        """Parameters that are not valid give NaN, and count as outside the support."""
        return self("where", self("equal", log_density, log_density), log_density, -math.inf)

    def possible(self, log_density: Node) -> Node:
        """For a run, +inf does too: it is a pole that rounding has landed on, and has no mass."""
        return self("where", self("less", log_density, math.inf), log_density, -math.inf)

    def summand(self, node: Node) -> Node | None:
        """The array that `node` is the sum of, if it is one."""
        if each := node.operation.sums:
            return self(each, *node.args)
        return node.args[0] if node.op == "sum" else None

    def summands(self, node: Node) -> list[Node]:
        """Nodes with the same total, in which sums no longer hide what each element depends on."""
        found, waiting = [], [node]
        while waiting:
            node = waiting.pop()
            if node in self.densities:
                found.append(node)
            elif node.op == "sum" or (node.op == "add" and node.size == 1):
                waiting += node.args
            else:
                found.append(self.summand(node) or node)
        return found

    def rebuilt(self, node: Node, args: Sequence[Node]) -> Node:
        """The operation of `node` on other operands of the same sizes."""
        op, first = node.op, args[0]
        if op == "copy":
            return self.expand(first, node.size)
        zero = op in ("multiply", "dot") and any(a.fill == 0 for a in args)
        if zero and all(self.interval(a).finite for a in args):
            return self.constant(np.zeros(node.size))
        if node.operation.compute:
            return self.expand(self(op, *args), node.size)
        if (each := node.operation.sums) or op == "sum":
            return self.sum(self(each, *args) if each else first)
        if op == "slice":
            return self.slice(first, node.extent[0], node.size)
        if op == "gather" or (op == "take" and args[1].constant):
            index = args[1].data
            index = np.where((index >= 0) & (index < first.size), index, 0)
            return self.gather(first, index.astype(np.intp))
        if op == "scatter":
            return self.scatter(first, args[1].data, node.size)
        if op == "scatter_maximum":
            return self.scatter_maximum(first, args[1], node.size)
        if op == "put" and args[1].constant:
            return self.scatter(first, args[1].data.clip(0).astype(np.intp), node.size)
        if op == "concatenate":
            return self.concatenate(args)
        if op in ("matvec", "vecmat"):
            return self.matvec(first, args[1], op == "vecmat")
        if op == "matmul":
            return self.matmul(first, args[1], *node.extent)
        if op == "substitute":
            return self.substitute(first, args[1], bool(node.extent[2]))
        if op == "cumsum":
            return self.cumsum(first, node.extent[0])
        if op in ("fixed", "rounded", "scaled"):
            return first if first.constant else self.node(op, (first,), node.size)
        kept = [
            new if new is old else self.held(new) for new, old in zip(args, node.args, strict=True)
        ]
        return self.node(op, tuple(kept), node.size, *node.extent)

    def held(self, node: Node) -> Node:
        """The same values in the arena, for routines that cannot read a table."""
        if not node.constant:
            return node
        return self("add", node, self.node("negative", (self.scalar(0.0),), 1))
