"""Indicators whose states are hard to move between."""

import itertools

import numpy as np
import pytest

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
