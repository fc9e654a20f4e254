"""Steps that are repeated, on the law itself or on a surrogate of it, against quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import hastings as hs
from hastings.model.rewrites import surrogate

Y = np.random.default_rng(1).normal(np.arange(1000) % 4 // 3 * 2.5)


def mixture():
    m = hs.Model()
    shift, share = m.latent("shift", hs.Normal(2, sd=1)), m.latent("share", hs.Beta(1, 1))
    means = np.stack([0, shift])[m.latent("z", hs.Bernoulli(p=share), shape=len(Y))]
    m.observe("y", hs.Normal(means, sd=1), Y)
    return m


def assert_right(result):
    """Fails a right sampler once in 40,000 times."""
    shift, share = np.meshgrid(np.linspace(1.9, 3.1, 60), np.linspace(0.13, 0.38, 60))
    masses = [stats.norm.pdf(Y, mean) for mean in (0, shift[..., None])]
    heights = np.log(masses[0] + share[..., None] * (masses[1] - masses[0])).sum(axis=-1)
    weights = softmax(heights + stats.norm.logpdf(shift, 2))
    for name, grid in ("shift", shift), ("share", share):
        centre = (weights * grid).sum()
        for power in 1, 2:
            estimate = result.expectation(lambda x: (x[name] - centre) ** power)  # noqa: B023
            expected = (weights * (grid - centre) ** power).sum()
            assert abs(estimate.value - expected) < 4.5 * estimate.error


def spoil_surrogates(monkeypatch, tilt):
    right = surrogate._knots

    def tilted(columns, indices):
        knots, weights = right(columns, indices)
        return knots, weights * (1 + tilt * columns[0][knots])

    monkeypatch.setattr(surrogate, "_knots", tilted)


@pytest.mark.parametrize(("tilt", "low", "high"), [(0, 0.98, 1), (0.02, 0.4, 0.8)])
def test_a_surrogate_changes_no_answer(monkeypatch, tilt, low, high):
    spoil_surrogates(monkeypatch, tilt)
    result = hs.sample(mixture(), keep=["shift", "share"], ess=5000, rng=1)
    assert result.plan.entries[0].kernel == "Delayed acceptance"
    assert low < result.plan.entries[0].values["acceptance"] <= high
    assert_right(result)


def test_a_poor_surrogate_is_given_up(monkeypatch):
    spoil_surrogates(monkeypatch, 0.2)
    result = hs.sample(mixture(), rng=1)
    assert result.plan.entries[0].values["steps"] == 0
    assert_right(result)


def test_the_draws_have_the_models_own_log_density_on_any_number_of_threads():
    m = mixture()
    first, second = (hs.sample(m, rng=1, threads=threads) for threads in (1, 3))
    assert np.array_equal(first["z"], second["z"])
    assert first.log_density == pytest.approx(m.log_density(first))


@pytest.mark.parametrize("keep", [None, ["mu", "few"], ["mu"]])
def test_effects_that_are_not_kept_still_count_in_the_log_density(keep):
    m, y = hs.Model(), Y[:300]
    mu = m.latent("mu", hs.Flat())
    theta = m.latent("theta", hs.Normal(mu, sd=1), shape=300)
    m.observe("y", hs.Normal(theta, sd=1), y)
    m.derive("few", theta[[7, 3, 7]] + theta[1:4])
    result = hs.sample(m, keep=keep, ess=4000, rng=1)
    peak = m.log_density({"mu": y.mean(), "theta": (y + y.mean()) / 2})
    squares = hs.diagnostics.mean(2 * (peak - result.log_density))
    assert abs(squares.value - 301) < 4.5 * squares.error
    assert 2 * result.log_density.std() == pytest.approx(602**0.5, rel=0.06)
    if "few" in result:
        estimate, expected = result.expectation("few"), (y[[7, 3, 7]] + y[1:4]) / 2 + y.mean()
        assert (abs(estimate.value - expected) < 4.5 * estimate.error).all()
