"""Models under vague priors need no `init`."""

import numpy as np
import pytest

import hastings as hs
from invariance import unchecked
from runs import quiet

VAGUE = hs.Normal(0, precision=1e-6)


def starts_of(model, seed=1):
    return unchecked(model, kernel=hs.RandomWalk(1e-12), warmup=0, draws=1, rng=seed)


@pytest.mark.parametrize(
    ("prior", "centre"),
    [
        (hs.Gamma(1, rate=1e-4), 1),
        (hs.InverseGamma(1, scale=1e-4), 1),
        (hs.LogNormal(10, sd=100), 1),
        (hs.Gamma(100, rate=0.01), 1e4),
        (hs.Gamma(1, rate=1e4), 1e-4),
        (hs.LogNormal(10, sd=1), np.exp(10)),
    ],
)
def test_a_start_is_near_1_unless_the_prior_says_otherwise(prior, centre):
    m = hs.Model()
    m.latent("x", prior)
    assert abs(np.log(starts_of(m)["x"] / centre)).max() < 1


@pytest.mark.parametrize("seed", range(5))
def test_no_start_blows_an_exponential_up_and_the_others_stay_dispersed(seed):
    m, years = hs.Model(), np.arange(2000.0, 2020)
    level, trend = m.latent("level", VAGUE), m.latent("trend", VAGUE)
    m.observe("counts", hs.Poisson(log_rate=level + trend * years), np.arange(20) % 4)
    shape = m.latent("shape", hs.Gamma(3, rate=1e-3))
    m.observe("times", hs.Weibull(shape, scale=1), np.arange(1.0, 30))
    starts = starts_of(m, seed)
    assert starts.log_density.min() > -1e6
    assert np.ptp(starts["level"]) > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_nonlinear_hierarchy_leaves_its_plateau(seed):
    def curves(logs):
        return np.exp(logs[:, :1] - np.exp(logs[:, 1:]) * np.array([0.5, 1, 2, 4, 8, 12, 24, 48]))

    rng, m = np.random.default_rng(0), hs.Model()
    data = curves(rng.normal([5, -2.3], 0.2, (8, 2))) + 4 * rng.normal(size=(8, 8))
    means = m.latent("means", hs.Normal(0, sd=100), shape=2)
    precisions = m.latent("precisions", hs.Gamma(1, rate=0.01), shape=2)
    logs = m.latent("logs", hs.Normal(means, precision=precisions), shape=(8, 2))
    noise = m.latent("noise", hs.Gamma(0.001, rate=0.001))
    m.observe("y", hs.Normal(curves(logs), precision=noise), data)
    result = hs.sample(m, rng=seed)
    assert result.converged
    assert result["means"].mean(axis=(0, 1)) == pytest.approx([5, -2.3], abs=0.25)


@quiet
@pytest.mark.parametrize("seed", range(4))
def test_chains_are_not_herded_to_the_change_point_of_one(seed):
    m, times = hs.Model(), np.arange(60)
    counts = np.random.default_rng(0).poisson(np.exp(4 + 0.8 * (times >= 25) - 0.01 * times))
    change = m.latent("change", hs.DiscreteUniform(low=1, high=58))
    b = m.latent("b", VAGUE, shape=3)
    log_rate = b[0] + b[1] * (times >= change) + b[2] * (times + 1900)
    m.observe("counts", hs.Poisson(log_rate=log_rate), counts)
    starts = np.tile([25, 48], 4)  # The mode, and a lesser one.
    result = hs.sample(m, {"change": starts}, warmup=20, draws=1, rng=seed)
    assert np.array_equal(result["change"][:, 0] > starts.mean(), starts > starts.mean())
