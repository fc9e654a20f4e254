"""Drift and minorisation for the blocked Gibbs sampler of `HierarchicalNormal` (Rosenthal, 1996).

The drift function is W = Σ (θ[i] − mean of y)².
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import integrate, special

from hastings._common import checks as check
from hastings.targets import HierarchicalNormal
from hastings.theory import arguments
from hastings.theory.drift import DriftBound

_MARGIN = 1e-9  # Beyond the quadrature's own estimate of its error.


def drift_bound(
    target: HierarchicalNormal,
    init: Any = None,
    *,
    level: float | None = None,
    tolerance: float = 0.01,
) -> DriftBound:
    """The proved bound for the blocked Gibbs sampler of `target`, counted in sweeps.

    `init` is the start of `theta`: a number, a vector, or a dict that holds it. By default each
    element starts at the mean of the data. With no `level`, it is chosen to reach `tolerance`
    soonest.
    """
    if not isinstance(target, HierarchicalNormal):
        raise TypeError(
            f"target must be a HierarchicalNormal; got {check.show(target)}. For another chain, "
            "give its constants to DriftBound."
        )
    y, variance, b = target.y, target.variance, target.b
    shape = target.a + (len(y) - 1) / 2
    rate, error = _expectation(lambda A: (1 + A / variance) ** -2, shape, b, 0, math.inf)
    rate = (rate + error) * (1 + _MARGIN)
    if rate >= 1:
        raise ValueError(
            f"The bound is vacuous: with b = {b} and variance = {variance} the drift rate rounds "
            "to 1. Try coupling_bound."
        )
    offset = float(np.sum((y - y.mean()) ** 2) + (len(y) + 0.25) * variance)
    start = 0.0 if init is None else float(np.sum((_read_theta(init, len(y)) - y.mean()) ** 2))
    if level is not None:
        level = check.positive("level", level)
        return DriftBound(rate, offset, level, _epsilon(shape, b, level), start)
    tolerance = arguments.fraction("tolerance", tolerance)
    return DriftBound.optimised(
        rate, offset, lambda level: _epsilon(shape, b, level), start, tolerance=tolerance
    )


def _read_theta(init: Any, size: int) -> Any:
    given = init.get("theta") if isinstance(init, Mapping) else init
    theta = check.finite_array("init", given, [0, 1])
    if theta.size not in (1, size):
        raise ValueError(
            f"init has {theta.size} values, but theta has {size}. Give that many, or one for all."
        )
    return np.broadcast_to(theta, size)


def _epsilon(shape: float, b: float, level: float) -> float:
    """The mass that all laws of (A, μ) from {W ≤ level} share. The scale of A lies between b and
    b + level / 2, and those two densities cross once."""
    crossing = level / (2 * shape * math.log1p(level / (2 * b)))

    def shared_by_mu(A: float) -> float:
        return math.erfc(math.sqrt(level / (2 * A)))

    below = _expectation(shared_by_mu, shape, b + level / 2, 0, crossing)
    above = _expectation(shared_by_mu, shape, b, crossing, math.inf)
    return max(0.0, below[0] - below[1] + above[0] - above[1]) * (1 - _MARGIN)


def _expectation(
    g: Callable[[float], float], shape: float, scale: float, low: float, high: float
) -> tuple[float, float]:
    """E[g(A); low < A < high] for an inverse gamma A, and the error of that.

    The variable is t = log(scale / (shape A)), whose density peaks at 0 for every shape.
    """
    log_peak = shape * math.log(shape) - shape - special.gammaln(shape)

    def integrand(t: float) -> float:
        density = math.exp(log_peak + shape * (t - math.expm1(t)))
        return density * g(scale / shape * math.exp(-t)) if density else 0.0

    width = 1 / math.sqrt(shape)
    first = max(-600.0, -math.inf if high == math.inf else math.log(scale / (shape * high)))
    last = min(100.0, math.inf if low == 0 else math.log(scale / (shape * low)))
    if first >= last:
        return 0.0, 0.0
    # Where the peak is outside the range, the mass is at the nearer end.
    offsets = width * np.append(0, np.outer([-1, 1], 4.0 ** np.arange(-3, 5)))
    points = np.unique(np.clip(0, first, last) + offsets)
    value, error, *_ = integrate.quad(
        integrand,
        first,
        last,
        points=points[(points > first) & (points < last)],
        epsabs=0,
        epsrel=1e-10,
        limit=200,
        full_output=True,
    )
    return value, error
