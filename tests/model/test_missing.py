"""Missing observations of mixtures, whose values and labels would hold each other in place."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import FALSE_ALARM

CENTRES = np.array([3.0, 300.0])
LAWS = {
    "normal": (lambda c: hs.Normal(c, sd=1), stats.norm),
    "student": (lambda c: hs.StudentT(9, c), lambda c: stats.t(9, c)),
    "gamma": (lambda c: hs.Gamma(50, scale=c), lambda c: stats.gamma(50, scale=c)),
    "weibull": (lambda c: hs.Weibull(9, scale=c), lambda c: stats.weibull_min(9, scale=c)),
    "poisson": (lambda c: hs.Poisson(rate=c), stats.poisson),
    "binomial": (lambda c: hs.Binomial(n=30, p=c / 303), lambda c: stats.binom(30, c / 303)),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_missing_value_has_its_predictive_law(name):
    ours, theirs = LAWS[name]
    rng, m = np.random.default_rng(1), hs.Model()
    y = theirs(CENTRES[np.arange(12) % 4 // 3]).rvs(random_state=rng).astype(float)
    y[[2, 7]] = np.nan
    z = m.latent("z", hs.Bernoulli(p=m.latent("share", hs.Beta(1, 1))), shape=12)
    m.derive("total", m.observe("y", ours(hs.constant(CENTRES)[z]), y).sum())
    result = hs.sample(m, ess=3000, rng=1)
    assert result.log_density == pytest.approx(m.log_density(result))
    assert result["total"] == pytest.approx(np.nansum(y) + result["y_missing"].sum(axis=-1))
    estimate = result.expectation(lambda x: x["z"][..., [2, 7]])
    assert (abs(estimate.value - 3 / 12) < 4.5 * estimate.error).all()
    law, values = theirs(CENTRES[result["z"][..., [2, 7]]]), result["y_missing"]
    levels = law.cdf(values) - (
        law.pmf(values) * rng.random(values.shape) if values.dtype == int else 0
    )
    assert stats.kstest(levels.ravel(), "uniform").pvalue > FALSE_ALARM


def test_a_missing_value_that_something_depends_on_stays_in_the_chains():
    m = hs.Model()
    z = m.latent("z", hs.Bernoulli(p=0.5), shape=2)
    x = m.observe("x", hs.Normal(z, sd=1), [0.5, np.nan])
    m.observe("y", hs.Normal(x, sd=1), [0, 0.5])
    estimate = hs.sample(m, rng=1).expectation(lambda draws: draws["x_missing"] ** 2)
    assert abs(estimate.value - 0.8125) < 4.5 * estimate.error


@pytest.mark.parametrize(
    "law",
    [
        lambda size: hs.Normal(0, sd=size),
        lambda size: hs.Poisson(rate=size),
        lambda size: hs.Gamma(2, scale=size),
        lambda size: hs.Bernoulli(p=size),
        lambda size: hs.Binomial(n=50, p=size),
        lambda size: hs.Uniform(low=1, high=1 + size),
    ],
)
def test_the_parameters_of_a_missing_value_must_be_valid(law):
    """So s is uniform on (0.5, 1). False alarms: about 1e-5 for each law."""
    m = hs.Model()
    s, z = m.latent("s", hs.Beta(1, 1)), m.latent("z", hs.Bernoulli(p=0.5), shape=2)
    m.observe("y", law(np.where([True, False], 0.5, (1 + z) * (s - 0.5))), [1, np.nan])
    result = hs.sample(m, rng=1, threads=1)
    assert result["s"].min() >= 0.5
    assert result.log_density == pytest.approx(m.log_density(result))
    estimate = result.expectation(lambda x: x["s"])
    assert abs(estimate.value - 0.75) < 4.5 * estimate.error


def test_parameters_that_are_always_valid_stay_conjugate():
    m = hs.Model()
    z = m.latent("z", hs.Bernoulli(p=0.5), shape=4)
    m.factor("sticky", 1.0 * (z[1:] == z[:-1]))
    mu, tau = m.latent("mu", hs.Normal([-1, 1], sd=1)), m.latent("tau", hs.Gamma(2, rate=[1, 1]))
    m.observe("y", hs.Normal(mu[z], precision=tau[z]), [1, np.nan, 0, -1])
    kernels = {entry.kernel for entry in hs.sample(m, rng=1, threads=1).plan.entries}
    assert {"Conjugate normal", "Conjugate gamma"} <= kernels
