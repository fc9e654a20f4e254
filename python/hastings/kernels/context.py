"""What kernels are given when they are built for one run."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings._common.layout import Layout
from hastings.targets.base import Sampleable


@dataclass
class Context:
    target: Sampleable
    layout: Layout
    chains: int
    seed: int
    calls_python: bool = False
    """Set by any part that calls back into Python, which keeps the run on one thread."""
    stateful: list[Any] = field(default_factory=list)
    """Parts whose attribute `state`, of plain data, has to last when the run is resumed."""
    _streams: dict[int, np.random.Generator] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.moved = np.zeros(self.layout.dim, bool)

    def moves(self, indices: Indices) -> list[int]:
        """Records that a kernel moves these coordinates, and returns them as a block."""
        self.moved[indices] = True
        return self.layout.block(indices)

    def require_all_moved(self) -> None:
        if not self.moved.all():
            raise ValueError(
                f"kernel never moves {self.layout.label(int(self.moved.argmin()))}, so it cannot "
                "reach the target. Add it to on=, or give it a kernel of its own in a scan."
            )

    def stream(self, chain: int) -> np.random.Generator:
        """The generator that a chain's Python functions draw from."""
        if chain not in self._streams:
            self._streams[chain] = np.random.default_rng([self.seed, chain])
        return self._streams[chain]

    def save(self) -> str:
        streams = [(chain, stream.bit_generator.state) for chain, stream in self._streams.items()]
        return json.dumps([streams, [part.state for part in self.stateful]])

    def load(self, saved: str) -> None:
        streams, states = json.loads(saved)
        for chain, state in streams:
            self.stream(chain).bit_generator.state = state
        for part, state in zip(self.stateful, states, strict=True):
            part.state = state
