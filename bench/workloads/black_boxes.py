"""Five posteriors after those of posteriordb (Magnusson et al.), each with a naive start.

The eight schools are the data of Rubin (1981). The other data are simulated, with the sizes,
scales and correlations of the originals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class BlackBox:
    log_density: Callable[[np.ndarray], float]
    start: np.ndarray


def normal(residual: np.ndarray, scale: float | np.ndarray) -> float:
    return np.sum(-0.5 * (residual / scale) ** 2 - np.log(scale))


def regression(
    design: np.ndarray, response: np.ndarray, log_prior: Callable[[np.ndarray, float], float]
) -> BlackBox:
    def log_density(x: np.ndarray) -> float:
        beta, sigma = x[:-1], x[-1]
        if sigma <= 0:
            return -np.inf
        return log_prior(beta, sigma) + normal(response - design @ beta, sigma)

    return BlackBox(log_density, np.append(np.zeros(design.shape[1]), 1.0))


def kidiq() -> BlackBox:
    """An interaction of uncentred predictors."""
    rng = np.random.default_rng(1)
    school = rng.random(434) < 0.79
    iq = rng.normal(92 + 10 * school, 14)
    design = np.column_stack([np.ones(434), school, iq, school * iq])
    score = rng.normal(design @ [-11, 51, 0.97, -0.48], 18)
    return regression(design, score, lambda _, sigma: -np.log1p((sigma / 2.5) ** 2))


def mesquite() -> BlackBox:
    """Few rows, and five correlated measures of size."""
    rng = np.random.default_rng(1)
    sizes = rng.normal(0, 0.34, (46, 1)) + rng.normal([0.7, 0.3, 0, 0.3, 0.3], 0.25, (46, 5))
    design = np.column_stack([np.ones(46), sizes, rng.random(46) < 0.43])
    weight = rng.normal(design @ [5.35, 0.4, 1.15, 0.38, 0.39, 0.11, -0.58], 0.34)
    return regression(design, weight, lambda *_: 0.0)


def correlated_regression() -> BlackBox:
    """The start is a thousand posterior standard deviations from the answer."""
    rng = np.random.default_rng(1)
    design = rng.multivariate_normal(np.zeros(5), 200**2 * (1.235 * np.eye(5) - 0.235), 100)
    response = rng.normal(design.sum(axis=1))
    return regression(design, response, lambda beta, sigma: normal(beta, 10) + normal(sigma, 10))


def eight_schools() -> BlackBox:
    effects, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])

    def log_density(x: np.ndarray) -> float:
        mu, tau, z = x[0], x[1], x[2:]
        if tau <= 0:
            return -np.inf
        prior = normal(mu, 5) - np.log1p((tau / 5) ** 2) - 0.5 * z @ z
        return prior + normal(effects - mu - tau * z, errors)

    return BlackBox(log_density, np.r_[0.0, 1.0, np.zeros(8)])


def gp_regression() -> BlackBox:
    places = np.linspace(-10, 10, 11)
    gaps, y = np.subtract.outer(places, places) ** 2, np.random.default_rng(1).normal(3.2, 1.4, 11)

    def log_density(x: np.ndarray) -> float:
        if np.any(x <= 0):
            return -np.inf
        rho, alpha, sigma = x
        cov = alpha**2 * np.exp(-0.5 * gaps / rho**2) + sigma * np.eye(11)
        fit = y @ np.linalg.solve(cov, y) + np.linalg.slogdet(cov)[1]
        return 24 * np.log(rho) - 4 * rho + normal(alpha, 2) + normal(sigma, 1) - 0.5 * fit

    return BlackBox(log_density, np.ones(3))
