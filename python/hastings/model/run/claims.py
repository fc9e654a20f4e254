"""The kernels that a user chose for a model, and what they leave the planner free to change."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.layout import Layout
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel, as_kernel
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.scans import RandomScan, Scan
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.planning.plan import Claims
from hastings.model.variables import Latent


def read_kernels(kernel: Any) -> list[Kernel]:
    if not isinstance(kernel, Mapping):
        return [] if kernel is None else [as_kernel("kernel", kernel)]
    kernels = []
    for name, value in kernel.items():
        own = copy.copy(as_kernel(f"kernel[{check.show(name)}]", value))
        if own.on is not None or isinstance(own, Scan):
            raise ValueError(
                f"kernel[{name!r}] must be one kernel without on=, as its key says that."
            )
        own.on = name
        kernels.append(own)
    return kernels


def claims_of(kernels: list[Kernel], model: FactorGraph, layout: Layout) -> Claims:
    """`layout` is that of the model as it was stated."""
    unmoved = np.ones(layout.dim, bool)
    named, needed, seen = set[Latent](), set[Latent](), set[Latent]()
    for kernel in _flattened(kernels):
        if _sees_the_whole_state(kernel):
            seen.update(model.latents)
        if isinstance(kernel, Scan):
            continue
        unmoved[indices := kernel._indices(layout)] = False
        named.update(own := model.holding(indices))
        if isinstance(kernel, Gibbs):  # Without its neighbours, it would not be conjugate.
            needed.update(other for latent in own for other in model.neighbours(latent))
        elif not isinstance(kernel, Automatic):
            seen.update(own)
    moved = frozenset(v for v in named if not unmoved[model.indices(v)].any())
    return Claims(moved, frozenset(named | seen), frozenset(named | seen | needed), frozenset(seen))


def _flattened(kernels: list[Kernel]) -> Iterator[Kernel]:
    for kernel in kernels:
        yield kernel
        if isinstance(kernel, Scan):
            yield from _flattened(kernel.kernels)


def _sees_the_whole_state(kernel: Kernel) -> bool:
    """Or counts its coordinates."""
    if isinstance(kernel, Scan):
        return isinstance(kernel, RandomScan) and kernel.rule not in (None, "adaptive")
    if isinstance(kernel, Gibbs) and kernel.draw:
        return True
    on: Any = kernel.on if np.iterable(kernel.on) else [kernel.on]
    return not all(isinstance(name, str | None) for name in on)
