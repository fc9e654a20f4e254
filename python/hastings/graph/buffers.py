"""The memory behind a symbolic array, which its views share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings.graph.nodes import Graph, Node

Positions = NDArray[np.intp]


class Storage:
    """A flat array that starts as a node or as `known` values, and can be written to.

    A write copies nothing: each position remembers which node fills it, and from where. So a
    loop over the elements costs the same for any length.
    """

    __slots__ = ("_node", "_offset", "_source", "_sources", "frozen", "graph", "known")

    def __init__(self, graph: Graph, content: Node | NDArray[Any], frozen: bool = False) -> None:
        self.graph, self.frozen = graph, frozen
        self._node = content if isinstance(content, Node) else None
        self.known = None if isinstance(content, Node) else content
        self._sources: list[Node] = []

    def whole(self) -> Node:
        if self._node is None:
            self._node = self.read(slice(None)) if self._sources else self._from_known()
        return self._node

    def _from_known(self) -> Node:
        assert self.known is not None
        if self.known.dtype.kind not in "biuf":
            self.graph.refuse(f"it computes with an array of {self.known.dtype}")
        if self.known.dtype.kind in "iu" and self.known.size and abs(self.known).max() > 2**53:
            self.graph.refuse("it computes with integers beyond 2**53")
        return self.graph.constant(self.known)

    def element(self, position: int) -> Node:
        if not self._sources:
            return self.graph.slice(self.whole(), position, 1)
        source = self._sources[self._source[position]]
        return self.graph.slice(source, int(self._offset[position]), 1)

    def read(self, positions: Any) -> Node:
        if not self._sources:
            return self.graph.gather(self.whole(), positions)
        used, which = np.unique(self._source[positions].ravel(), return_inverse=True)
        parts = [self._sources[k] for k in used]
        starts = np.cumsum([0, *(part.size for part in parts)])
        offsets = starts[which] + self._offset[positions].ravel()
        return self.graph.gather(self.graph.concatenate(parts), offsets)

    def write(self, positions: int | Positions | None, value: Node) -> None:
        """`value` has one element, or one for each position. None stands for all positions."""
        if self.frozen:
            self.graph.refuse("it writes to an array that it does not own")
        if positions is None:
            self._node, self.known, self._sources = value, None, []
            return
        if not self._sources:
            self._sources = [self.whole()]
            self._offset: Positions = np.arange(self._sources[0].size)
            self._source: Positions = np.zeros_like(self._offset)
        self._source[positions] = len(self._sources)
        self._offset[positions] = (
            0 if value.size == 1 else np.arange(value.size).reshape(np.shape(positions))
        )
        self._sources.append(value)
        self._node = self.known = None
