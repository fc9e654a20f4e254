"""What the coordinates of a target's state are: their names, bounds and kinds."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._core import core

Indexer = int | str | Iterable[Any]
"""An index or a variable's name, or several."""


@dataclass(frozen=True)
class Variable:
    start: int
    shape: tuple[int, ...] = ()

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def label(self, name: str, offset: int) -> str:
        if not self.shape:
            return name
        return f"{name}[{', '.join(map(str, np.unravel_index(offset, self.shape)))}]"


@dataclass(frozen=True)
class Layout:
    low: Floats
    high: Floats
    integer: NDArray[np.bool_]
    variables: Mapping[str, Variable] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        dim: int,
        low: Any = -np.inf,
        high: Any = np.inf,
        integer: Any = False,
        variables: Mapping[str, Variable] | None = None,
    ) -> "Layout":
        whole = np.broadcast_to(np.asarray(integer, bool), dim)
        low, high = (np.broadcast_to(np.asarray(edge, float), dim) for edge in (low, high))
        if whole.any():
            low, high = np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)
        return cls(low, high, whole, variables or {"x": Variable(0, (dim,))})

    @property
    def dim(self) -> int:
        return len(self.low)

    def variable(self, name: str) -> Variable | None:
        """The whole state is always "x", unless a variable has that name."""
        return self.variables.get(name, Variable(0, (self.dim,)) if name == "x" else None)

    def label(self, index: int) -> str:
        name, variable = next(
            item for item in self.variables.items() if item[1].start <= index < item[1].stop
        )
        return variable.label(name, index - variable.start)

    def select(self, argument: str, indexer: Indexer | None) -> Indices:
        """The coordinates that indices or names refer to. None means all."""
        if indexer is None:
            return np.arange(self.dim)
        if type(indexer) is np.ndarray and indexer.ndim == 1 and indexer.dtype.kind == "i":
            parts = [indexer.astype(np.intp)] if indexer.size else []
            for extreme in (indexer.min(), indexer.max()) if parts else ():
                self._select_one(argument, extreme)
        else:
            single = isinstance(indexer, str) or not np.iterable(indexer)
            items: Any = [indexer] if single else indexer
            parts = [self._select_one(argument, item) for item in items]
        if not parts:
            raise ValueError(f"{argument} is empty. Give at least one index or name.")
        indices = np.concatenate(parts)
        ordered = np.sort(indices)
        if (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
            raise ValueError(f"{argument} lists {self.label(repeated[0])} twice. List it once.")
        return indices

    def _select_one(self, argument: str, item: object) -> Indices:
        if isinstance(item, str):
            if (variable := self.variable(item)) is None:
                known = check.show(list(self.variables))
                raise ValueError(f"{argument} names {item!r}, but the variables are {known}.")
            return np.arange(variable.start, variable.stop)
        if isinstance(item, bool) or not isinstance(item, numbers.Integral):
            raise TypeError(f"{argument} must hold indices or names; got {check.show(item)}.")
        if not 0 <= int(item) < self.dim:
            raise ValueError(
                f"{argument} holds index {item}, but indices run from 0 to {self.dim - 1}."
            )
        return np.array([item], np.intp)

    def block(self, indices: Indices) -> list[int]:
        """Indices as the core takes them: none stands for all, in order."""
        whole = len(indices) == self.dim and np.array_equal(indices, np.arange(self.dim))
        return [] if whole else list(indices.tolist())

    def values(self, indices: Indices) -> float:
        """How many values a block can take: infinity, unless it is of bounded integers."""
        if not self.integer[indices].all():
            return np.inf
        return math.prod((self.high[indices] - self.low[indices] + 1).tolist(), start=1.0)

    def ranges(self, indices: Indices) -> Floats:
        """Bounds as the core takes them."""
        return np.column_stack([indices, self.low[indices], self.high[indices]])

    def bounds(self) -> Floats:
        """The `ranges` of the coordinates that have any."""
        return self.ranges(np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high)))

    def require_whole(self, name: str, points: Floats) -> None:
        whole = ~self.integer | (points == np.round(points))
        check.require(name, points, whole, "whole where the target is integer")

    def as_user_sees(self, values: Any, indices: Indices | slice = slice(None)) -> Any:
        """Values of these coordinates, as integers if they all are."""
        return values.astype(np.int64) if self.integer[indices].all() else values

    def native(self) -> core.Space:
        return core.Space(
            self.dim, self.bounds(), self.integer.tolist() if self.integer.any() else [], self.label
        )
