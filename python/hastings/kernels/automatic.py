"""The choice of kernel when the user makes none."""

import numpy as np

from hastings._common.checks import Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.context import Context
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.proposals import Directional, RandomWalk
from hastings.kernels.scans import FixedScan, RandomScan
from hastings.targets.builtin.base import WithConditionals
from hastings.targets.builtin.elliptical import TruncatedGaussian

_ALWAYS_ENUMERATED, _SOMETIMES_ENUMERATED = 8, 1000
_MOST_MOVED_JOINTLY = 30


class Automatic(Kernel):
    """The kernel that `sample` chooses when given none, for the block `on`."""

    def _build(self, context: Context) -> core.Kernel:
        layout, target = context.layout, context.target
        indices = self._indices(layout)
        whole = len(indices) == layout.dim
        if whole and isinstance(target, WithConditionals) and (sweep := target._sweep()):
            kernels: list[Kernel] = [Gibbs(on=block) for block in sweep]
            if isinstance(target, TruncatedGaussian) and len(sweep) > 1:
                kernels.append(Hastings(Directional("gibbs")))
            return FixedScan(kernels)._build(context)
        if layout.integer[indices].any():
            return _for_integers(indices, layout)._build(context)
        return core.automatic(context.moves(indices))


def _for_integers(indices: Indices, layout: Layout) -> Kernel:
    """Each integer by itself, the real coordinates together, and a joint walk for ridges."""
    integer = layout.integer[indices]
    kernels = [_for_integer(i, layout.values(np.array([i]))) for i in indices[integer].tolist()]
    if not integer.all():
        kernels.append(Automatic(indices[~integer]))
    if 1 < len(indices) <= _MOST_MOVED_JOINTLY:
        kernels.append(Hastings(RandomWalk(), on=indices))
    return FixedScan(kernels)


def _for_integer(index: int, values: float) -> Kernel:
    if values <= _ALWAYS_ENUMERATED:
        return Gibbs(on=index)
    walk = Hastings(RandomWalk(increments="bactrian"), on=index)
    if values > _SOMETIMES_ENUMERATED:
        # A tuned walk shrinks to nothing if the neighbours are impossible, but this one does not.
        wide = Hastings(RandomWalk(5, increments="student_t", df=1), on=index)
        return RandomScan([walk, wide], [9, 1])
    # An occasional look at every value crosses gaps, at about two evaluations a step.
    return RandomScan([walk, Gibbs(on=index)], [values, 2])
