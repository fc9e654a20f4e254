"""The checks that other tests rely on pass right draws, and fail wrong ones."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, stats

from posteriors import assert_laws, assert_marginals, assert_mean
from scores import (
    FALSE_ALARM,
    effective_size,
    independence_p_value,
    p_value,
    two_sample_p_value,
    z_scores,
)

LAWS = {"normal": stats.norm(3, 2), "skewed": stats.loggamma(0.3), "no mean": stats.cauchy()}

# Of normal scores.
FAULTS = {
    "too narrow": lambda z: 0.83 * z,
    "too wide": lambda z: 1.17 * z,
    "shifted": lambda z: z + 0.24,
    "lower tail clipped": lambda z: np.maximum(z, stats.norm.ppf(0.04)),
    "upper tail clipped": lambda z: np.minimum(z, stats.norm.isf(0.04)),
    "stray far values": lambda z: np.where(abs(z) > 2, 1.6 * z, z),
}


def chains(seed, correlation=0.6):
    """Standard normals with an effective size of 1000, the least that a run stops at."""
    length = round(250 * (1 + correlation) / (1 - correlation))
    noise = np.random.default_rng(seed).normal(size=(4, length + 100))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]


def following(law, normal):
    return law.ppf(stats.norm.cdf(normal))[..., None]


@pytest.mark.parametrize("name", [*LAWS, "counts"])
def test_right_draws_pass(name):
    law = LAWS.get(name, stats.poisson(2))
    assert_laws(following(law, chains(1)), {0: law})


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", LAWS)
def test_wrong_draws_fail(name, fault):
    for seed in range(3):
        with pytest.raises(AssertionError, match="z = "):
            assert_laws(following(LAWS[name], FAULTS[fault](chains(seed))), {0: LAWS[name]})


def test_draws_that_are_undefined_or_not_converged_fail():
    with pytest.raises(AssertionError):
        assert_laws(np.where(chains(1) > 3, np.nan, chains(1))[..., None], {0: stats.norm})
    with pytest.raises(AssertionError):
        assert_marginals(SimpleNamespace(converged=False), {})


def test_a_wrong_mean_fails_and_so_does_an_event_that_should_have_been_hit():
    assert_mean(chains(1), 0)
    for values, expected in (chains(1), 0.25), (chains(1) > 9, 0.01):
        with pytest.raises(AssertionError):
            assert_mean(values, expected)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_p_values_of_right_chains_are_seldom_small(correlation):
    levels = (stats.norm.cdf(chains(seed, correlation)) for seed in range(300))
    found = np.array([p_value(z_scores(each, effective_size).values()) for each in levels])
    for level in 0.1, 0.01:
        assert np.sum(found < level) <= stats.binom(300, level).isf(FALSE_ALARM)


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_independent_draws_are_told_from_wrong_ones(fault):
    first, second = np.random.default_rng(1).normal(size=(2, 4000, 2))
    first[:, 1] = FAULTS.get(fault, np.positive)(first[:, 1])
    assert (independence_p_value(stats.norm.cdf(first)) < FALSE_ALARM) == bool(fault)
    if fault != "stray far values":  # Too few to show against a sample.
        assert (two_sample_p_value(first, second) < FALSE_ALARM) == bool(fault)


def test_two_samples_with_ties_are_seldom_told_apart():
    rng = np.random.default_rng(1)
    found = [two_sample_p_value(*rng.poisson([0.02, 3], (2, 500, 2))) for _ in range(200)]
    assert np.sum(np.array(found) < 0.01) <= stats.binom(200, 0.01).isf(FALSE_ALARM)
