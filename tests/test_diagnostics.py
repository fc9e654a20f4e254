import arviz
import numpy as np
import pytest
from scipy import signal

from hastings import diagnostics
from hastings._core import core


def autoregression(rng, chains, draws, correlation):
    return signal.lfilter([1], [1, -correlation], rng.standard_normal((chains, draws)))


SERIES = {
    "independent": lambda rng: autoregression(rng, 4, 1000, 0),
    "correlated": lambda rng: autoregression(rng, 3, 500, 0.9),
    "antithetic": lambda rng: autoregression(rng, 4, 400, -0.7),
    "very slow": lambda rng: autoregression(rng, 2, 3000, 0.999),
    "apart": lambda rng: autoregression(rng, 4, 1000, 0.5) + np.arange(4)[:, None],
    "unequal spread": lambda rng: autoregression(rng, 4, 300, 0.5) * np.arange(1, 5)[:, None],
    "ties": lambda rng: np.round(autoregression(rng, 4, 600, 0.6)),
    "tiny spread": lambda rng: 1e9 + 1e-3 * autoregression(rng, 4, 200, 0.3),
    "outlier first": lambda rng: np.c_[[1e12, 0], autoregression(rng, 2, 199, 0.3)],
    "short": lambda rng: autoregression(rng, 8, 6, 0.2),
}


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize("name", SERIES)
def test_agrees_with_arviz(name):
    for seed in range(3):
        draws = SERIES[name](np.random.default_rng(seed))
        mixing = diagnostics.mixing(draws)
        assert mixing.ess_bulk == pytest.approx(arviz.ess(draws, method="bulk"), rel=1e-6)
        assert mixing.ess_tail == pytest.approx(
            arviz.ess(draws, method="tail", prob=(0.05, 0.95)), rel=1e-6
        )
        assert mixing.r_hat == pytest.approx(arviz.rhat(draws), rel=1e-6)
        # ArviZ's variances suffer cancellation unless the draws are centred.
        centred = draws - np.median(draws)
        assert size_for_a_mean(centred, False) == pytest.approx(arviz.ess(centred, method="mean"))
        error = draws.std(ddof=1) / np.sqrt(size_for_a_mean(centred, True))
        assert diagnostics.mean(draws).error == pytest.approx(error, rel=1e-4)


def size_for_a_mean(draws, unbiased):
    """As published, or without the bias of -1 / n in each autocorrelation."""
    halves = np.concatenate(np.split(draws, 2, axis=1))
    n, covariances = halves.shape[1], arviz.autocov(halves, axis=1).mean(axis=0)
    at_zero = covariances[0] * (1 if unbiased else n / (n - 1))
    rho = 1 - (at_zero - covariances) / (covariances[0] + halves.mean(axis=1).var(ddof=1))
    pairs = np.append(1, rho[1 : n - 2 + n % 2]).reshape(-1, 2).sum(axis=1)
    last = np.append(np.flatnonzero(pairs <= 0), len(pairs) - 1)[0]
    time = -1 + 2 * np.minimum.accumulate(pairs[:last]).sum()
    time += rho[2 * last] if rho[2 * last] > 0 or pairs[last] >= 0 else 0
    return halves.size / max(time, 1 / np.log10(halves.size))


def test_error_bars_from_many_short_chains_cover():
    """Of 4000 intervals, the share that cover has a standard error of 0.35%."""
    estimate = diagnostics.mean(np.random.default_rng(1).normal(size=(32, 32, 4000)))
    assert 0.94 < np.mean(abs(estimate.value) < 1.96 * estimate.error) < 0.975


def test_middle_draw_of_an_odd_number_is_left_out():
    draws = autoregression(np.random.default_rng(1), 4, 301, 0.5)
    assert diagnostics.mixing(draws).ess_bulk == pytest.approx(arviz.ess(draws), rel=1e-6)


def test_keeps_the_shape_of_a_draw():
    draws = np.random.default_rng(1).standard_normal((4, 100, 2, 3))
    assert diagnostics.mean(draws).value == pytest.approx(draws.mean(axis=(0, 1)))
    assert diagnostics.mixing(draws).r_hat[1, 2] == diagnostics.mixing(draws[..., 1, 2]).r_hat


def test_too_few_or_undefined_draws_give_nan():
    assert np.isnan(diagnostics.mixing(np.ones((4, 3)))).all()
    assert np.isnan(diagnostics.mixing(np.full((4, 30), np.nan))).all()


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("warp", [np.positive, np.cbrt, lambda x: x**9, lambda x: x * (x > 1)])
def test_the_stopping_rules_binned_ranks_are_close_to_exact_ones(name, warp):
    draws = warp(SERIES[name](np.random.default_rng(1)))[..., None]
    (exact,), (binned,) = (core.mixing(draws, 1, binned) for binned in (False, True))
    assert (abs(binned / exact - 1) < np.array([1, 20, 0.5]) / np.sqrt(draws.size)).all()


def test_a_low_plateau_is_not_taken_for_a_heavy_tail():
    rng = np.random.default_rng(1)
    shape = (4, 3000)
    draws = np.where(rng.random(shape) < 0.02, rng.uniform(-100, 0, shape), rng.normal(size=shape))
    assert diagnostics.mean(draws).value == pytest.approx(-1, abs=0.3)  # A warning would fail.
    with pytest.warns(diagnostics.ConvergenceWarning, match="Pareto shape"):
        diagnostics.mean(rng.standard_cauchy(shape))
