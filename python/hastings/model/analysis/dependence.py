"""How the nodes of a model depend on one of them, element by element."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph

# For each element, the one free element that it depends on, or -1. A node if the state decides.
Owners = Indices | Node

_MOST_PAIRS = 20_000_000


class Entangled(Exception):
    """An element depends on several free elements, or may."""


def _links(g: ModelGraph, node: Node, k: int) -> tuple[Indices, Indices]:
    """The pairs (element of `node`, element of its operand `k`) that may matter to each other."""
    op, n, m = node.op, node.size, node.args[k].size
    if (
        node.operation.compute
        or op in ("fixed", "rounded", "scaled")
        or (op in ("take", "search") and k == 1)
    ):
        return np.arange(n), np.arange(n) if m > 1 else np.zeros(n, np.intp)
    if op == "slice":
        return np.arange(n), np.arange(n) + node.extent[0]
    if op == "gather":
        return np.arange(n), node.args[1].data
    if op == "scatter":
        return node.args[1].data, np.arange(m)
    if op == "concatenate":
        return np.arange(m) + g.offsets(node)[k], np.arange(m)
    if op in ("matvec", "vecmat"):
        rows, columns = np.nonzero(node.args[0].data.reshape(-1, node.extent[0]))
        return (rows, columns) if op == "matvec" else (columns, rows)
    if op == "matmul" and n * node.extent[1] <= _MOST_PAIRS:
        _, inner, width = node.extent
        i, j, column = np.indices(node.extent).reshape(3, -1)
        return i * width + column, j * width + column if k else i * inner + j
    if n * m > _MOST_PAIRS:
        raise Entangled
    return np.repeat(np.arange(n), m), np.tile(np.arange(m), n)


class Dependence:
    """Of any node on the node `free`."""

    def __init__(self, graph: ModelGraph, free: Node) -> None:
        self.graph, self.free = graph, free
        self._live = {free: True}
        self._owners: dict[bool, dict[Node, Owners]] = {
            exact: {free: np.arange(free.size)} for exact in (False, True)
        }

    def __call__(self, *outputs: Node) -> bool:
        for output in outputs:
            for node in ancestry([output], self._live):
                self._live[node] = any(self._live[argument] for argument in node.args)
        return any(self._live[output] for output in outputs)

    def path(self, output: Node, seen: dict[Node, Any]) -> list[Node]:
        """The nodes from `seen` to `output` that depend on the free one."""
        self(output)
        return [node for node in ancestry([output], seen) if self._live[node]]

    def owners(self, output: Node, exact: bool = False) -> Owners:
        """Raises `Entangled`. If `exact`, a branch that is not taken does not count."""
        found = self._owners[exact]
        for node in self.path(output, found):
            found[node] = self._owners_of(node, found, exact)
        return found[output]

    def _owners_of(self, node: Node, found: dict[Node, Owners], exact: bool) -> Owners:
        g, op = self.graph, node.op
        live = {k: found[a] for k, a in enumerate(node.args) if self._live[a]}
        chooses = (op == "take" and 1 not in live) or (exact and op == "where" and 0 not in live)
        varying = any(isinstance(owners, Node) for owners in live.values())
        if chooses or (
            varying and node.operation.algebra == "moves" and op not in ("take", "where")
        ):
            args = list(node.args)
            for k in _carried(node):
                owners = live.get(k, np.full(args[k].size, -1))
                args[k] = owners if isinstance(owners, Node) else g.constant(owners)
            moved = g.rebuilt(node, args)
            return moved.data.astype(np.intp) if moved.constant else moved
        first = next(iter(live.values()))
        aligned = node.operation.compute and all(node.args[k].size == node.size for k in live)
        if aligned and all(owners is first for owners in live.values()):
            return first
        if varying or (exact and len(live) > 1 and node.operation.algebra != "moves"):
            if exact or self.free.size > 1:
                raise Entangled
            return np.zeros(node.size, np.intp)
        merged = np.full(node.size, -1)
        for k, owners in live.items():
            assert not isinstance(owners, Node)
            rows, sources = _links(g, node, k)
            claims = owners[sources]
            rows, claims = rows[claims >= 0], claims[claims >= 0]
            earlier = merged[rows]
            merged[rows] = claims
            if (merged[rows] != claims).any() or ((earlier >= 0) & (earlier != claims)).any():
                raise Entangled
        return merged

    def colours(self, outputs: Sequence[Node], most: int) -> list[Indices] | None:
        """Classes of free elements, no two of a class under one element of an output. None if it
        takes more than `most`."""
        size = self.free.size
        reach = {self.free: (np.arange(size), np.arange(size))}
        rows_of: list[list[int]] = [[] for _ in range(size)]
        first_row = 0
        try:
            for output in outputs:
                for node in self.path(output, reach):
                    reach[node] = self._reach_of(node, reach)
                rows, elements = reach[output]
                if np.bincount(rows).max(initial=0) > most:
                    return None
                for row, element in zip(rows.tolist(), elements.tolist(), strict=True):
                    rows_of[element].append(first_row + row)
                first_row += output.size
        except Entangled:
            return None
        used = [0] * first_row  # The colours under each row, as bits.
        classes = defaultdict(list)
        for element, own in enumerate(rows_of):
            taken = 0
            for row in own:
                taken |= used[row]
            colour = ~taken & (taken + 1)
            classes[colour].append(element)
            for row in own:
                used[row] |= colour
        return [np.array(c) for c in classes.values()] if len(classes) <= most else None

    def _reach_of(
        self, node: Node, reach: dict[Node, tuple[Indices, Indices]]
    ) -> tuple[Indices, Indices]:
        """The sorted pairs (element of `node`, free element that it may depend on)."""
        keys = []
        for k, argument in enumerate(node.args):
            if argument in reach:
                rows, sources = _links(self.graph, node, k)
                starts = np.searchsorted(reach[argument][0], np.arange(argument.size + 1))
                counts = np.diff(starts)[sources]
                if (total := counts.sum()) > _MOST_PAIRS:
                    raise Entangled
                pairs = np.arange(total) + np.repeat(
                    starts[sources] - counts.cumsum() + counts, counts
                )
                keys.append(np.repeat(rows, counts) * self.free.size + reach[argument][1][pairs])
        ordered = np.sort(np.concatenate(keys))
        rows, elements = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], self.free.size)
        return rows, elements

    def is_affine(self, output: Node) -> bool:
        for node in self.path(output, {self.free: None}):
            live = [k for k, argument in enumerate(node.args) if self._live[argument]]
            if node.operation.algebra == "multiplies":
                if len(live) > 1 or node.operation.divisor in live:
                    return False
            elif node.operation.algebra is None or not set(live) <= set(_carried(node)):
                return False
        return True

    def slope(self, output: Node, direction: Any) -> Node:
        """The change in an affine node when `direction` is added to the free one."""
        g = self.graph
        slopes = {self.free: g.constant(direction)}
        for node in self.path(output, slopes):
            args = [slopes.get(argument, argument) for argument in node.args]
            for k in () if node.operation.algebra == "multiplies" else _carried(node):
                if node.args[k] not in slopes:
                    args[k] = g.constant(np.zeros(args[k].size))
            # What does not depend on the free node has no slope, whatever multiplies it.
            flat = node.operation.algebra == "multiplies" and any(
                slopes[a].fill == 0 for a in node.args if a in slopes
            )
            slopes[node] = g.constant(np.zeros(node.size)) if flat else g.rebuilt(node, args)
        return slopes[output]

    def is_copy(self, output: Node) -> bool:
        """Whether the elements that depend on free ones are those themselves."""
        path = self.path(output, {self.free: None})
        return all(node.operation.algebra == "moves" for node in path) and self.is_affine(output)

    def degree(self, output: Node) -> float | None:
        """p, if each element that depends on a free one, u, is a multiple of u**p."""
        degrees = {self.free: 1.0}
        for node in self.path(output, degrees):
            own = [degrees.get(argument, 0.0) for argument in node.args]
            live = {k for k, argument in enumerate(node.args) if self._live[argument]}
            if (
                node.operation.algebra == "moves"
                and live <= set(_carried(node))
                and len({own[k] for k in live}) == 1
            ):
                degrees[node] = own[min(live)]
            elif node.op in ("multiply", "divide"):
                degrees[node] = own[0] + (own[1] if node.op == "multiply" else -own[1])
            elif node.op == "sqrt":
                degrees[node] = own[0] / 2
            elif node.op == "power" and node.args[1].fill is not None:
                degrees[node] = own[0] * node.args[1].fill
            else:
                return None
        return degrees[output]


def _carried(node: Node) -> list[int]:
    return [k for k in range(len(node.args)) if k != node.operation.steer]
