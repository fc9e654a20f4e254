"""Rewriting keeps the values that NumPy gives at jumps, zeros and NaN."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import unchecked

JUMPS = [
    lambda k: k / 10 <= 0.3,
    lambda k: k / 10 - 0.3 > 0,
    lambda k: np.floor(49 * k / 49),
    lambda k: k / 10 * 10 == k,
    lambda k: (k / 10) ** 2 <= 0.3**2,
]
DATA = np.array([np.nan, -np.inf, 0, 1] * 10)
WITHOUT_GAPS = np.array([2, -np.inf, 0, 1] * 10)
EXPONENTIALS = [
    lambda k: np.isnan(np.exp(k + DATA)),
    lambda k: np.exp(np.sqrt(k - 1) + WITHOUT_GAPS) > 0,
    lambda k: np.exp(np.sqrt(k - 1) + WITHOUT_GAPS) >= 0,
    lambda k: np.exp(np.log(k)) <= 0,
    lambda k: np.exp(np.log(k[0])) > 0,
    lambda k: np.isnan(2 * np.exp(np.sqrt(k - 2))),
    lambda k: np.exp(np.log(k)) ** (k / 10),
]


@pytest.mark.parametrize("function", JUMPS + EXPONENTIALS)
def test_functions_of_whole_numbers(function):
    m = hs.Model()
    k = m.latent("k", hs.DiscreteUniform(low=0, high=5), shape=40)
    m.factor("f", 0.1 * m.derive("d", function(k)))
    result = unchecked(m, draws=20, warmup=0, rng=1, threads=1)
    with np.errstate(all="ignore"):
        expected = np.array([function(row) for row in result["k"].reshape(-1, 40)], float)
    assert result["d"].ravel().astype(float) == pytest.approx(expected.ravel())
    totals = 0.1 * expected.reshape(len(expected), -1).sum(axis=1) - 40 * np.log(6)
    assert result.log_density.ravel() == pytest.approx(totals)
    assert m.log_density(result).ravel() == pytest.approx(totals)


def test_walks_meet_a_jump_with_both_sides_rounded_alike():
    """False alarms: about 1e-5."""
    m = hs.Model()
    k, j = (m.latent(name, hs.Poisson(rate=3), shape=8) for name in "kj")
    m.factor("f", np.where(k / 10 == j / 10, 2.0, 0))
    masses = stats.poisson(3).pmf(np.arange(40))
    masses = np.outer(masses, masses) * np.exp(2 * np.eye(40))
    result = hs.sample(m, rng=1, threads=1)
    estimate = result.expectation(lambda x: ((x["k"] == 3) & (x["j"] == 3)).mean(axis=-1))
    assert abs(estimate.value - masses[3, 3] / masses.sum()) < 4.5 * estimate.error


def test_repeated_data_keep_the_sign_of_zero():
    m, data = hs.Model(), np.array([0.0, -0.0, 1.0] * 30)
    m.factor("f", np.arctan2(data, m.latent("x", hs.Flat())))
    assert m.log_density({"x": -1.0}) == pytest.approx(np.arctan2(data, -1.0).sum())
