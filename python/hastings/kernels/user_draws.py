"""New values for a block, from a user's function or SciPy law, checked before a chain sees them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings.kernels.context import Context


def draw_rows(
    draw: Callable[..., Any], x: Any, chains: list[int], indices: Indices, context: Context
) -> Floats:
    """Calls a user's `draw` for each chain, and checks what it gives for the block."""
    drawn = np.empty((len(x), len(indices)))
    for row, chain in enumerate(chains):
        given = draw(x[row].copy(), context.stream(chain))
        value = reading.returned("draw", given)
        if value.size != len(indices) or value.dtype.kind not in "biuf":
            raise ValueError(
                f"draw must return {len(indices)} real values, one for each coordinate that it "
                f"moves; got {check.show(given)}, of shape {value.shape}."
            )
        drawn[row] = value.reshape(-1)
    check_drawn("draw", drawn, indices, context.layout)
    return drawn


def check_drawn(source: str, drawn: Floats, indices: Indices, layout: Layout) -> None:
    integer = layout.integer[indices]
    good = np.isfinite(drawn)
    if integer.any():
        good &= ~integer | (drawn == np.round(drawn))
    if not good.all():
        row, column = np.argwhere(~good)[0]
        kind = "a whole number" if integer[column] else "finite"
        raise ValueError(
            f"{source} gave {drawn[row, column]} for {layout.label(indices[column])}, which must "
            f"be {kind}."
        )


def is_discrete(dist: Any) -> bool:
    """Of a frozen SciPy law."""
    return hasattr(dist, "logpmf") and not hasattr(getattr(dist, "dist", None), "logpdf")


class BufferedIndependence:
    """Draws from a SciPy law many at a time, since each call to one costs tens of microseconds."""

    def __init__(self, dist: Any, indices: Indices, context: Context) -> None:
        self._dist, self._indices, self._layout = dist, indices, context.layout
        self._rng = context.stream(0).spawn(1)[0]
        self._buffer = np.empty((0, len(indices)))
        self._known: dict[bytes, float] = {}
        self._before_refilling: Any = None
        context.stateful.append(self)

    @property
    def state(self) -> Any:
        return self._before_refilling, len(self._buffer)

    @state.setter
    def state(self, state: Any) -> None:
        before_refilling, left = state
        if before_refilling:
            self._rng.bit_generator.state = before_refilling
            self._refill()
            self._buffer = self._buffer[len(self._buffer) - left :]

    def __call__(self, x: Floats, chains: list[int]) -> tuple[Floats, Floats]:
        if len(self._buffer) < len(x):
            self._refill()
        y, self._buffer = self._buffer[: len(x)], self._buffer[len(x) :]
        if any(row.tobytes() not in self._known for row in x):
            self._learn(x)
        return y, np.array(
            [self._known[a.tobytes()] - self._known[b.tobytes()] for a, b in zip(x, y, strict=True)]
        )

    def _refill(self) -> None:
        self._before_refilling = self._rng.bit_generator.state
        count, dim = 512, len(self._indices)
        size = (count, dim) if hasattr(self._dist, "ppf") else count
        drawn = np.asarray(self._dist.rvs(size=size, random_state=self._rng), float)
        if drawn.size != count * dim:
            raise ValueError(
                f"dist has {drawn.size // count} dimensions, but must propose {dim} coordinates."
            )
        self._buffer = drawn.reshape(count, dim)
        check_drawn("dist", self._buffer, self._indices, self._layout)
        self._known.clear()
        self._learn(self._buffer)

    def _learn(self, points: Floats) -> None:
        values = (self._dist.logpmf if is_discrete(self._dist) else self._dist.logpdf)(points)
        totals = np.reshape(values, (len(points), -1)).sum(axis=1).tolist()
        self._known.update(zip((row.tobytes() for row in points), totals, strict=True))
