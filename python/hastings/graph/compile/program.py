"""Lays a graph out as steps over reused buffers, for the interpreter in the core."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hastings._common.checks import Floats
from hastings._core import core
from hastings.graph.compile.fusion import fused
from hastings.graph.compile.schedule import Stage, schedule, span, streams
from hastings.graph.nodes import Node, Unsupported

_IN_TABLE, _REPEATED, _MOVES = 1, 2, 4
_STEP_COST = 3
_LARGEST_ARENA = 1 << 29  # Bytes. Each batch of chains has its own.


class Program:
    """Computes `outputs` from a vector of `dim` coordinates.

    With `fuse`, results may be rounded differently, where that is faster.
    """

    def __init__(self, outputs: Sequence[Node], dim: int, fuse: bool = True) -> None:
        self.dim, self._sizes = dim, [node.size for node in outputs]
        outputs = [n if n.args or n.size == 1 else _copy_of(n) for n in outputs]
        outputs = fused(outputs) if fuse else outputs
        layout = _Layout(schedule(outputs), outputs, dim)
        self.arena_size, self.cost = layout.top, layout.cost
        if 8 * core.lanes * layout.top > _LARGEST_ARENA:
            raise Unsupported("its intermediate arrays are too large")
        self.native = core.Interpreter(
            list(layout.names),
            np.array(layout.rows, np.int32).reshape(-1, 13),
            layout.stages,
            layout.scalars,
            [node.data for node in layout.tables],
            [layout.places[node] for node in outputs],
            dim,
            layout.top,
            layout.cost,
        )

    def __call__(self, points: ArrayLike, output: int = 0) -> Floats:
        """An output at each row of `points`, as an array (points, size)."""
        rows = np.asarray(points, float).reshape(-1, self.dim)
        return np.asarray(self.native.outputs_at(rows, output, self._sizes[output]))


def _copy_of(node: Node) -> Node:
    return Node(node.number + 1, "copy", (node,), node.size, ())


def _root(node: Node) -> Node:
    while node.operation.view:
        node = node.args[0]
    return node


def _work(node: Node) -> float:
    if node.op in ("matvec", "vecmat"):
        return 0.5 * node.args[0].size
    if node.op == "absorb_rows":
        return node.args[1].size * node.extent[0]
    if node.operation.cubic:
        return node.operation.cubic * node.size * node.extent[node.op == "matmul"]
    return node.operation.cost * span(node)


class _Layout:
    def __init__(self, stages: list[Stage], outputs: Sequence[Node], dim: int) -> None:
        self.rows: list[int] = []
        self.stages: list[tuple[int, int]] = []
        self.names: dict[str, int] = {}
        self.tables: dict[Node, int] = {}
        self.scalars: list[float] = []
        self.places: dict[Node, int] = {}
        self.cost = float(dim)
        self._spare: dict[int, list[int]] = defaultdict(list)
        self._held: dict[Node, int] = {}  # The size of each buffer that can be given back.
        reads = [a for stage in stages for node in stage.nodes for a in node.args] + list(outputs)
        for node in dict.fromkeys(reads):
            if node.op == "input":
                self.places[node] = 0
            elif node.constant and node.size == 1:
                self.places[node] = dim + len(self.scalars)
                self.scalars.append(node.data.item())
        self.top = dim + len(self.scalars)
        self._reads = Counter(map(_root, reads))
        for stage in stages:
            (self._add_loop if stage.length else self._add_sequence)(stage)
            self.stages.append((len(self.rows) // 13, stage.length))

    def _allocate(self, node: Node, size: int) -> None:
        self._held[node] = size
        if self._spare[size]:
            self.places[node] = self._spare[size].pop()
        else:
            self.places[node] = self.top
            self.top += size

    def _free(self, node: Node) -> None:
        if node in self._held:
            self._spare[self._held.pop(node)].append(self.places[node])

    def _finish_reading(self, node: Node) -> None:
        root = _root(node)
        self._reads[root] -= 1
        if not self._reads[root]:
            self._free(root)

    def _add_sequence(self, stage: Stage) -> None:
        for node in stage.nodes:
            in_place = bool(node.operation.compute)
            if node.operation.view:
                self.places[node] = self.places[node.args[0]] + sum(node.extent)
            else:
                for argument in node.args:
                    if in_place and argument.size == node.size:
                        self._finish_reading(argument)
                self._allocate(node, node.size)
                self._emit(node, None)
            for argument in node.args:
                if not (in_place and argument.size == node.size):
                    self._finish_reading(argument)

    def _add_loop(self, stage: Stage) -> None:
        # Whole arrays are held from before the first tile until after the last.
        tiles = set(stage.nodes) - stage.whole
        last_reader = {argument: node for node in stage.nodes for argument in node.args}
        for node in stage.nodes:
            if node not in tiles:
                self._allocate(node, node.size)
        for node in stage.nodes:
            spent = [a for a in node.args if a in tiles and last_reader[a] is node]
            for argument in spent if node.operation.compute else ():
                self._free(argument)
            if node in tiles:
                self._allocate(node, core.tile)
            self._emit(node, tiles)
            for argument in spent:
                self._free(argument)
        for node in stage.nodes:
            for argument in node.args:
                self._finish_reading(argument)

    def _operand(self, node: Node, moves: bool) -> tuple[int, int]:
        if node.size == 1:
            return self.places[node], _REPEATED
        if node.constant:
            return self.tables.setdefault(node, len(self.tables)), _IN_TABLE + moves * _MOVES
        return self.places[node], moves * _MOVES

    def _emit(self, node: Node, tiles: set[Node] | None) -> None:
        place = self.places[node]
        if node.op == "concatenate":
            for part in node.args:
                self._step("copy", part.size, (), [place, 0, *self._operand(part, False)])
                place += part.size
        else:
            moves = tiles is not None and node not in tiles and not node.operation.reducing
            operands = [place, moves * _MOVES]
            for k, argument in enumerate(node.args):
                moves = tiles is not None and argument not in tiles and streams(node, k)
                operands += self._operand(argument, moves)
            self._step(node.op, span(node), node.extent, operands)
        self.cost += _work(node)

    def _step(self, op: str, size: int, extent: tuple[int, ...], operands: list[int]) -> None:
        code = self.names.setdefault(op, len(self.names))
        self.rows += (code, size, *extent, *(0,) * (3 - len(extent)))
        self.rows += operands + [0] * (8 - len(operands))
        self.cost += _STEP_COST
