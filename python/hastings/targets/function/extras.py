"""Values that a log density returns besides its own, which emcee calls blobs."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np

from hastings._common import reading
from hastings._common.checks import Floats
from hastings._core import core


class Extras:
    """Remembers the extra values of the points that are, or may yet become, draws."""

    def __init__(self) -> None:
        self._known: dict[bytes, dict[float, Any]] = {}
        self._limit = 1000

    def add(self, x: Floats, log_density: float, values: Any) -> None:
        # A noisy function gives one point several values.
        kept = _detached(values[0] if len(values) == 1 else tuple(values))
        self._known.setdefault(x.tobytes(), {})[log_density] = kept

    def prune(self, run: core.Run) -> None:
        # While a run is inheriting, it does not yet list the earlier draws as its own.
        if len(self._known) < self._limit or not run.at_rest or run.inheriting:
            return
        (draws, _), (_, positions, _) = run.draws(), run.snapshot()
        rows = [*draws.reshape(-1, draws.shape[-1]), *positions]
        self._known = {
            key: self._known[key] for row in rows if (key := row.tobytes()) in self._known
        }
        self._limit = 2 * len(self._known) + len(rows)

    def at(self, draws: Floats, log_density: Floats) -> Any:
        if not (self._known and log_density.size):
            return None
        rows = zip(draws.reshape(-1, draws.shape[-1]), log_density.flat, strict=True)
        values = [self._known.get(row.tobytes(), {}).get(value) for row, value in rows]
        return as_array(values, log_density.shape)

    def pending(self, positions: Floats | None) -> list[Any]:
        """A point, its log density and its extras, for these points or for all."""
        keys = (
            self._known
            if positions is None or not self._known
            else map(np.ndarray.tobytes, positions)
        )
        return [
            [np.frombuffer(key), float(log_density), values]
            for key in keys
            for log_density, values in self._known.get(key, {}).items()
        ]

    def recall(self, draws: Floats, log_density: Floats, extras: Any, pending: list[Any]) -> None:
        if extras is not None:
            rows = (
                draws.reshape(-1, draws.shape[-1]),
                log_density.flat,
                extras.reshape(log_density.size, *extras.shape[2:]),
            )
            pending = [*zip(*rows, strict=True), *pending]
        for x, value, values in pending:
            self._known.setdefault(x.tobytes(), {})[value] = values
        self._limit += 2 * len(self._known)


def _detached(value: Any) -> Any:
    """A copy at every depth, since a function may reuse its buffers."""
    if isinstance(value, float | int | str):
        return value
    if isinstance(value, dict):
        own = copy.copy(value)
        for key, item in value.items():
            own[key] = _detached(item)
        return own
    if isinstance(value, list):
        return list(map(_detached, value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_detached, value))
    # The numbers of pandas, JAX and the like end up in an array anyway, which a file can hold.
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        with suppress(Exception):
            if hasattr(value, "__array__") or hasattr(value, "__array_ufunc__"):
                return reading.read("extras", value).values.copy()
    if isinstance(value, np.ndarray | np.generic):
        return value.copy()
    with suppress(Exception):
        if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biufc":
            return array.copy()
    return value


def as_array(values: list[Any], shape: tuple[int, ...]) -> Any:
    """An array (chain, draw, ...) of numbers where they fit one, and of objects otherwise."""
    try:
        array = np.array(values)
    except Exception:  # Ragged, or objects that refuse. No such error is worth the draws.
        array = np.array(None)
    if array.dtype.kind not in "biufc":
        array = np.fromiter(values, dtype=object, count=len(values))
    return array.reshape(shape + array.shape[1:])
