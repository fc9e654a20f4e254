"""What `sample` needs from any kind of target."""

import abc
from typing import TYPE_CHECKING

import numpy as np

from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.prepared import Prepared

if TYPE_CHECKING:
    from hastings.kernels.base import Kernel
    from hastings.kernels.context import Context


class Sampleable(abc.ABC):
    @abc.abstractmethod
    def _layout(self, dim: int | None) -> Layout:
        """`dim` is the length of the user's start, if there is one."""

    @abc.abstractmethod
    def _prepare(self, layout: Layout) -> Prepared: ...

    def _trace(self, layout: Layout, start: Floats) -> Prepared | None:
        """A faster form of a function, to try before `_prepare`. Raises `NotTraced`."""
        return None

    def _build(self, kernel: "Kernel", context: "Context") -> core.Kernel:
        return kernel._build(context)

    @abc.abstractmethod
    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        """A start for each chain, when the user gives none."""
