"""What a result holds so that its run can go on."""

import functools
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core, supported_sets


@dataclass(frozen=True)
class Snapshot:
    """The run at one moment, when it had made its draws up to the step `covers`. `state` and
    `evaluation_cache` mean something only to the same `build` and kind of `evaluation`."""

    build: int | None  # None for the one that is running.
    evaluation: str
    state: NDArray[np.uint8]
    evaluation_cache: NDArray[np.uint8]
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


class ReservoirSample(NamedTuple):
    """Some of the evaluations of a black box, as the core's `Reservoir` has kept them."""

    points: Floats
    log_density: Floats
    strata: Indices
    keys: Floats
    limits: Floats
    """Each stratum has all its evaluations whose keys are lower."""


class Probes(NamedTuple):
    """Points in and around the draws of a target that is cheap to evaluate."""

    values: dict[str, Floats]
    """Of a model's variables, or else of "x"."""
    log_density: Floats
    bounds: int | None = None
    """A digest of those that a model states."""


@dataclass(frozen=True)
class Identity:
    """What tells a target from others. Few results are ever resumed, so the `digest` of its graph
    and its `probes` may be put off until they are called."""

    digest: Callable[[], int | None]
    probes: Callable[[], Probes | None]
    sample: ReservoirSample | None
    libraries: str | None = None  # None for those that are running.

    @property
    def from_these_libraries(self) -> bool:
        return self.libraries is None or self.libraries == _these_libraries()

    def as_data(self) -> dict[str, Any]:
        probes = self.probes()
        return {
            "digest": self.digest(),
            "probes": probes and probes._asdict(),
            "sample": self.sample and self.sample._asdict(),
            "libraries": self.libraries or _these_libraries(),
        }

    @classmethod
    def of(cls, digest: int | None, probes: Probes | None) -> Self:
        return cls(lambda: digest, lambda: probes, None)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        known = cls.of(data["digest"], data["probes"] and Probes(**data["probes"]))
        sample = data["sample"] and ReservoirSample(**data["sample"])
        return replace(known, sample=sample, libraries=data["libraries"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Identity.from_data, (self.as_data(),)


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
    reference_points: tuple[Floats, Floats]
    """Points and their log densities, which the same target must give again."""
    snapshot: Snapshot
    steps: range
    """At which the draws were made."""
    states: Floats
    """The draws as the chains stored them."""
    state_log_density: Floats
    identity: Identity | None = None
    """A file need not have one."""

    @property
    def last_step(self) -> int:
        return self.steps.stop - self.steps.step


@functools.cache
def this_build() -> int:
    """Any change to the package may change what a kernel's state means."""
    native = Path(core.__file__)
    files = [native, *native.parent.glob("libhastings*"), *Path(__file__).parents[1].rglob("*.py")]
    return sum(zlib.crc32(file.read_bytes()) for file in files)


@functools.cache
def _these_libraries() -> str:
    """What decides how the user's code is traced, and how its arithmetic is rounded."""
    import scipy

    python = ".".join(map(str, sys.version_info[:2]))
    return (
        f"Python {python}, NumPy {np.__version__}, SciPy {scipy.__version__}, {supported_sets[-1]}"
    )


def digest(*arrays: Any) -> int:
    return functools.reduce(lambda crc, a: zlib.crc32(a.tobytes(), crc), arrays, 0)


def digest_of(layout: Layout) -> int:
    variables = [(name, v.start, *map(int, v.shape)) for name, v in layout.variables.items()]
    names = np.frombuffer(ascii(variables).encode(), np.uint8)
    return digest(names, layout.bounds(), np.flatnonzero(layout.integer))
