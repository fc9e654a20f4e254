"""Nodes compiled to run on states."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hastings._common.checks import Floats
from hastings._core import core
from hastings.graph import Node, Program
from hastings.graph.nodes import ancestry

Seeds = NDArray[np.uint64]


def starts_of(nodes: Sequence[Node]) -> dict[Node, int]:
    """Where each starts, when they are laid side by side."""
    return dict(zip(nodes, itertools.accumulate((n.size for n in nodes), initial=0), strict=False))


class Formula:
    """Nodes laid out to run on a state in which each leaf, or a node above it, has its place.

    The caller supplies the nodes in `given`, so nothing behind them is computed.
    """

    def __init__(
        self,
        outputs: Sequence[Node],
        places: Mapping[Node, int],
        given: Sequence[Node] = (),
        fuse: bool = True,
    ) -> None:
        supplied = dict.fromkeys(given)
        order = ancestry(outputs, supplied, places.__contains__)
        read = [node for node in order if node in places or node.op == "leaf"]
        starts = [0, *itertools.accumulate(node.size for node in [*read, *given])]
        whole = Node(-1, "input", (), starts[-1], ())
        copies = {
            node: Node(node.number, "slice", (whole,), node.size, (start,))
            for node, start in zip([*read, *given], starts, strict=False)
        }
        for node in order:
            if node not in copies:
                args = tuple([copies[argument] for argument in node.args])
                copy = Node(node.number, node.op, args, node.size, node.extent)
                copies[node] = copy if args else node
        program = Program([copies[output] for output in outputs], starts[-1], fuse)
        self.cost = program.cost
        self.native = core.Formula(
            program.native,
            [(places[node], node.size) for node in read],
            [node.size for node in outputs],
        )

    def __call__(self, states: Floats, seeds: Seeds | None = None) -> Floats:
        """The outputs side by side, at each row of `states`. A row's seed gives its variates."""
        seeds = np.arange(len(states), dtype=np.uint64) if seeds is None else seeds
        return np.asarray(self.native.at(states, seeds))


def values_at(nodes: Sequence[Node], places: Mapping[Node, int], states: Floats) -> list[Floats]:
    """For each node an array (states, size), or (1, size) if it is constant."""
    varying = [node for node in dict.fromkeys(nodes) if not node.constant]
    values = Formula(varying, places)(states) if varying else states
    ends = dict(zip(varying, itertools.accumulate(node.size for node in varying), strict=True))
    return [
        node.data[None] if node.constant else values[:, ends[node] - node.size : ends[node]]
        for node in nodes
    ]
