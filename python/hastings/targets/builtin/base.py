import abc
from typing import Any, Protocol

from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.base import Sampleable
from hastings.targets.prepared import Evaluation, Prepared


class Builtin(Sampleable):
    """The base of the builtin targets."""

    def __init__(self, layout: Layout) -> None:
        self._own_layout = layout

    @property
    def dim(self) -> int:
        return self._own_layout.dim

    def log_density(self, x: ArrayLike) -> Any:
        """The log density at a point, or at each point along the last axis."""
        points = check.real_array("x", x)
        if points.shape[-1:] != (self.dim,):
            raise ValueError(
                f"x must have {self.dim} coordinates along its last axis; got shape {points.shape}."
            )
        rows = points.reshape(-1, self.dim)
        values = self._native().evaluate(self._own_layout.native(), rows.T)
        return values.reshape(points.shape[:-1])[()]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.dim} dimensions>"

    @abc.abstractmethod
    def _native(self) -> core.Target: ...

    def _layout(self, dim: int | None) -> Layout:
        if dim not in (None, self.dim):
            raise ValueError(
                f"init has {dim} coordinates, but the target has {self.dim}. Give that many, or no "
                "init."
            )
        return self._own_layout

    def _prepare(self, layout: Layout) -> Prepared:
        return Prepared(self._native(), Evaluation.LANES, proper=[True] * layout.dim)


class _CoreTarget(Protocol):
    def as_target(self) -> core.Target: ...


class WithConditionals(Builtin):
    """A builtin that can draw blocks exactly, for `Gibbs` with no draw function."""

    @property
    @abc.abstractmethod
    def _law(self) -> _CoreTarget:
        """The core's own target, built when first needed."""

    @abc.abstractmethod
    def _conditional(self, indices: Indices) -> core.Kernel | None:
        """The core's Gibbs kernel for a block, or None if the block must be enumerated."""

    def _sweep(self) -> list[Indices]:
        """The blocks of the Gibbs sampler that is the default kernel, if it is one."""
        return []

    def _native(self) -> core.Target:
        return self._law.as_target()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_law"}
