"""Targets with one peak and a part that is hard to reach, each with an exact answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

import hastings as hs

Scores = Callable[[np.ndarray], list[np.ndarray]]


@dataclass
class Hard:
    log_density: Callable[[np.ndarray], Any]
    start: np.ndarray
    scores: Scores  # Of draws: quantities that are standard normal if the draws are right.
    bounds: list[tuple[float, float] | None] | None = None

    def target(self, trace: bool) -> hs.Target:
        return hs.Target(self.log_density, bounds=self.bounds, trace=trace)


def _turned(rng: np.random.Generator, density: Any, start: np.ndarray, scores: Scores) -> Hard:
    """The same target in coordinates that are rotated and stretched at random."""
    dim = len(start)
    matrix = stats.ortho_group.rvs(dim, random_state=rng) * np.exp(rng.normal(0, 1.5, dim))
    return Hard(
        lambda x: density(matrix @ x),
        np.linalg.solve(matrix, start),
        lambda x: scores(x @ matrix.T),
    )


def _by_quadrature(grid: np.ndarray, log_masses: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The normal scores of values, given the log masses of cells around the points of a grid."""
    masses = special.softmax(log_masses)
    return special.ndtri(
        np.interp(values, grid, np.cumsum(masses) - masses / 2).clip(1e-12, 1 - 1e-12)
    )


def _cells(low: float, high: float, count: int = 600) -> np.ndarray:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def _on_a_grid(density: Any, start: list[float], box: list[tuple[float, float]]) -> Hard:
    """In two dimensions, with a density that takes each coordinate as an array."""
    first, second = (_cells(*side, 1200) for side in box)
    heights = np.array([density(value, second[:, None]) for value in first])
    margins = [(first, special.logsumexp(heights, 1)), (second, special.logsumexp(heights, 0))]
    return Hard(
        lambda x: density(x[0], x[1]),
        np.array(start),
        lambda x: [_by_quadrature(*margin, x[..., i]) for i, margin in enumerate(margins)],
        list(box),
    )


def neck(rng: np.random.Generator) -> Hard:
    def density(z: np.ndarray) -> Any:
        return -(z[0] ** 2) / 4 - 5 * z[0] - 0.5 * np.exp(-2 * z[0]) * (z[1:] @ z[1:])

    def scores(z: np.ndarray) -> list[np.ndarray]:
        return [z[..., 0] / np.sqrt(2), z[..., 1] * np.exp(-z[..., 0])]

    return _turned(rng, density, np.full(6, 0.3), scores)


def curved_chain(rng: np.random.Generator) -> Hard:
    def residuals(z: np.ndarray) -> Any:
        return (z[..., 1:] - 0.5 * z[..., :-1] ** 2) / 0.2

    return _turned(
        rng,
        lambda z: -0.5 * z[0] ** 2 - 0.5 * np.sum(residuals(z) ** 2),
        np.zeros(3),
        lambda z: [z[..., 0], residuals(z)[..., 1]],
    )


def heavy_tails(rng: np.random.Generator) -> Hard:
    return _turned(
        rng,
        lambda z: -1.25 * np.sum(np.log1p(z * z / 1.5)),
        np.ones(5),
        lambda z: [special.ndtri(stats.t.cdf(z[..., i], 1.5)) for i in (0, 4)],
    )


def simplex(rng: np.random.Generator) -> Hard:
    return _turned(
        rng,
        lambda z: 0.0 if np.all(z > 0) and z.sum() < 1 else -np.inf,
        np.full(6, 0.1),
        lambda z: [special.ndtri(stats.beta.sf(v, 1, 6)) for v in (z[..., 0], 1 - z.sum(-1))],
    )


