"""Reverse-mode differentiation, as a pass that adds nodes to the graph."""

import functools
import math
from collections import defaultdict

import numpy as np

from hastings.graph.nodes import Graph, Node, Unsupported, ancestry


def gradient(graph: Graph, output: Node, variable: Node) -> Node:
    """The gradient of a scalar, wherever that is finite. Raises `Unsupported` if an operation on
    the way has no derivative."""
    return Sweep(graph).run(output, variable)


class Sweep:
    """One pass from the output back to the variable. The rules take their products from it."""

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
            if not node.operation.flat and not live.isdisjoint(node.args):
                live.add(node)
        self.terms[output].append(g.scalar(1.0))
        for node in reversed(order):
            if node is variable or node not in live or (seed := self._total(node)) is None:
                continue
            self.masking = node in self.masked
            if self.masking or (node.operation.selects and not _is_guard(node, seed)):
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

    def times(self, seed: Node, slope: Node) -> Node:
        if seed.fill == -1:
            return self.graph("negative", self.graph.expand(slope, max(seed.size, slope.size)))
        harmless = not self.masking or (slope.constant and np.isfinite(slope.data).all())
        return self.graph("multiply" if harmless else "chain", seed, slope)

    def over(self, seed: Node, divisor: Node) -> Node:
        if self.masking or divisor.constant or divisor.size < seed.size:
            return self.times(seed, self.graph("divide", 1.0, divisor))
        return self.graph("divide", seed, divisor)

    def _pull_back(self, node: Node, k: int, seed: Node) -> Node | None:
        if (rule := node.operation.derivative) is None:
            raise Unsupported(f"{node.op} has no derivative")
        return rule(self, node, k, seed)


def _is_guard(node: Node, seed: Node) -> bool:
    """A choice of -inf that passes straight to the output, where no gradient is needed."""
    return node.op == "where" and seed.constant and any(a.fill == -math.inf for a in node.args)
