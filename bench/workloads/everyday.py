"""Posteriors typical of users, to which no default was tuned, each in three equal forms.

`log_density` is plain NumPy that Numba can compile too. `log_densities` takes a row for each
chain. `model` has the same coordinates in the same order.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, gammaln

import hastings as hs

SLOPES = np.array([1.0, 0.5, -0.5, 0.25, 0.0])


def predictors(rows: int, rng: np.random.Generator) -> np.ndarray:
    """An intercept, and four columns that are correlated and not centred."""
    columns = rng.normal(0.5, 0.8, (rows, 4)) + rng.normal(0, 0.6, (rows, 1))
    return np.column_stack([np.ones(rows), columns])


def squares(rows: np.ndarray) -> np.ndarray:
    return np.sum(rows**2, axis=1)


class Everyday(ABC):
    """Built from a size and a generator. The three forms take `data` after their other argument."""

    title: str
    sizes: tuple[int, int, int]  # Small, usual, and ten times the usual.
    data: tuple[np.ndarray, ...]
    start: np.ndarray

    @staticmethod
    @abstractmethod
    def log_density(x, *data): ...

    @staticmethod
    @abstractmethod
    def log_densities(x, *data): ...

    @staticmethod
    @abstractmethod
    def model(m, *data): ...


class Robust(Everyday):
    title, sizes = "Student t regression, rows", (50, 500, 5000)

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        design = predictors(rows, rng)
        self.data = design, design @ SLOPES + rng.standard_t(4, rows)
        self.start = np.r_[np.zeros(5), 1, 10]

    @staticmethod
    def log_density(x, design, y):
        beta, scale, df = x[:5], x[5], x[6]
        if scale <= 0 or df <= 0:
            return -np.inf
        prior = -np.sum(beta**2) / 50 - scale**2 / 50 + np.log(df) - 0.1 * df
        height = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - np.log(scale * np.sqrt(df))
        z = (y - design @ beta) / scale
        return prior + len(y) * height - (df + 1) / 2 * np.sum(np.log1p(z**2 / df))

    @staticmethod
    def log_densities(x, design, y):
        beta, scale, df = x[:, :5], x[:, 5], x[:, 6]
        prior = -squares(beta) / 50 - scale**2 / 50 + np.log(df) - 0.1 * df
        height = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(scale * np.sqrt(df))
        z = (y - beta @ design.T) / scale[:, None]
        value = prior + len(y) * height - (df + 1) / 2 * np.log1p(z**2 / df[:, None]).sum(axis=1)
        return np.where((scale > 0) & (df > 0), value, -np.inf)

    @staticmethod
    def model(m, design, y):
        beta = m.latent("beta", hs.Normal(0, sd=5), shape=5)
        scale = m.latent("scale", hs.HalfNormal(sd=5))
        df = m.latent("df", hs.Gamma(2, rate=0.1))
        m.observe("y", hs.StudentT(df, design @ beta, scale=scale), y)


class Counts(Everyday):
    title, sizes = "Negative binomial regression, rows", (50, 500, 5000)

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        design = predictors(rows, rng)
        self.data = design, 1.0 * rng.negative_binomial(3, 3 / (3 + np.exp(design @ SLOPES)))
        self.start = np.r_[np.zeros(5), 1]

    @staticmethod
    def log_density(x, design, y):
        beta, n = x[:5], x[5]
        if n <= 0:
            return -np.inf
        eta = design @ beta
        terms = gammaln(y + n) + y * eta - (y + n) * np.log(n + np.exp(eta))
        prior = -np.sum(beta**2) / 50 - 0.2 * n
        return prior + np.sum(terms) + len(y) * (n * np.log(n) - math.lgamma(n))

    @staticmethod
    def log_densities(x, design, y):
        beta, n, total = x[:, :5], x[:, 5], y + x[:, 5:]
        eta = beta @ design.T
        terms = gammaln(total) + y * eta - total * np.log(n[:, None] + np.exp(eta))
        prior = -squares(beta) / 50 - 0.2 * n
        value = prior + terms.sum(axis=1) + len(y) * (n * np.log(n) - gammaln(n))
        return np.where(n > 0, value, -np.inf)

    @staticmethod
    def model(m, design, y):
        beta = m.latent("beta", hs.Normal(0, sd=5), shape=5)
        n = m.latent("n", hs.Exponential(rate=0.2))
        m.observe("y", hs.NegativeBinomial(n=n, mean=np.exp(design @ beta)), y)


class Survival(Everyday):
    title, sizes = "Censored Weibull regression, rows", (50, 500, 5000)

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        design, follow_up = predictors(rows, rng), rng.uniform(2, 10, rows)
        life = np.exp(design @ SLOPES) * rng.weibull(1.5, rows)
        self.data = design, np.minimum(life, follow_up), follow_up
        self.start = np.r_[np.zeros(5), 1]

    @staticmethod
    def log_density(x, design, time, follow_up):
        beta, shape = x[:5], x[5]
        if shape <= 0:
            return -np.inf
        z = shape * (np.log(time) - design @ beta)
        terms = (time < follow_up) * (np.log(shape) + z) - np.exp(z)
        return np.sum(terms) - np.sum(beta**2) / 50 - shape

    @staticmethod
    def log_densities(x, design, time, follow_up):
        beta, shape = x[:, :5], x[:, 5]
        z = shape[:, None] * (np.log(time) - beta @ design.T)
        terms = (time < follow_up) * (np.log(shape[:, None]) + z) - np.exp(z)
        return np.where(shape > 0, terms.sum(axis=1) - squares(beta) / 50 - shape, -np.inf)

    @staticmethod
    def model(m, design, time, follow_up):
        beta = m.latent("beta", hs.Normal(0, sd=5), shape=5)
        shape = m.latent("shape", hs.Exponential(rate=1))
        life = hs.Weibull(shape, scale=np.exp(design @ beta))
        m.observe("time", hs.Censored(life, high=follow_up), time)


class Ordinal(Everyday):
    title, sizes = "Ordered logit with 4 grades, rows", (50, 500, 5000)

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        design = predictors(rows, rng)[:, 1:].copy()
        self.data = design, np.digitize(rng.logistic(design @ SLOPES[1:]), [-1, 0, 1.5])
        self.start = np.r_[np.zeros(4), -1, 0, 1]

    @staticmethod
    def log_density(x, design, grade):
        if not x[4] < x[5] < x[6]:
            return -np.inf
        cuts, eta = np.array([-50.0, x[4], x[5], x[6], 50.0]), design @ x[:4]
        chance = 1 / (1 + np.exp(eta - cuts[grade + 1])) - 1 / (1 + np.exp(eta - cuts[grade]))
        return np.sum(np.log(chance)) - np.sum(x**2) / 50

    @staticmethod
    def log_densities(x, design, grade):
        end = np.full((len(x), 1), 50.0)
        cuts, eta = np.hstack([-end, x[:, 4:], end]), x[:, :4] @ design.T
        chance = expit(cuts[:, grade + 1] - eta) - expit(cuts[:, grade] - eta)
        value = np.log(chance).sum(axis=1) - squares(x) / 50
        return np.where((x[:, 4] < x[:, 5]) & (x[:, 5] < x[:, 6]), value, -np.inf)

    @staticmethod
    def model(m, design, grade):
        beta = m.latent("beta", hs.Normal(0, sd=5), shape=4)
        inner = m.latent("cuts", hs.Normal(0, sd=5), shape=3)
        m.factor("ordered", np.where(inner[:-1] < inner[1:], 0, -np.inf))
        cuts, eta = np.concatenate([[-50.0], inner, [50.0]]), design @ beta
        m.factor("grade", np.log(expit(cuts[grade + 1] - eta) - expit(cuts[grade] - eta)))


class Sinusoid(Everyday):
    title, sizes = "Sinusoid of unknown period, points", (30, 300, 3000)

    def __init__(self, points: int, rng: np.random.Generator) -> None:
        time = np.sort(rng.uniform(0, 30, points))
        self.data = time, rng.normal(1 + 2 * np.sin(2 * np.pi * time / 7 + 1))
        self.start = np.array([0, 1, 7.2, 0.5, 2])

    @staticmethod
    def log_density(x, time, y):
        level, amplitude, period, phase, sd = x
        if not (amplitude > 0 and 6 < period < 8 and -np.pi < phase < np.pi and sd > 0):
            return -np.inf
        gaps = y - level - amplitude * np.sin(2 * np.pi * time / period + phase)
        prior = -(level**2 + amplitude**2 + sd**2) / 50
        return prior - len(y) * np.log(sd) - 0.5 * np.sum(gaps**2) / sd**2

    @staticmethod
    def log_densities(x, time, y):
        level, amplitude, period, phase, sd = x.T
        wave = np.sin(2 * np.pi * time / period[:, None] + phase[:, None])
        gaps = y - level[:, None] - amplitude[:, None] * wave
        prior = -(level**2 + amplitude**2 + sd**2) / 50
        inside = (amplitude > 0) & (abs(period - 7) < 1) & (abs(phase) < np.pi) & (sd > 0)
        return np.where(inside, prior - len(y) * np.log(sd) - 0.5 * squares(gaps) / sd**2, -np.inf)

    @staticmethod
    def model(m, time, y):
        level = m.latent("level", hs.Normal(0, sd=5))
        amplitude = m.latent("amplitude", hs.HalfNormal(sd=5))
        period = m.latent("period", hs.Uniform(low=6, high=8))
        phase = m.latent("phase", hs.Uniform(low=-np.pi, high=np.pi))
        sd = m.latent("sd", hs.HalfNormal(sd=5))
        wave = np.sin(2 * np.pi * time / period + phase)
        m.observe("y", hs.Normal(level + amplitude * wave, sd=sd), y)


class GaussianProcess(Everyday):
    title, sizes = "Gaussian process, points", (10, 30, 300)

    def __init__(self, points: int, rng: np.random.Generator) -> None:
        place = rng.uniform(0, 10, points)
        self.data = np.subtract.outer(place, place) ** 2, rng.normal(np.sin(place), 0.3)
        self.start = np.zeros(3)

    @staticmethod
    def log_density(x, gaps, y):
        height, length, noise = np.exp(x)
        cov = height**2 * np.exp(-0.5 * gaps / length**2) + (noise**2 + 1e-6) * np.eye(len(y))
        return -0.5 * (y @ np.linalg.solve(cov, y) + np.linalg.slogdet(cov)[1] + x @ x)

    @staticmethod
    def log_densities(x, gaps, y):
        height, length, noise = np.exp(x).T[..., None, None]
        cov = height**2 * np.exp(-0.5 * gaps / length**2) + (noise**2 + 1e-6) * np.eye(len(y))
        fit = np.linalg.solve(cov, y[None, :, None])[..., 0] @ y
        return -0.5 * (fit + np.linalg.slogdet(cov)[1] + squares(x))

    @staticmethod
    def model(m, gaps, y):
        height, length, noise = np.exp(m.latent("logs", hs.Normal(0, sd=1), shape=3))
        cov = height**2 * np.exp(-0.5 * gaps / length**2) + (noise**2 + 1e-6) * np.eye(len(y))
        m.observe("y", hs.MultivariateNormal(np.zeros(len(y)), cov=cov), y)


class ItemResponse(Everyday):
    title, sizes = "Item response (2PL) with 10 items, people", (20, 100, 1000)

    def __init__(self, people: int, rng: np.random.Generator) -> None:
        logit = rng.lognormal(0, 0.3, 10) * (rng.normal(size=(people, 1)) - rng.normal(size=10))
        self.data = (1.0 * (rng.logistic(logit) > 0),)
        self.start = np.zeros(20 + people)

    @staticmethod
    def log_density(x, right):
        log_slope, difficulty, ability = x[:10], x[10:20], x[20:]
        logit = np.exp(log_slope) * (ability[:, None] - difficulty)
        prior = -2 * np.sum(log_slope**2) - 0.5 * np.sum(x[10:] ** 2)
        return prior + np.sum(right * logit - np.logaddexp(0, logit))

    @staticmethod
    def log_densities(x, right):
        logit = np.exp(x[:, None, :10]) * (x[:, 20:, None] - x[:, None, 10:20])
        prior = -2 * squares(x[:, :10]) - 0.5 * squares(x[:, 10:])
        return prior + np.sum(right * logit - np.logaddexp(0, logit), axis=(1, 2))

    @staticmethod
    def model(m, right):
        log_slope = m.latent("log_slope", hs.Normal(0, sd=0.5), shape=10)
        difficulty = m.latent("difficulty", hs.Normal(0, sd=1), shape=10)
        ability = m.latent("ability", hs.Normal(0, sd=1), shape=len(right))
        logit = np.exp(log_slope) * (ability[:, None] - difficulty)
        m.observe("right", hs.Bernoulli(logit=logit), right)


class StateSpace(Everyday):
    title, sizes = "Poisson counts with AR(1) log rates, times", (30, 200, 2000)

    def __init__(self, times: int, rng: np.random.Generator) -> None:
        state = np.convolve(rng.normal(0, 0.4, times), 0.8 ** np.arange(times))[:times]
        self.data = (1.0 * rng.poisson(np.exp(2 + state)),)
        self.start = np.r_[1, 0.5, 1, np.log(self.data[0] + 1)]

    @staticmethod
    def log_density(x, y):
        level, memory, sd, state = x[0], x[1], x[2], x[3:]
        if not (-1 < memory < 1 and sd > 0):
            return -np.inf
        shocks = state[1:] - level - memory * (state[:-1] - level)
        prior = -(level**2) / 50 - 0.5 * (np.log(sd) + 1) ** 2 - 0.5 * (state[0] - level) ** 2
        chain = -len(y) * np.log(sd) - 0.5 * np.sum(shocks**2) / sd**2
        return prior + chain + np.sum(y * state - np.exp(state))

    @staticmethod
    def log_densities(x, y):
        level, memory, sd, state = x[:, 0], x[:, 1], x[:, 2], x[:, 3:]
        centred = state - level[:, None]
        shocks = centred[:, 1:] - memory[:, None] * centred[:, :-1]
        prior = -(level**2) / 50 - 0.5 * (np.log(sd) + 1) ** 2 - 0.5 * centred[:, 0] ** 2
        chain = -len(y) * np.log(sd) - 0.5 * squares(shocks) / sd**2
        value = prior + chain + np.sum(y * state - np.exp(state), axis=1)
        return np.where((abs(memory) < 1) & (sd > 0), value, -np.inf)

    @staticmethod
    def model(m, y):
        level = m.latent("level", hs.Normal(0, sd=5))
        memory = m.latent("memory", hs.Uniform(low=-1, high=1))
        sd = m.latent("sd", hs.LogNormal(-1, sd=1))
        state = m.latent("state", hs.Flat(), shape=len(y))
        m.factor("first", hs.Normal(level, sd=1).log_density(state[0]))
        expected = level + memory * (state[:-1] - level)
        m.factor("chain", hs.Normal(expected, sd=sd).log_density(state[1:]))
        m.observe("y", hs.Poisson(log_rate=state), y)


EVERYDAY = [Robust, Counts, Survival, Ordinal, Sinusoid, GaussianProcess, ItemResponse, StateSpace]
