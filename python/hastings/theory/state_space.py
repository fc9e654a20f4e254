"""The states of a finite target, in C order."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings.run.request import as_target
from hastings.targets import Ising
from hastings.targets.base import Sampleable
from hastings.theory import short_runs

MOST_STATES = 2**14


def _spacing(target: Sampleable) -> int:
    return 2 if isinstance(target, Ising) else 1  # No spin is 0.


def count_states(target: Sampleable, layout: Layout) -> float:
    if not (layout.integer & np.isfinite(layout.high - layout.low)).all():
        return math.inf
    return float(math.prod(((layout.high - layout.low) // _spacing(target) + 1).tolist()))


def _finite_layout(target: Sampleable) -> Layout:
    if (bounds := getattr(target, "bounds", ())) is not None:
        layout = target._layout(len(bounds) or None)
        if (layout.integer & np.isfinite(layout.high - layout.low)).all():
            return layout
    raise ValueError(
        "target must have finitely many states. Use targets.Finite, or a Target with integer=True "
        "and bounds on every coordinate."
    )


class States:
    def __init__(self, target: Any) -> None:
        self.target = as_target(target)
        self.layout = _finite_layout(self.target)
        if not 1 <= (size := count_states(self.target, self.layout)) <= MOST_STATES:
            raise ValueError(
                f"target has {size:.6g} states, and the limit is {MOST_STATES:,}. Study a smaller "
                "one, or use coupling_bound."
            )
        self.size, self.spacing = int(size), _spacing(self.target)
        self.shape = ((self.layout.high - self.layout.low) // self.spacing + 1).astype(np.intp)
        self.strides = self.size // np.cumprod(self.shape)
        self.offsets = np.arange(self.size)[:, None] // self.strides % self.shape
        self.points: Floats = self.layout.low + self.spacing * self.offsets

    def index(self, points: Floats) -> Indices:
        return np.asarray((points - self.layout.low) // self.spacing @ self.strides, np.intp)

    @cached_property
    def log_density(self) -> Floats:
        values = short_runs.log_density(self.target, self.layout, self.points)
        if values.max() == -np.inf:
            raise ValueError("target has a log density of -inf at every state. Check its bounds.")
        return values

    @property
    def law(self) -> Floats:
        return np.asarray(special.softmax(self.log_density))

    def fibres(self, block: Indices) -> Indices:
        """A row for each value of the other coordinates, listing the states that have it in the
        C order of the block."""
        count = int(np.prod(self.shape[block]))
        strides = count // np.cumprod(self.shape[block])
        within = (np.arange(count)[:, None] // strides % self.shape[block]) @ self.strides[block]
        return np.asarray(np.flatnonzero(~self.offsets[:, block].any(axis=1))[:, None] + within)
