"""What the theory needs to know of kernels and their proposals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from hastings._common.checks import Floats
from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.proposals import Directional, Independence, RandomWalk
from hastings.kernels.scans import RandomScan, Scan
from hastings.kernels.user_draws import BufferedIndependence


def require_fixed(kernel: Kernel) -> None:
    """Refuses a kernel of which any part is learned."""
    proposal = kernel.proposal if isinstance(kernel, Hastings) else None
    if (
        isinstance(kernel, Automatic)
        or (isinstance(kernel, RandomScan) and kernel.rule is not None)
        or isinstance(proposal, Directional)
        or (isinstance(proposal, RandomWalk) and proposal._factor is None)
        or (isinstance(proposal, Independence) and proposal.dist is None)
    ):
        raise ValueError(
            f"kernel must be fixed, but its {type(proposal or kernel).__name__} adapts. Give the "
            "scale, law or probabilities; result.plan shows those that a run learned."
        )
    for part in kernel.kernels if isinstance(kernel, Scan) else ():
        require_fixed(part)


def in_order(kernel: Any) -> list[int]:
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
