"""Classic models, each on data simulated from known values."""

import numpy as np
from scipy.special import expit

import hastings as hs


def growth(rng):
    age = np.linspace(1, 30, 27)
    y = 2.65 - 0.97 * 0.87**age + 0.1 * rng.normal(size=27)
    m = hs.Model()
    alpha, beta = (m.latent(name, hs.Normal(0, sd=1000)) for name in ("alpha", "beta"))
    gamma = m.latent("gamma", hs.Uniform(low=0.5, high=1))
    tau = m.latent("tau", hs.Gamma(0.001, rate=0.001))
    m.observe("y", hs.Normal(alpha - beta * gamma**age, precision=tau), y)
    return m, {"alpha": 2.65, "beta": 0.97, "gamma": 0.87, "tau": 100}


def orange_trees(rng):
    age = np.array([118, 484, 664, 1004, 1231, 1372, 1582])
    height = rng.normal(190, 30, 12)
    y = height[:, None] / (1 + np.exp((720 - age) / 350)) + rng.normal(0, 8, (12, 7))
    m = hs.Model()
    mu, sd = m.latent("mu", hs.Normal(0, sd=1000)), m.latent("sd", hs.HalfCauchy(scale=25))
    top = m.latent("top", hs.Normal(mu, sd=sd), shape=12)
    middle = m.latent("middle", hs.Uniform(low=0, high=2000))
    pace = m.latent("pace", hs.Uniform(low=50, high=2000))
    tau = m.latent("tau", hs.Gamma(0.001, rate=0.001))
    m.observe("y", hs.Normal(top[:, None] / (1 + np.exp((middle - age) / pace)), precision=tau), y)
    return m, {"mu": 190, "middle": 720, "pace": 350}


def item_response(rng, people=1000):
    hardness = np.linspace(-2, 1, 5)
    y = rng.random((people, 5)) < expit(rng.normal(size=(people, 1)) - hardness)
    m = hs.Model()
    ability = m.latent("ability", hs.Normal(0, sd=1), shape=people)
    difficulty = m.latent("difficulty", hs.Normal(0, sd=100), shape=5)
    slope = m.latent("slope", hs.HalfNormal(sd=10))
    m.observe("y", hs.Bernoulli(logit=slope * ability[:, None] - difficulty), y)
    return m, {"difficulty": hardness, "slope": 1}


def hidden_markov(rng, length=100, loop=True):
    y = rng.normal(3.0 * (np.cumsum(rng.random(length) < 0.1) % 2))
    m = hs.Model()
    moves = m.latent("moves", hs.Dirichlet([1, 1]), shape=(2, 2))
    mu = m.latent("mu", hs.Normal([0, 3], sd=1))
    if loop:
        z = m.latent("z0", hs.Categorical(p=[0.5, 0.5]))
        for t in range(length):
            z = m.latent(f"z{t}", hs.Categorical(p=moves[z])) if t else z
            m.observe(f"y{t}", hs.Normal(mu[z], sd=1), y[t])
    else:
        z = m.latent("z", hs.DiscreteUniform(low=0, high=1), shape=length)
        m.factor("chain", hs.Categorical(p=moves[z[:-1]]).log_density(z[1:]))
        m.observe("y", hs.Normal(mu[z], sd=1), y)
    return m, {"mu": [0, 3], "moves": [[0.9, 0.1], [0.1, 0.9]]}


def hidden_markov_array(rng):
    return hidden_markov(rng, 500, loop=False)


def change_point(rng):
    years = np.arange(111)
    y = rng.poisson(np.where(years < 40, 3, 1)).astype(float)
    y[[39, 83]] = np.nan
    m = hs.Model()
    early, late = (m.latent(name, hs.Exponential(rate=1)) for name in ("early", "late"))
    switch = m.latent("switch", hs.DiscreteUniform(low=0, high=110))
    m.observe("y", hs.Poisson(rate=np.where(years < switch, early, late)), y)
    return m, {"early": 3, "late": 1, "switch": 40}


def occupancy(rng):
    y = rng.random((200, 4)) < 0.4 * (rng.random((200, 1)) < 0.6)
    m = hs.Model()
    psi, p = m.latent("psi", hs.Beta(1, 1)), m.latent("p", hs.Uniform(low=0, high=1))
    z = m.latent("z", hs.Bernoulli(p=psi), shape=200)
    m.observe("y", hs.Bernoulli(p=z[:, None] * p), y)
    return m, {"psi": 0.6, "p": 0.4}


def abundance(rng):
    y = rng.binomial(rng.poisson(6, (60, 1)), 0.7, (60, 5))
    m = hs.Model()
    rate, p = m.latent("rate", hs.Gamma(0.001, rate=0.001)), m.latent("p", hs.Beta(1, 1))
    n = m.latent("n", hs.Poisson(rate=rate), shape=60)
    m.observe("y", hs.Binomial(n=n[:, None], p=p), y)
    return m, {"rate": 6, "p": 0.7}


def survival(rng):
    treated = np.arange(80) % 2
    t = np.exp(3 + 0.5 * treated) * rng.weibull(2, 80)
    m = hs.Model()
    shape, b = m.latent("shape", hs.Exponential(rate=0.001)), m.latent("b", hs.Normal(0, sd=100), 2)
    law = hs.Weibull(shape, scale=np.exp(b[0] + b[1] * treated))
    m.observe("t", hs.Censored(law, high=30), np.minimum(t, 30))
    return m, {"shape": 2, "b": [3, 0.5]}


def covariance(rng):
    cov = np.array([[1, 0.6], [0.6, 2]])
    m = hs.Model()
    mu = m.latent("mu", hs.MultivariateNormal([0, 0], cov=100 * np.eye(2)))
    precision = m.latent("precision", hs.Wishart(3, rate=np.eye(2)))
    m.observe(
        "y",
        hs.MultivariateNormal(mu, precision=precision),
        rng.multivariate_normal([1, 2], cov, 60),
    )
    return m, {"mu": [1, 2], "precision": np.linalg.inv(cov)}


def ordered_cuts(rng):
    cuts = np.linspace(-2, 2, 7)
    y = np.searchsorted(cuts, rng.logistic(size=200))
    m = hs.Model()
    c = m.latent("cuts", hs.Normal(0, sd=5), shape=7)
    m.factor("ordered", np.where(np.all(np.diff(c) > 0), 0, -np.inf))
    m.observe("y", hs.Categorical(p=np.diff(np.concatenate([[0], expit(c), [1]]))), y)
    return m, {"cuts": cuts}


CLASSICS = [
    growth,
    orange_trees,
    item_response,
    hidden_markov,
    hidden_markov_array,
    change_point,
    occupancy,
    abundance,
    survival,
    covariance,
    ordered_cuts,
]
