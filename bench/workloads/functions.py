"""Log densities as a user writes them in NumPy, with the other forms that the peers need."""

from types import ModuleType

import numpy as np


def autocorrelation(dim: int, neighbours: float) -> np.ndarray:
    return neighbours ** abs(np.subtract.outer(np.arange(dim), np.arange(dim)))


class Line:
    """A line through 50 points whose errors are understated, after emcee's tutorial."""

    start, ess = np.array([-1.0, 4.5, -0.7]), 300_000

    def __init__(self) -> None:
        rng = np.random.default_rng(123)
        self.x, self.error = np.sort(10 * rng.random(50)), 0.1 + 0.5 * rng.random(50)
        y = -0.9594 * self.x + 4.294
        self.y = y + abs(0.534 * y) * rng.normal(size=50) + self.error * rng.normal(size=50)

    def log_density(self, theta: np.ndarray) -> float:
        m, b, log_f = theta
        if not (-5 < m < 0.5 and 0 < b < 10 and -10 < log_f < 1):
            return -np.inf
        model = m * self.x + b
        variance = self.error**2 + model**2 * np.exp(2 * log_f)
        return -0.5 * np.sum((self.y - model) ** 2 / variance + np.log(variance))

    def log_densities(self, theta: np.ndarray, numpy: ModuleType = np) -> np.ndarray:
        """Over any leading axes, and with no branch, for emcee and JAX."""
        model = theta[..., :1] * self.x + theta[..., 1:2]
        variance = self.error**2 + model**2 * numpy.exp(2 * theta[..., 2:])
        value = -0.5 * ((self.y - model) ** 2 / variance + numpy.log(variance)).sum(axis=-1)
        inside = (np.array([-5, 0, -10]) < theta) & (theta < np.array([0.5, 10, 1]))
        return numpy.where(inside.all(axis=-1), value, -np.inf)


class Gauss100:
    start, ess = np.ones(100), 50_000

    def __init__(self) -> None:
        scales = np.geomspace(0.1, 10, 100)
        self.precision = np.linalg.inv(autocorrelation(100, 0.9) * np.outer(scales, scales))

    def log_density(self, x: np.ndarray) -> float:
        return -0.5 * x @ self.precision @ x


class Logistic:
    start, ess, prior_sd = np.zeros(25), 50_000, 2.5

    def __init__(self, rows: int = 1000) -> None:
        rng = np.random.default_rng(1)
        self.design = rng.multivariate_normal(np.zeros(25), autocorrelation(25, 0.5), rows)
        uniform = rng.random(rows)
        self.y = 1.0 * (uniform < 1 / (1 + np.exp(-self.design @ rng.normal(0, 0.5, 25))))

    def log_density(self, beta: np.ndarray) -> float:
        eta = self.design @ beta
        return self.y @ eta - np.logaddexp(0, eta).sum() - 0.5 * beta @ beta / self.prior_sd**2

    def with_gradient(self, beta: np.ndarray, numpy: ModuleType = np) -> tuple[float, np.ndarray]:
        """By hand, for the peers. Their logarithms are slow, so one serves eight rows."""
        eta, shrink = self.design @ beta, beta / self.prior_sd**2
        product = odds = 1 + numpy.exp(eta)
        for _ in range(3):
            product = product[: len(product) // 2] * product[len(product) // 2 :]
        successes = self.y @ self.design
        value = (successes - shrink / 2) @ beta - numpy.log(product).sum()
        return value, successes - shrink - (1 - 1 / odds) @ self.design


class Garch:
    start = np.array([0.0, 1.0, 0.3, 0.3])

    def __init__(self) -> None:
        self.y = np.random.default_rng(1).normal(size=200)

    def log_density(self, x: np.ndarray) -> float:
        variance = np.ones(len(self.y))
        for t in range(1, len(self.y)):
            variance[t] = x[1] + x[2] * (self.y[t - 1] - x[0]) ** 2 + x[3] * variance[t - 1]
        return -0.5 * np.sum((self.y - x[0]) ** 2 / variance + np.log(variance))
