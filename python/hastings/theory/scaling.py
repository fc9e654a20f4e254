"""The best size of step for a product of many like coordinates.

Roberts, Gelman and Gilks (1997) treat the Metropolis random walk; Agrawal, Vats, Łatuszyński and
Roberts (2023) other acceptance rules; and Roberts and Rosenthal (1998) the Langevin proposal.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core
from hastings.kernels.acceptance import Acceptance, AcceptanceRule
from hastings.kernels.context import Context
from hastings.targets import Gaussian
from hastings.theory import arguments, plots
from hastings.theory.information import Bounds, Line


def _panels(count: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights on [0, 1], in pieces so that a corner does little harm."""
    nodes, weights = special.roots_legendre(8)
    points = (np.arange(count)[:, None] + (nodes + 1) / 2) / count
    return points.ravel(), np.tile(weights / (2 * count), count)


_NODES, _WEIGHTS = _panels(100)


def optimal_scaling(information: float = 1.0, acceptance: Acceptance = "metropolis") -> "Scaling":
    """The scale at which a sampler moves fastest, as the dimension grows.

    Parameters
    ----------
    information
        The `fisher_information` of one coordinate, which is 1 for a standard normal. With
        "langevin" it is the `langevin_information`, which is then 1/16.
    acceptance
        For a random walk: "metropolis", "barker" or a balancing function `g(r)`. Or "langevin",
        for the Metropolis-adjusted Langevin proposal.
    """
    return Scaling(information, acceptance)


class Scaling:
    """The best `scale` l, with its `acceptance_rate` and the diffusion's `speed` h(l)."""

    def __init__(self, information: float, acceptance: Acceptance) -> None:
        self.information = check.positive("information", information)
        if not callable(acceptance):
            check.choice("acceptance", acceptance, ("metropolis", "barker", "langevin", "mala"))
        self.acceptance, self._langevin = acceptance, acceptance in ("langevin", "mala")
        self._rule = _native_rule("metropolis" if self._langevin else acceptance)
        # The log Hastings ratio tends to N(−s²/2, s²), with s = √information l^power.
        self._power = 3 if self._langevin else 1
        spread = _argmax(lambda s: s ** (2 / self._power) * self._rate(s), 0.05, 20)
        self.scale: float = (spread / self.information**0.5) ** (1 / self._power)
        self.acceptance_rate = self._rate(spread)
        self.speed = self.scale * self.scale * self.acceptance_rate

    def acceptance_at(self, scale: ArrayLike) -> Any:
        spreads = self.information**0.5 * check.positive_array("scale", scale) ** self._power
        return arguments.scalar_or_array(np.vectorize(self._rate)(spreads))

    def speed_at(self, scale: ArrayLike) -> Any:
        """h(l) = l² a(l)"""
        return arguments.scalar_or_array(
            check.positive_array("scale", scale) ** 2 * self.acceptance_at(scale)
        )

    def step_size(self, dim: int) -> float:
        """The proposal's standard deviation in each of `dim` coordinates."""
        return float(self.scale * check.count("dim", dim) ** (-0.5 / self._power))

    def plot(self, ax: Any = None) -> Any:
        """Efficiency against acceptance rate."""
        scales = self.scale * np.geomspace(0.01, 4, 200) ** (1 / self._power)
        ax = plots.axes(ax, "acceptance rate", "speed")
        name = self.acceptance if isinstance(self.acceptance, str) else "g"
        label = f"{name}: best at {self.acceptance_rate:.3f}"
        (curve,) = ax.plot(self.acceptance_at(scales), self.speed_at(scales), label=label)
        ax.plot(self.acceptance_rate, self.speed, "o", color=curve.get_color())
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return (
            f"Scaling(scale={self.scale:.6g}, acceptance_rate={self.acceptance_rate:.6g}, "
            f"speed={self.speed:.6g})"
        )

    def _rate(self, spread: float) -> float:
        """E g(r). By balance, the ratios above 1 contribute as much as those below."""
        reach = min(10.0, 80 / spread)  # Past either, g(r) ≤ r times the density is negligible.
        depth = reach * _NODES
        density = np.exp(-0.5 * (depth - min(spread, 1e3) / 2) ** 2) / np.sqrt(2 * np.pi)
        return float(2 * reach * _WEIGHTS @ (density * _g(self._rule, -spread * depth)))