def spiral(rng: np.random.Generator) -> Hard:
    def density(z: np.ndarray) -> Any:
        off = (z[1] - np.cos(3 * z[0])) ** 2 + (z[2] - np.sin(3 * z[0])) ** 2
        return -0.5 * (z[0] ** 2 + off / 0.05**2 + z[3] ** 2)

    return _turned(rng, density, np.array([0, 1.0, 0, 0]), lambda z: [z[..., 0], z[..., 3]])


def centred_groups(rng: np.random.Generator) -> Hard:
    y = rng.normal(0, 1.8, 15)

    def density(x: np.ndarray) -> Any:
        log_spread, effects = x[0], x[1:]
        prior = -(log_spread**2) / 8 - len(y) * log_spread
        return prior - 0.5 * np.sum(effects**2 * np.exp(-2 * log_spread) + (y - effects) ** 2)

    grid = _cells(-14, 5, 4000)
    masses = stats.norm.logpdf(y[:, None], 0, np.hypot(1, np.exp(grid))).sum(0) - grid**2 / 8
    return Hard(density, np.r_[0, y], lambda x: [_by_quadrature(grid, masses, x[..., 0])])


def saturation(rng: np.random.Generator) -> Hard:
    """Doses that are too low to show where the response levels off leave a long ridge."""
    dose = np.linspace(0.1, 2, 12)
    y = 5 * dose / (3 + dose) + rng.normal(0, 0.1, 12)

    def density(log_top: Any, log_half: Any) -> Any:
        return -50 * np.sum((y - np.exp(log_top) * dose / (np.exp(log_half) + dose)) ** 2, axis=-1)

    return _on_a_grid(density, [1.6, 1.1], [(-2, 8), (-2, 8)])


def faint_line(rng: np.random.Generator) -> Hard:
    """A weak signal leaves a plateau where its height is nil, and its width anything."""
    place = np.linspace(-4, 4, 40)
    y = 1.6 * np.exp(-0.5 * place**2) + rng.normal(0, 1, 40)

    def density(log_height: Any, log_width: Any) -> Any:
        line = np.exp(log_height - 0.5 * place**2 * np.exp(-2 * log_width))
        return -0.5 * np.sum((y - line) ** 2, axis=-1)

    return _on_a_grid(density, [0.4, 0], [(-15, 3), (-2, 3)])


def two_decays(rng: np.random.Generator) -> Hard:
    """As the two rates approach each other, the amplitudes run out along a thin curved sheet."""
    t = np.linspace(0, 6, 120)
    y = 2 * np.exp(-0.35 * t) - 1.5 * np.exp(-1.1 * t) + rng.normal(0, 0.04, len(t))

    def density(x: np.ndarray) -> Any:
        fit = x[2] * np.exp(-x[0] * t) + x[3] * np.exp(-x[1] * t)
        return -0.5 * (np.sum((y - fit) ** 2) / 0.04**2 + x[2:] @ x[2:] / 8**2)

    slow, fast = _cells(0.05, 0.6), _cells(0.6, 3)
    a, b = (np.exp(-np.outer(rates, t)) / 0.04 for rates in (slow, fast))
    aa, bb, ab = np.sum(a * a, 1)[:, None] + 1 / 64, np.sum(b * b, 1) + 1 / 64, a @ b.T
    ay, by, determinant = (a @ y / 0.04)[:, None], b @ y / 0.04, aa * bb - ab**2
    masses = 0.5 * (
        (bb * ay**2 - 2 * ab * ay * by + aa * by**2) / determinant - np.log(determinant)
    )
    margins = [(slow, special.logsumexp(masses, 1)), (fast, special.logsumexp(masses, 0))]
    return Hard(
        density,
        np.array([0.35, 1.1, 2, -1.5]),
        lambda x: [_by_quadrature(*margin, x[..., i]) for i, margin in enumerate(margins)],
        [(0.05, 0.6), (0.6, 3), None, None],
    )


PANEL = [neck, curved_chain, heavy_tails, simplex, spiral]
PANEL += [centred_groups, saturation, faint_line, two_decays]
