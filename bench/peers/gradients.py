"""Unconstrained log densities with gradients derived by hand, for samplers that need them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.workloads.functions import Gauss100, Logistic
from bench.workloads.models import Glmm, Mixture


@dataclass
class Differentiable:
    """`arrays(q)` gives the value and the gradient. `loops(q, slope)`, for Numba, fills it in."""

    start: np.ndarray
    arrays: Callable[[np.ndarray], tuple[float, np.ndarray]]
    loops: Callable[[np.ndarray, np.ndarray], float] | None = None
    stored: int | None = None  # How many leading coordinates `scored` needs, if not all.
    scored: Callable[[np.ndarray], np.ndarray] = lambda draws: draws
    acceptance: float = 0.7  # The rate at which NUTS did best.


def gauss100(workload: Gauss100) -> Differentiable:
    curvature = -workload.precision

    def arrays(q):
        slope = curvature @ q
        return 0.5 * q @ slope, slope

    def loops(q, slope):
        np.dot(curvature, q, slope)
        return 0.5 * np.dot(q, slope)

    return Differentiable(workload.start, arrays, loops, acceptance=0.65)


def logistic(workload: Logistic) -> Differentiable:
    return Differentiable(workload.start, workload.with_gradient, acceptance=0.8)


def glmm(workload: Glmm) -> Differentiable:
    """Of the intercept, three slopes, the log of the sd, and the centred effects."""
    y, group = 1.0 * workload.y, workload.group
    design = np.column_stack([np.ones(len(y)), workload.x])

    def arrays(q):
        beta, variance, effects = q[:4], np.exp(2 * q[4]), q[5:]
        eta, squares = design @ beta + effects[group], effects @ effects / variance
        rate = np.exp(eta)
        value = y @ eta - rate.sum() - beta @ beta / 50 - (variance + squares) / 2 - 199 * q[4]
        by_group = np.bincount(group, y - rate) - effects / variance
        top = [(y - rate) @ design - beta / 25, [squares - variance - 199]]
        return value, np.concatenate([*top, by_group])

    def loops(q, slope):
        variance, squares, value = np.exp(2 * q[4]), 0.0, 0.0
        for k in range(4):
            value, slope[k] = value - q[k] ** 2 / 50, -q[k] / 25
        for k in range(5, len(q)):
            squares, slope[k] = squares + q[k] ** 2 / variance, -q[k] / variance
        slope[4] = squares - variance - 199
        for i in range(len(y)):
            eta = q[5 + group[i]]
            for k in range(4):
                eta += design[i, k] * q[k]
            rate = np.exp(eta)
            value += y[i] * eta - rate
            slope[5 + group[i]] += y[i] - rate
            for k in range(4):
                slope[k] += (y[i] - rate) * design[i, k]
        return value - (variance + squares) / 2 - 199 * q[4]

    def scored(draws):
        return np.concatenate([draws[..., :4], np.exp(draws[..., 4:])], axis=-1)

    return Differentiable(np.random.default_rng(1).normal(0, 0.3, 205), arrays, loops, 5, scored)


def mixture(workload: Mixture) -> Differentiable:
    """Of the means, the log precisions, and the log ratios of two weights to the last.

    The labels are marginalised. The prior is symmetric, so the draws are put in order afterwards.
    """
    y, total = workload.y, len(workload.y) + 3

    def arrays(q):
        mu, tau, ratios = q[:3], np.exp(q[3:6]), np.exp([q[6], q[7], 0])
        gaps = y - mu[:, None]
        squares = gaps * gaps
        parts = (ratios * np.sqrt(tau))[:, None] * np.exp(-0.5 * tau[:, None] * squares)
        density = parts.sum(axis=0)
        shares = parts / density
        counts = shares.sum(axis=1)
        prior = np.sum(-(mu**2) / 200 + 2 * q[3:6] - 2 * tau) + q[6] + q[7]
        by_mean = tau * np.vecdot(shares, gaps) - mu / 100
        by_precision = 2 - 2 * tau + (counts - tau * np.vecdot(shares, squares)) / 2
        by_ratio = 1 + counts - total * ratios / ratios.sum()
        value = prior + np.log(density).sum() - total * np.log(ratios.sum())
        return value, np.concatenate([by_mean, by_precision, by_ratio[:2]])

    def loops(q, slope):
        tau, heights, parts = np.empty(3), np.empty(3), np.empty(3)
        ratios = 1 + np.exp(q[6]) + np.exp(q[7])
        value = q[6] + q[7] - total * np.log(ratios)
        for k in range(3):
            tau[k], heights[k] = np.exp(q[3 + k]), np.exp(q[3 + k] / 2 + (q[6 + k] if k < 2 else 0))
            value += -(q[k] ** 2) / 200 + 2 * q[3 + k] - 2 * tau[k]
            slope[k], slope[3 + k] = -q[k] / 100, 2 - 2 * tau[k]
        for k in range(6, 8):
            slope[k] = 1 - total * np.exp(q[k]) / ratios
        product = 1.0
        for point in y:
            # Relative to the middle component, and with one logarithm for many points.
            middle = -tau[1] * (point - q[1]) ** 2 / 2
            for k in (0, 2):
                parts[k] = heights[k] * np.exp(-tau[k] * (point - q[k]) ** 2 / 2 - middle)
            parts[1] = heights[1]
            density = parts[0] + parts[1] + parts[2]
            value, product = value + middle, product * density
            if not 1e-100 < product < 1e100:
                value, product = value + np.log(product), 1.0
            for k in range(3):
                share, gap = parts[k] / density, point - q[k]
                slope[k] += share * tau[k] * gap
                slope[3 + k] += share * (1 - tau[k] * gap**2) / 2
                if k < 2:
                    slope[6 + k] += share
        return value + np.log(product)

    def scored(draws):
        ratios = np.exp(np.pad(draws[..., 6:], [(0, 0), (0, 0), (0, 1)]))
        weights = ratios / ratios.sum(axis=-1, keepdims=True)
        order, parts = draws[..., :3].argsort(), (draws[..., :3], np.exp(draws[..., 3:6]), weights)
        return np.concatenate([np.take_along_axis(part, order, -1) for part in parts], axis=-1)

    # At a lower acceptance rate NUTS diverges in the curved tail, and its ESS can fall tenfold.
    start = np.array([-3.0, 0, 3, 0, 0, 0, 0, 0])
    return Differentiable(start, arrays, loops, scored=scored, acceptance=0.9)


def of(workload: object) -> Differentiable:
    forms = {Gauss100: gauss100, Logistic: logistic, Glmm: glmm, Mixture: mixture}
    return forms[type(workload)](workload)
