"""What a result holds so that its run can go on."""

import functools
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._arguments import Floats
from hastings._layout import Layout
from hastings._native import core


@dataclass(frozen=True)
class Snapshot:
    """The run at one moment, when it had made its draws up to the step `covers`. `state` and
    `journal` mean something only to the same `build`, for the same kind of `evaluation`."""

    build: int | None  # None for the one that is running.
    evaluation: str
    state: NDArray[np.uint8]
    journal: NDArray[np.uint8]
    positions: Floats
    covers: int
    extras: list[Any]
    """Of points that may yet become draws."""

    @property
    def from_this_build(self) -> bool:
        return self.build is None or self.build == this_build()

    def __reduce__(self) -> tuple[Any, ...]:
        build, *rest = vars(self).values()
        return Snapshot, (build or this_build(), *rest)


@dataclass(frozen=True)
class Resumption:
    asked: dict[str, Any]
    """The settings of the first call, as plain data."""
    goal: tuple[float, int | None]
    """The ess and draws that the run now aims at."""
    seed: int
    origin: int
    """The first seed, which identifies the run. Another build goes on with a new one."""
    start: Floats | None
    """Where a function is traced."""
    dispersed: bool
    space: int
    """A digest of the state's layout."""
    warming_up: bool
    finished: bool
    witnesses: tuple[Floats, Floats]
    """Points, and their log densities."""
    snapshot: Snapshot
    steps: range
    """At which the draws were made."""
    states: Floats
    """The draws as the chains stored them."""
    state_log_density: Floats

    @property
    def last_step(self) -> int:
        return self.steps.stop - self.steps.step


@functools.cache
def this_build() -> int:
    """Any change to the package may change what a kernel's state means."""
    native = Path(core.__file__)
    files = [native, *native.parent.glob("libhastings*"), *Path(__file__).parent.rglob("*.py")]
    return sum(zlib.crc32(file.read_bytes()) for file in files)


def digest(*arrays: Any) -> int:
    return functools.reduce(lambda crc, a: zlib.crc32(a.tobytes(), crc), arrays, 0)


def digest_of(layout: Layout) -> int:
    bounded = np.flatnonzero(np.isfinite(layout.low) | np.isfinite(layout.high))
    variables = [(name, v.start, *map(int, v.shape)) for name, v in layout.variables.items()]
    names = np.frombuffer(ascii(variables).encode(), np.uint8)
    return digest(names, layout.ranges(bounded), np.flatnonzero(layout.integer))
