"""Indicators whose states are hard to move between."""

import itertools

import numpy as np
import pytest
from scipy import stats

import hastings as hs


@pytest.mark.parametrize(
    ("design", "sd", "y"),
    [
        (None, 0.001, [0.0055, 0]),
        (None, [0.001, 0.002], [0.0055, 0]),
        ([[1, 1], [1, -1]], [0.01, 0.011], [0.036, 0.036]),
    ],
)
def test_spike_with_a_vague_slab(design, sd, y):
    m = hs.Model()
    z = m.latent("z", hs.Bernoulli(p=0.5), shape=2)
    effects = z * m.latent("b", hs.Normal(0, sd=1000), shape=2)
    m.observe("y", hs.Normal(effects if design is None else np.array(design) @ effects, sd=sd), y)

    states, masses = np.array(list(itertools.product([0, 1], repeat=2))), []
    for state in states:
        weighted = (np.eye(2) if design is None else design) * state / np.reshape(sd, (-1, 1))
        precision, pull = weighted.T @ weighted + np.eye(2) / 1e6, weighted.T @ np.divide(y, sd)
        masses.append(
            np.exp(pull @ np.linalg.solve(precision, pull) / 2) / np.linalg.det(precision) ** 0.5
        )
    estimate = hs.sample(m, rng=1).expectation(lambda x: x["z"][..., 0])
    assert abs(estimate.value - np.average(states[:, 0], weights=masses)) < 5 * estimate.error


def test_integer_start_is_dispersed_so_that_a_stuck_chain_shows():
    m = hs.Model()
    z = m.latent("z", hs.Bernoulli(p=0.3), shape=2)
    m.observe("y", hs.Normal(z.sum(), sd=0.01), 1.0)
    m.latent("w", hs.Bernoulli(p=0.5))
    with pytest.warns(hs.ConvergenceWarning, match="disagree on z"):
        hs.sample(m, init={"z": [1, 0]}, draws=500, rng=1)


@pytest.mark.parametrize("shape", [None, 2])
@pytest.mark.parametrize("slab", [hs.Normal(0, sd=1e4), hs.Laplace(0, scale=1e4)])
def test_a_vague_slab_under_a_likelihood_that_is_not_normal(shape, slab):
    m, counts = hs.Model(), np.full(shape or (), 10_500)
    z, b = m.latent("z", hs.Bernoulli(p=0.5), shape), m.latent("b", slab, shape)
    m.observe("y", hs.Poisson(log_rate=np.log(1e4) + z * b), counts)
    grid = np.linspace(-0.1, 0.2, 3001)
    ratios = np.exp(10_500 * grid - 1e4 * np.expm1(grid) + slab.log_density(grid))
    odds = ratios.sum() * 1e-4
    estimate = hs.sample(m, rng=1).expectation("z")
    assert np.all(abs(estimate.value - odds / (1 + odds)) < 4.5 * estimate.error)
    assert 0.05 < odds < 20


def test_a_vague_slab_with_unknown_errors_that_differ():
    m, y = hs.Model(), np.array([[0.0105, 0.0115] * 4, [0.001, -0.001] * 4]) * [[0.8], [1]]
    z, b = m.latent("z", hs.Bernoulli(p=0.5), 2), m.latent("b", hs.Normal(0, sd=1000), 2)
    variance = m.latent("variance", hs.InverseGamma(2, scale=2e-5), 2)
    m.observe("y", hs.Normal((z * b)[:, None], variance=variance[:, None]), y)
    grid = np.linspace(-0.1, 0.1, 20_001)
    masses = (2e-5 + ((y[0] - grid[:, None]) ** 2).sum(axis=1) / 2) ** -6
    odds = masses.sum() * 1e-5 / masses[10_000] / (1000 * (2 * np.pi) ** 0.5)
    estimate = hs.sample(m, rng=1).expectation(lambda x: x["z"][..., 0])
    assert abs(estimate.value - odds / (1 + odds)) < 4.5 * estimate.error
    assert 0.02 < odds < 20


def test_a_narrow_spike_in_the_prior():
    m = hs.Model()
    z = m.latent("z", hs.Bernoulli(p=0.5), 3)
    b = m.latent("b", hs.Normal(0, sd=np.where(z == 1, 1e3, 1e-6)))
    m.observe("y", hs.Normal(b, sd=1), y := np.array([3.0, 3.7, 4.5]))
    odds = stats.norm.pdf(y, 0, np.hypot(1e3, 1)) / stats.norm.pdf(y)
    estimate = hs.sample(m, rng=1).expectation("z")
    assert np.all(abs(estimate.value - odds / (1 + odds)) < 4.5 * estimate.error)
