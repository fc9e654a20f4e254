"""Whole runs with default settings. Under a right sampler, the posterior rank of the value that
made the data is uniform (Talts and others, 2018)."""

import numpy as np
import pytest
from classics import CLASSICS
from scipy import stats

import hastings as hs
from invariance import FALSE_ALARM, unchecked


def schools(y):
    m = hs.Model()
    mu, tau = m.latent("mu", hs.Normal(0, sd=2)), m.latent("tau", hs.HalfNormal(sd=2))
    m.observe("y", hs.Normal(m.latent("theta", hs.Normal(mu, sd=tau), shape=6), sd=1), y)
    return m


def occupancy(y):
    m = hs.Model()
    psi, p = m.latent("psi", hs.Beta(2, 2)), m.latent("p", hs.Beta(2, 2))
    m.observe("y", hs.Binomial(n=3, p=p * m.latent("z", hs.Bernoulli(p=psi), shape=6)), y)
    return m


def overdispersed(y):
    m = hs.Model()
    a, sd = m.latent("a", hs.Normal(1, sd=0.5)), m.latent("sd", hs.HalfNormal(sd=0.7))
    m.observe("y", hs.Poisson(log_rate=a + m.latent("b", hs.Normal(0, sd=sd), shape=6)), y)
    return m


@pytest.mark.parametrize("build", [schools, occupancy, overdispersed])
def test_ranks_are_uniform(build):
    fits, rng = 120, np.random.default_rng(1)
    truths, ranks = build(np.zeros(6)).prior_predictive(fits, rng), []
    for k in range(fits):
        m = build(truths["y"][k])
        result = unchecked(m, ess=200, rng=rng, threads=1)
        truth = {name: truths[name][k] for name in result}
        pairs = [
            (result[name].reshape(result.log_density.size, -1)[:, 0], truth[name].ravel()[0])
            for name in truth
        ]
        pairs.append((result.log_density, m.log_density(truth)))
        ranks.append([np.mean(x < t) + rng.random() * np.mean(x == t) for x, t in pairs])
    p_values = stats.kstest(np.array(ranks), "uniform").pvalue
    assert p_values.min() * len(p_values) > FALSE_ALARM


@pytest.mark.parametrize("build", CLASSICS)
def test_classic_models_recover_their_parameters(build):
    m, truths = build(np.random.default_rng(1))
    result = hs.sample(m, ess=400, rng=1, threads=1)
    assert result.log_density[0] == pytest.approx(m.log_density({k: result[k][0] for k in result}))
    for name, truth in truths.items():
        draws = result[name]
        assert np.all(abs(draws.mean(axis=(0, 1)) - truth) < 4.5 * draws.std(axis=(0, 1))), name
