"""The functionals of a density on the line that decide how a sampler of its product scales."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from hastings._common import checks as check
from hastings._common.checks import Floats

Bounds = tuple[float | None, float | None]

# Central differences of the first three orders, on seven points.
_STENCILS = np.array(
    [
        np.array([-1, 9, -45, 0, 45, -9, 1]) / 60,
        np.array([2, -27, 270, -490, 270, -27, 2]) / 180,
        np.array([1, -8, 13, 0, -13, 8, -1]) / 8,
    ]
)


def fisher_information(law: Any, bounds: Bounds | None = None) -> float:
    """I = E[(log f)'(X)²], for `optimal_scaling` of a random walk.

    `law` is a frozen SciPy law, or a function that gives the log density of one number, up to a
    constant. `bounds` is the function's support, if that is not the whole line.
    """
    line = Line(law, bounds)
    return line.mean("Fisher information", line.derivative(1, 1e-5) ** 2)


def langevin_information(law: Any, bounds: Bounds | None = None) -> float:
    """J² = E[5 (log f)'''² − 3 (log f)''³] / 48, for `optimal_scaling` with "langevin".

    The arguments are those of `fisher_information`.
    """
    line = Line(law, bounds)
    values = [
        line.mean("J²", 5 * line.derivative(3, step) ** 2 - 3 * line.derivative(2, step) ** 3) / 48
        for step in (0.004, 0.008)
    ]
    if not abs(values[0] - values[1]) < 0.01 * values[0]:
        raise ValueError(
            "The Langevin limit needs a log density with three derivatives, and law has a corner. "
            "Use a random walk."
        )
    return values[0]


class Line:
    """A density on a grid that is fine at its peak and reaches far into its tails."""

    def __init__(self, law: Any, bounds: Bounds | None = None) -> None:
        self._function, (self._low, self._high) = _read(law, bounds)
        centre, width = self._locate()
        t = np.arange(-20, 20, 0.004) + 0.002
        x, slope = self._close(centre + width * np.sinh(t))
        with np.errstate(all="ignore"):
            self.spacing = slope * width * np.cosh(t)
            log_weights = np.nan_to_num(self.log_density(x) + np.log(self.spacing), nan=-np.inf)
        # Finite differences must fit between a point and the edge, and not be lost in rounding.
        room = np.minimum(x - self._low, self._high - x)
        kept = (log_weights > log_weights.max() - 80) & (room > 1e-9 * abs(x))
        if not kept.any():
            raise ValueError("law has no mass that can be found. Give a proper density, or bounds.")
        self.x, self.spacing = x[kept], np.minimum(self.spacing, 10 * room)[kept]
        self.weights = special.softmax(log_weights[kept])
        # Integration by parts gives these two means, unless the density jumps or has no integral.
        score, middle = self.derivative(1, 1e-5), self.x[self.weights.argmax()]
        spread = self.spacing[self.weights.argmax()]
        with np.errstate(all="ignore"):
            defects = self.weights @ score * spread, self.weights @ (score * (self.x - middle)) + 1
        if not np.all(np.abs(defects) < 0.01):
            raise ValueError(
                "law must have a continuous density that falls to 0 at both ends of its support, "
                "and this one does not seem to. The scaling limit does not cover it."
            )

    def log_density(self, x: Floats) -> Floats:
        inside = (x > self._low) & (x < self._high)
        values = np.full(x.shape, -np.inf)
        with np.errstate(all="ignore"):
            values[inside] = self._function(x[inside])
        return np.where(np.isnan(values), -np.inf, values)

    def derivative(self, order: int, step: float) -> Floats:
        """Of the log density on the grid. `step` is relative to the local scale."""
        h = step * self.spacing
        values = self.log_density(self.x + np.arange(-3, 4)[:, None] * h)
        with np.errstate(all="ignore"):
            return np.asarray(_STENCILS[order - 1] @ (values - values[3]) / h**order)

    def mean(self, what: str, values: Floats) -> float:
        terms = self.weights * values
        if not np.isfinite(terms).all() or abs(terms[[0, -1]]).max() > 1e-5 * abs(terms).sum():
            raise ValueError(
                f"The {what} of law seems to be infinite, so the scaling limit does not cover it."
            )
        return float(terms.sum())

    def _close(self, u: Floats) -> tuple[Floats, Floats]:
        """From the whole line onto the support, and the slope of that map."""
        low, high = self._low, self._high
        if np.isfinite(low) and np.isfinite(high):
            share = special.expit(u)
            return low + (high - low) * share, (high - low) * share * special.expit(-u)
        if np.isinf(low) and np.isinf(high):
            return u, np.ones_like(u)
        gap = np.exp(np.minimum(u, 300))
        return (low + gap if np.isfinite(low) else high - gap), gap

    def _locate(self) -> tuple[float, float]:
        """The peak on the whole line, and the distance at which the density has fallen."""

        def height(u: Any) -> Any:
            x, slope = self._close(np.atleast_1d(u))
            return np.maximum(self.log_density(x) + np.log(np.maximum(slope, 1e-300)), -1e300)

        reach = np.geomspace(1e-15, 1e15, 601)
        probes = np.concatenate([-reach[::-1], [0], reach])
        heights = height(probes)
        best = int(np.clip(heights.argmax(), 1, len(probes) - 2))
        if not -1e300 < heights[best] < np.inf:
            raise ValueError("law has no finite log density where it was tried. Give its bounds.")
        low, high = probes[best - 1], probes[best + 1]
        centre = optimize.fminbound(lambda u: -height(u)[0], low, high, xtol=1e-9 * (high - low))
        fallen = np.minimum(height(centre - reach), height(centre + reach)) < height(centre) - 0.5
        return float(centre), float(reach[fallen.argmax()]) if fallen.any() else 1.0


def _read(law: Any, bounds: Bounds | None) -> tuple[Callable[[Floats], Any], tuple[float, float]]:
    if hasattr(law, "logpdf") and hasattr(law, "support"):
        low, high = check.real_array("the support of law", law.support(), [1])
        return law.logpdf, (low, high)
    if not callable(law):
        raise TypeError(
            "law must be a frozen SciPy law on the line, or a function that gives a log density; "
            f"got {check.show(law)}."
        )
    edges = [None, None] if bounds is None else list(bounds) if np.iterable(bounds) else []
    if len(edges) != 2:
        raise ValueError(f"bounds must be a (low, high) pair; got {check.show(bounds)}.")
    filled = [side * np.inf if e is None else e for side, e in zip((-1, 1), edges, strict=True)]
    low, high = check.real_array("bounds", filled, [1])
    if not low < high:
        raise ValueError(f"bounds is {check.show(bounds)}, but low must be less than high.")

    def at(x: float) -> float:
        try:
            return float(check.real_array("the value of law", law(x), [0]))
        except OverflowError:  # `math.exp`, far out in a tail.
            return -np.inf

    return lambda points: [at(x) for x in points], (low, high)
