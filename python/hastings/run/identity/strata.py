"""Reads the sample that the core's `Reservoir` keeps. A hit has a density; a miss has none."""

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.results.resumption import ReservoirSample
from hastings.run.identity.probes import Flags, interleaved

_UNIFORM, _TAILS, _OUTERMOST = 0, 18, 34  # Misses come between the first two, and at the end.


class Strata:
    """Its members are rows of the sample."""

    def __init__(self, sample: ReservoirSample) -> None:
        self.points, self.log_density, self._strata, keys, self._limits = sample
        order = np.lexsort([keys, self._strata])
        self._rows = np.split(order, self._strata[order].searchsorted(range(1, len(self._limits))))
        self.uniform = self._rows[_UNIFORM]
        end = _OUTERMOST + 2 * self.points.shape[1]
        self._misses = self._rows[_UNIFORM + 1 : _TAILS] + self._rows[end:]
        self.misses = np.concatenate(self._misses)
        self.outermost_hits = [rows for rows in self._rows[_OUTERMOST:end] if rows.size]
        box = self._limits[_OUTERMOST:end].copy()
        outer = (self._strata >= _OUTERMOST) & (self._strata < end)
        np.minimum.at(box, self._strata[outer] - _OUTERMOST, keys[outer])
        with np.errstate(all="ignore"):
            signed = np.stack([self.points, -self.points], axis=-1).reshape(-1, len(box))
            widths = np.repeat(-box[1::2] - box[::2], 2)
            # How far each point lies beyond the hits on each side, in their range.
            self._excess: Floats = np.fmax((box - signed) / widths, 0)

    def of_each_kind(self) -> list[Indices]:
        """Each with the most telling first."""
        return [
            interleaved([*map(self._nearest_first, self._misses), *self._misses]),
            interleaved(self._rows[_TAILS:_OUTERMOST]),
            interleaved(self.outermost_hits),
            self.uniform,
        ]

    def misses_beyond_the_hits(self) -> list[Indices]:
        """For each side, the nearest first. Every other call out there was a miss too."""
        excess = self._excess[self.misses]
        sides = np.where(excess.any(axis=1), excess.argmax(axis=1), -1)
        return [self._nearest_first(self.misses[sides == k]) for k in np.unique(sides[sides >= 0])]

    def among_the_hits(self, rows: Indices) -> Flags:
        return np.asarray(~self._excess[rows].any(axis=1))

    def count_like(self, rows: Indices) -> float:
        """About how many of the run's evaluations these stand for."""
        return float((1 / self._limits[self._strata[rows]]).sum())

    def _nearest_first(self, rows: Indices) -> Indices:
        """Those beyond several sides go last, since a move of one edge leaves them misses."""
        excess = self._excess[rows]
        return rows[np.lexsort([excess.max(axis=1), np.count_nonzero(excess, axis=1)])]
