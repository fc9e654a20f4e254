"""Reads the sample that the core's `Reservoir` keeps. A hit has a density; a miss has none."""

from collections.abc import Iterator

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.results.resumption import ReservoirSample
from hastings.run.identity.probes import interleaved

_UNIFORM, _TAILS, _OUTERMOST = 0, 18, 34  # The misses come between the first two.


class Strata:
    """Its members are rows of the sample."""

    def __init__(self, sample: ReservoirSample) -> None:
        self.points, self.log_density, self._strata, keys, self._limits = sample
        order = np.lexsort([keys, self._strata])
        self._rows = np.split(order, self._strata[order].searchsorted(range(1, len(self._limits))))
        self.uniform = self._rows[_UNIFORM]
        self.misses = np.concatenate(self._rows[_UNIFORM + 1 : _TAILS])
        box = self._limits[_OUTERMOST:].copy()
        outer = self._strata >= _OUTERMOST
        np.minimum.at(box, self._strata[outer] - _OUTERMOST, keys[outer])
        with np.errstate(all="ignore"):
            signed = np.stack([self.points, -self.points], axis=-1).reshape(-1, len(box))
            widths = np.repeat(-box[1::2] - box[::2], 2)
            # How far each point lies beyond the hits on each side, in their range.
            self._excess: Floats = np.fmax((box - signed) / widths, 0)

    def of_each_kind(self) -> list[Indices]:
        """Each with the most telling first."""
        misses = self._rows[_UNIFORM + 1 : _TAILS]
        return [
            interleaved([*map(self._nearest_first, misses), *misses]),
            interleaved(self._rows[_TAILS:_OUTERMOST]),
            interleaved(self.outermost_hits()),
            self.uniform,
        ]

    def outermost_hits(self) -> Iterator[Indices]:
        return (rows for rows in self._rows[_OUTERMOST:] if rows.size)

    def misses_beyond_the_hits(self) -> Iterator[Indices]:
        """For each side, the nearest first. Every other call out there was a miss too."""
        excess = self._excess[self.misses]
        sides = np.where(excess.any(axis=1), excess.argmax(axis=1), -1)
        return (self._nearest_first(self.misses[sides == k]) for k in np.unique(sides[sides >= 0]))

    def has_misses_among_the_hits(self) -> bool:
        return not self._excess[self.misses].any(axis=1).all()

    def count_like(self, rows: Indices) -> float:
        """About how many of the run's evaluations these stand for."""
        return float((1 / self._limits[self._strata[rows]]).sum())

    def _nearest_first(self, rows: Indices) -> Indices:
        return rows[np.argsort(self._excess[rows].max(axis=1), kind="stable")]
