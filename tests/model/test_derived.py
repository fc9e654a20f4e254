"""From the states that the chains stored to the draws that the user sees."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.model.run.posterior import Posterior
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
    return Posterior(m, None, None, None)._derived(stored, steps)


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


def parity_of_a_walk():
    """Most steps are even, so the number mixes well long before its parity does."""
    m = hs.Model()
    k = m.latent("k", hs.DiscreteUniform(low=0, high=99))
    m.derive("odd", k % 2)
    m.derive("fixed", np.stack([k * 0.0, k * 0.1 / 3 - k / 30 + 1, np.sqrt(k - 50.0)]))

    def step(x, rng):
        return (x + 2 * rng.integers(50) + (rng.random() < 0.03)) % 100

    return m, hs.Proposal(step, symmetric=True)


def test_a_run_goes_on_until_derived_values_have_the_effective_size():
    m, kernel = parity_of_a_walk()
    result = hs.sample(m, kernel=kernel, ess=400, rng=1)
    assert hs.diagnostics.mixing(result["odd"]).ess_bulk >= 400
    short = hs.sample(m, kernel=kernel, ess=400, keep=["k", "fixed"], rng=1)
    assert short.evaluations < result.evaluations / 4


def test_a_run_of_given_length_reports_a_derived_value_that_falls_short():
    m, kernel = parity_of_a_walk()
    with pytest.warns(hs.ConvergenceWarning, match="of odd|on odd"):
        assert not hs.sample(m, kernel=kernel, draws=300, rng=1).converged


@pytest.mark.parametrize("integer", [False, True])
def test_one_slow_value_is_found_among_many_marginalised(integer):
    m, signs = hs.Model(), np.arange(500) == 321
    mu = m.latent("mu", hs.Normal(0, sd=1))
    lean = 9 * signs * (abs(mu) - 0.7)
    m.latent("z", hs.Bernoulli(logit=lean) if integer else hs.Normal(lean, sd=1))
    derived, rng = Posterior(m, None, None, None)._derived, np.random.default_rng(1)

    def diagnosis(held):
        sizes = abs(rng.normal(size=(8, 400 // held, 1))).repeat(held, axis=1)
        states = sizes * rng.choice([-1, 1], sizes.shape)
        return derived.diagnose(states, states[..., 0], np.arange(400), (1000, 400), False)

    assert diagnosis(1)[1] == []
    shortfall, (problem,) = diagnosis(10)
    assert shortfall > 1.5
    assert "z[321]" in problem


def test_every_marginalised_value_reaches_the_effective_size():
    m, y = hs.Model(), np.random.default_rng(1).normal(0, 2, 1000)
    theta = m.latent("theta", hs.Normal(m.latent("mu", hs.Flat()), sd=2), shape=1000)
    m.observe("y", hs.Normal(theta, sd=1), y)
    assert hs.sample(m, rng=1).summary()["ess_bulk"].min() >= 1000
