"""What the theory needs to know of kernels and their proposals.

Each question that it asks of one is a `functools.singledispatch` function, with a case for each
class: here, and in `matrices`, `updates` and `coupled_kernels`. Those three refuse a class that
has no case.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import special

from hastings._common.checks import Floats
from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.proposals import BaseProposal, Directional, Independence, RandomWalk
from hastings.kernels.scans import FixedScan, RandomScan, Scan
from hastings.kernels.user_draws import BufferedIndependence

Part = Kernel | BaseProposal


def require_fixed(kernel: Kernel) -> None:
    """Refuses a kernel of which any part is learned."""
    if part := _learned(kernel):
        raise ValueError(
            f"kernel must be fixed, but its {type(part).__name__} adapts. Give the scale, law or "
            "probabilities; result.plan shows those that a run learned."
        )


@singledispatch
def _learned(part: Part) -> Part | None:
    """The first part that adapts, if any does."""
    return None


@_learned.register
def _always(part: Automatic | Directional) -> Part:
    return part


@_learned.register
def _in_hastings(kernel: Hastings) -> Part | None:
    return _learned(kernel.proposal)


@_learned.register
def _in_scan(scan: Scan) -> Part | None:
    return next(filter(None, map(_learned, scan.kernels)), None)


@_learned.register
def _in_random_scan(scan: RandomScan) -> Part | None:
    return _in_scan(scan) if scan.rule is None else scan


@_learned.register
def _in_walk(walk: RandomWalk) -> Part | None:
    return walk if walk._factor is None else None


@_learned.register
def _in_independence(proposal: Independence) -> Part | None:
    return proposal if proposal.dist is None else None


def in_order(kernel: FixedScan) -> list[int]:
    """The places of the kernels that one step of a `FixedScan` applies, unless it is permuted."""
    forward = list(range(len(kernel.kernels)))
    return forward + forward[-2::-1] if kernel.order == "symmetric" else forward


def increment_tail(walk: RandomWalk, z: Floats) -> Floats:
    """The probability that one coordinate of an unscaled step exceeds z."""
    hump, width = core.bactrian_humps
    tails: dict[str, Callable[[], Any]] = {
        "normal": lambda: special.ndtr(-z),
        "uniform": lambda: np.clip(0.5 - z / 12**0.5, 0, 1),
        "student_t": lambda: special.stdtr(walk.df, -z),
        "bactrian": lambda: (
            (special.ndtr((hump - z) / width) + special.ndtr(-(hump + z) / width)) / 2
        ),
    }
    return np.asarray(tails[walk.increments]())


class ScipyLaw(BufferedIndependence):
    """The law of an `Independence` proposal, whose density can be asked for anywhere."""

    def log_density(self, points: Floats) -> Floats:
        if any(row.tobytes() not in self._known for row in points):
            self._learn(points)
        return np.array([self._known[row.tobytes()] for row in points])
