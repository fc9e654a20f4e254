"""From the states that the chains stored to the draws that the user sees."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.model.posterior import Posterior
from invariance import FALSE_ALARM, unchecked


def effects():
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1))
    m.observe("y", hs.Normal(m.latent("theta", hs.Normal(mu, sd=1), shape=5), sd=1), np.arange(5))
    return m


def labels():
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1))
    m.observe("y", hs.Normal(mu * m.latent("z", hs.Bernoulli(p=0.5), shape=5), sd=1), np.ones(5))
    return m


def presented(m, mu, steps=None):
    stored = replace(unchecked(m, draws=2, warmup=0, rng=1), _draws=mu[..., None], log_density=-mu)
    return Posterior(m, None, None, None)._report(stored, steps)


@pytest.mark.parametrize("model", [effects, labels])
@pytest.mark.parametrize("rows", [slice(3, 10), slice(1, None, 2), slice(4, 5)])
def test_a_draw_is_presented_alike_whichever_others_are_there(model, rows):
    mu = np.random.default_rng(1).normal(size=(3, 13))
    whole, part = presented(model(), mu), presented(model(), mu[:, rows], np.arange(13)[rows])
    assert np.array_equal(whole._draws[:, rows], part._draws)
    assert np.array_equal(whole.log_density[:, rows], part.log_density)


def test_equal_states_are_drawn_back_independently():
    noise = (presented(effects(), np.zeros((100, 100)))["theta"][..., 0]) * 2**0.5
    assert len(np.unique(noise)) == noise.size
    for sums in (noise[::2] + noise[1::2], noise[:, ::2] + noise[:, 1::2]):
        assert stats.kstest(sums.ravel() / 2**0.5, "norm").pvalue > FALSE_ALARM
