"""The default kernel on targets that have a gradient."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import LAW
from posteriors import assert_laws, assert_marginals, assert_mean
from runs import black_box


def gradient_share(result):
    entry = next(entry for entry in result.plan.entries if entry.kernel == "Automatic")
    return entry.values["gradient_share"].item()


def test_a_thousand_skewed_coordinates_of_many_scales():
    scales = np.geomspace(0.1, 10, 1000)
    result = hs.sample(lambda x: np.sum(2 * x / scales - np.exp(x / scales)), np.ones(1000), rng=1)
    assert_marginals(result, {i: stats.loggamma(2, scale=scales[i]) for i in range(0, 1000, 111)})
    assert result.evaluations < 300_000


def test_a_correlated_gaussian_takes_a_few_gradients_a_draw():
    scales, index = np.geomspace(0.1, 10, 100), np.arange(100)
    cov = 0.9 ** np.abs(index[:, None] - index) * np.outer(scales, scales)
    result = hs.sample(hs.targets.Gaussian(np.ones(100), cov), rng=1)
    assert_marginals(result, {i: stats.norm(1, scales[i]) for i in (0, 50, 99)})
    assert result.evaluations < 15_000


def test_a_start_thousands_of_deviations_away():
    target = hs.targets.Gaussian(np.full(300, 3.0), 1e-6)
    assert_marginals(hs.sample(target, np.zeros(300), rng=1), {0: stats.norm(3, 1e-3)})


@pytest.mark.slow
def test_a_users_gradient_saves_evaluations():
    """The coordinates are mixed, since one at a time would suit independent ones."""
    mixing = np.random.default_rng(0).normal(size=(30, 30))

    def run(gradient):
        target = black_box(
            lambda x: np.sum(2 * x @ mixing - np.exp(x @ mixing), axis=1),
            gradient=gradient,
            vectorized=True,
        )
        with np.errstate(over="ignore"):
            return hs.sample(target, np.zeros(30), rng=1)

    result = run(lambda x: (2 - np.exp(x @ mixing)) @ mixing.T)
    assert_laws(result["x"] @ mixing, dict.fromkeys(range(30), LAW))
    assert gradient_share(result) > 0.4
    assert result.evaluations < run(None).evaluations / 2


@pytest.mark.parametrize(
    ("law", "dim"),
    [
        (stats.laplace(), 20),
        (stats.t(1), 4),
        (stats.t(3), 70),
        (stats.gamma(0.7), 70),
    ],
    ids=["kinks", "no mean", "heavy tails", "poles"],
)
def test_awkward_marginals(law, dim):
    result = hs.sample(hs.targets.Product(law, dim), rng=1)
    assert_marginals(result, dict.fromkeys([0, dim - 1], law))


class Stepped:
    """A standard normal whose density is e times higher on the right."""

    def cdf(self, x):
        return np.interp(stats.norm.cdf(x), [0, 0.5, 1], [0, 1 / (1 + np.e), 1])


@pytest.mark.parametrize("dim", [5, 70])
@pytest.mark.parametrize(
    ("log_density", "law"),
    [
        (lambda x: np.sum(-0.5 * x**2 + (x > 0)), Stepped()),
        (lambda x: np.sum(np.where(x**3 > 0, -0.5 * x**2, -np.inf)), stats.halfnorm()),
    ],
    ids=["jumps", "hidden edges"],
)
def test_what_the_gradient_cannot_see(log_density, law, dim):
    result = hs.sample(log_density, np.ones(dim), rng=1)
    assert result.plan.traced
    assert_marginals(result, dict.fromkeys([0, dim - 1], law))


@pytest.mark.parametrize("dim", [10, 80])
def test_a_funnel_is_crossed_by_dilations(dim):
    result = hs.sample(hs.targets.Funnel(dim), rng=1)
    assert_marginals(result, {0: stats.norm(0, 3)})
    (dilation,) = (entry for entry in result.plan.entries if entry.kernel == "Dilation")
    assert dilation.values["necks"] == 1


def test_modes_keep_their_weights():
    target = hs.targets.GaussianMixture([[-2] * 10, [2] * 10], weights=[0.3, 0.7])
    result = hs.sample(target, rng=1)
    assert result.converged
    upper = result["x"].sum(axis=-1, keepdims=True) > 0
    assert_mean(upper, 0.7)
    assert_laws(result["x"] - np.where(upper, 2, -2), dict.fromkeys(range(10), stats.norm))
