"""Models. `define` states one in an `hs.Model`; `scored` picks the draws that are judged.

Peers need only the data, so `hastings` is passed in and is not imported here.
"""

from types import ModuleType
from typing import Any

import numpy as np


class JamesStein:
    ess = 10_000

    def __init__(self, groups: int = 1000) -> None:
        rng = np.random.default_rng(1)
        self.y = rng.normal(rng.normal(0, 2, groups))

    def define(self, hs: ModuleType) -> Any:
        m = hs.Model()
        mu = m.latent("mu", hs.Normal(0, sd=1000))
        variance = m.latent("A", hs.InverseGamma(2, scale=2))
        theta = m.latent("theta", hs.Normal(mu, variance=variance), shape=len(self.y))
        m.observe("y", hs.Normal(theta, sd=1), self.y)
        return m

    def scored(self, draws: Any) -> list[np.ndarray]:
        return [draws["mu"], draws["A"], draws["theta"][..., :10]]


class Glmm:
    ess = 10_000

    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        self.group, self.x = np.repeat(np.arange(200), 10), rng.normal(size=(2000, 3))
        effects = rng.normal(0, 0.5, 200)
        self.y = rng.poisson(np.exp(0.5 + self.x @ [0.3, -0.2, 0.1] + effects[self.group]))

    def define(self, hs: ModuleType) -> Any:
        m = hs.Model()
        intercept = m.latent("intercept", hs.Normal(0, sd=5))
        slopes = m.latent("slopes", hs.Normal(0, sd=5), shape=3)
        sd = m.latent("sd", hs.HalfNormal(sd=1))
        effects = m.latent("effects", hs.Normal(0, sd=sd), shape=200)
        log_rate = intercept + self.x @ slopes + effects[self.group]
        m.observe("y", hs.Poisson(log_rate=log_rate), self.y)
        return m

    def scored(self, draws: Any) -> list[np.ndarray]:
        return [draws["intercept"], draws["slopes"], draws["sd"]]


class Mixture:
    ess = 10_000

    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        self.y = rng.normal(rng.choice([-3, 0, 3], 1000))

    def define(self, hs: ModuleType) -> Any:
        m = hs.Model()
        mu = m.latent("mu", hs.Normal(0, sd=10), shape=3)
        precision = m.latent("precision", hs.Gamma(2, rate=2), shape=3)
        weights = m.latent("weights", hs.Dirichlet(np.ones(3)))
        label = m.latent("label", hs.Categorical(p=weights), shape=len(self.y))
        m.factor("ordered", np.where(mu[:-1] < mu[1:], 0, -np.inf))
        m.observe("y", hs.Normal(mu[label], precision=precision[label]), self.y)
        return m

    def scored(self, draws: Any) -> list[np.ndarray]:
        return [draws["mu"], draws["precision"], draws["weights"]]


class SpikeSlab:
    ess = 10_000

    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        self.x = rng.normal(size=(200, 100))
        self.y = rng.normal(self.x[:, :5] @ [1, -1, 1, -1, 1])

    def define(self, hs: ModuleType) -> Any:
        m = hs.Model()
        included = m.latent("included", hs.Bernoulli(p=0.05), shape=100)
        effects = m.latent("effects", hs.Normal(0, sd=1), shape=100)
        precision = m.latent("precision", hs.Gamma(1, rate=1))
        m.observe("y", hs.Normal(self.x @ (included * effects), precision=precision), self.y)
        return m

    def scored(self, draws: Any) -> list[np.ndarray]:
        return [draws["precision"], draws["included"][..., :5] * draws["effects"][..., :5]]
