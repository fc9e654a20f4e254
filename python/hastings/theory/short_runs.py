"""Short runs of the real sampler, from given states."""

import warnings
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.diagnostics import ConvergenceWarning
from hastings.kernels.base import Kernel, as_kernel
from hastings.kernels.context import Context
from hastings.results.result import Result
from hastings.run.sample import sample
from hastings.targets.base import Sampleable


class _Part(Kernel):
    """Lets a kernel that moves only some coordinates run on its own."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._kernel = kernel

    def _build(self, context: Context) -> core.Kernel:
        native = self._kernel._build(context)
        context.moved[:] = True
        return native


def run(kernel: Any, target: Any, starts: Any, *, draws: int, thin: int, rng: Any) -> Result:
    """With no warm-up, and no warning that the run is short."""
    part = _Part(as_kernel("kernel", kernel))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return sample(
            target, starts, kernel=part, draws=draws, thin=thin, warmup=0, rng=rng, progress=False
        )


def log_density(target: Sampleable, layout: Layout, points: Floats) -> Floats:
    """At each row, as kernels see it."""
    prepared = target._prepare(layout)
    with prepared.running():
        return prepared.native.evaluate(layout.native(), points.T)


def require_support(name: str, target: Sampleable, layout: Layout, points: Floats) -> Floats:
    """The log density at each row, none of which may be outside the support."""
    layout.require_whole(name, points)
    values = log_density(target, layout, points)
    if not np.isfinite(values).all():
        raise ValueError(
            f"{name} holds the point {check.show(points[values.argmin()])}, where the log density "
            "is not finite. Give points inside the support."
        )
    return values
