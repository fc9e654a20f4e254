"""Scales on which a value that is close to an end of its support keeps its digits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Link(NamedTuple):
    """Each function takes arrays or symbols. `log_slope` is log dx/dt, at t = forward(x)."""

    name: str
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    log_slope: Callable[[Any], Any]


IDENTITY = Link("identity", lambda x: x, lambda t: t, lambda t: 0.0)
LOG = Link("logarithm", np.log, np.exp, lambda t: t)
LOGIT = Link(
    "logit",
    lambda p: np.log(p) - np.log1p(-p),
    lambda t: 1 / (1 + np.exp(-t)),
    lambda t: t - 2 * np.logaddexp(0.0, t),
)