def _native_rule(acceptance: Acceptance) -> core.Acceptance:
    rule, line = AcceptanceRule(acceptance), Gaussian(0)
    if rule.kind == "of_states":
        raise TypeError("acceptance must be a function g(r) of the ratio, not alpha(x, y).")
    native = rule.native(Context(line, line._layout(None), 1, 0), np.arange(1))
    if not _g(native, np.zeros(1)).any():
        raise ValueError("acceptance has g(1) = 0, so it has no best scale. Try min(1, r).")
    return native


def _g(rule: core.Acceptance, log_ratios: Floats) -> Floats:
    no_states = np.empty((0, len(log_ratios)))
    return core.acceptance_probabilities(rule, no_states, no_states, log_ratios, 0 * log_ratios)


def _argmax(function: Callable[[float], float], low: float, high: float) -> float:
    grid = np.geomspace(low, high, 25)
    best = int(np.clip(np.argmax([function(point) for point in grid]), 1, len(grid) - 2))
    found = optimize.fminbound(lambda x: -function(x), *grid[[best - 1, best + 1]], xtol=1e-9 * low)
    return float(found)


class Walk(NamedTuple):
    """A Metropolis random walk with normal steps, in stationarity."""

    scale: float
    acceptance_rate: float
    speed: float
    """The expected squared jump, counting rejections as 0."""


def normal_walk(dim: int, scale: float | None = None) -> Walk:
    """Exact figures on a standard normal target, for steps of `scale / sqrt(dim)` in each
    coordinate. With no `scale`, the best."""
    dim = check.count("dim", dim, most=10**9)
    low, high = np.sqrt(special.chdtri(dim, [1 - 1e-15, 1e-15]) / dim)
    radii = low + (high - low) * _NODES
    weights = special.softmax((dim - 1) * np.log(radii) - dim * radii**2 / 2 + np.log(_WEIGHTS))

    def walk(size: float) -> Walk:
        accepted = weights * 2 * special.ndtr(-size * radii / 2)
        return Walk(size, float(accepted.sum()), float(accepted @ (size * radii) ** 2))

    best = scale is None
    return walk(_argmax(lambda s: walk(s).speed, 1, 5) if best else check.positive("scale", scale))


def best_walk_on_line(law: Any, bounds: Bounds | None = None) -> Walk:
    """The walk with the largest jumps on one symmetric unimodal density, which is given as for
    `fisher_information`. Its acceptance rate is 0.44 for the normal law only."""
    line = Line(law, bounds)
    centre = np.interp(0.5, np.cumsum(line.weights) - line.weights / 2, line.x)
    distance, heights = abs(line.x - centre), line.log_density(line.x)
    bulk = line.weights > 1e-6
    mirrored = line.log_density(2 * centre - line.x[bulk])
    rises = np.diff(heights[bulk][np.argsort(distance[bulk])])
    if not np.allclose(mirrored, heights[bulk], rtol=0, atol=1e-3) or rises.max() > 1e-3:
        raise ValueError("law must be symmetric with one mode. For another, tune by sampling.")

    def walk(size: float) -> Walk:
        # A step z is accepted as often as |X − centre| exceeds |z| / 2.
        half_square = 0.5 * (2 * distance / size) ** 2
        rate, jump = (line.weights @ special.gammainc(k, half_square) for k in (0.5, 1.5))
        return Walk(size, float(rate), float(size**2 * jump))

    width = float(np.exp(line.weights @ np.log(distance + 1e-300)))
    best = walk(_argmax(lambda size: walk(size).speed, width, 1e4 * width))
    if best.acceptance_rate < 0.01:
        raise ValueError("law has tails so heavy that larger steps always jump further.")
    return best
