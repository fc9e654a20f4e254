"""Whole runs whose posteriors are known, and whose arithmetic is hard. Each comparison allows five
standard errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hastings as hs
from hastings.model.run.posterior import Posterior
from invariance import unchecked
from posteriors import assert_mean

RNG = np.random.default_rng


def mean_on(grid, log_weights):
    return np.sum(special.softmax(log_weights) * grid)


def held(result):
    return {entry.on for entry in result.plan.entries if entry.kernel.startswith("Held")}


@pytest.mark.parametrize(
    "options", [{}, {"keep": ["b"]}, {"kernel": hs.Gibbs(on="p")}, {"kernel": {"b": hs.Slice()}}]
)
def test_rates_at_the_ceiling(options):
    k, m = np.array([12] * 14 + [11, 0, 0, 7]), hs.Model()
    b = m.latent("b", hs.Exponential(rate=1))
    m.observe("k", hs.Binomial(n=12, p=m.latent("p", hs.Beta(0.3, b), len(k))), k)
    grid = np.geomspace(1e-5, 20, 2000)
    height = sum(special.betaln(0.3 + v, grid + 12 - v) - special.betaln(0.3, grid) for v in k)
    result = hs.sample(m, rng=1, **options)
    assert_mean(result["b"], mean_on(grid, height - grid + np.log(grid)))


@pytest.mark.parametrize("inverse", [False, True])
def test_rates_that_underflow(inverse):
    y, m = np.r_[np.zeros(60), 4], hs.Model()
    shape = m.latent("shape", hs.Exponential(rate=200))
    prior = hs.InverseGamma(shape, scale=0.5) if inverse else hs.Gamma(shape, rate=0.5)
    rates = m.latent("rates", prior, len(y))
    m.observe("y", hs.Poisson(rate=1 / rates if inverse else rates), y)
    grid = np.geomspace(1e-8, 1, 2000)
    height = stats.nbinom.logpmf(y[:, None], grid, 1 / 3).sum(axis=0) - 200 * grid
    result = hs.sample(m, rng=1)
    assert (result["rates"] == (np.inf if inverse else 0)).mean() > 0.01
    assert np.isfinite(result.log_density).all()
    assert_mean(result["shape"], mean_on(grid, height + np.log(grid)))


def test_a_sparse_dirichlet_and_its_concentration():
    counts, m = 40 * np.eye(12), hs.Model()
    counts[0, 1] = 3
    a = m.latent("a", hs.Exponential(rate=1))
    p = m.latent("p", hs.Dirichlet(a * np.ones(12)), (12, 12))
    m.observe("y", hs.Multinomial(n=counts.sum(axis=1), p=p), counts)
    grid = np.geomspace(1e-7, 10, 2000)
    height = sum(
        stats.dirichlet_multinomial.logpmf(c, np.outer(grid, np.ones(12)), c.sum()) for c in counts
    )
    assert_mean(hs.sample(m, rng=1)["a"], mean_on(grid, height - grid + np.log(grid)))


@pytest.mark.parametrize("conjugate", [True, False])
def test_a_concentration_that_stands_for_zero(conjugate):
    m = hs.Model()
    p = m.latent("p", hs.Dirichlet([1, 3, 1e-30 if conjugate else 1e-4]))
    if not conjugate:
        m.factor("nothing", 0 * np.sin(p[0]))
    assert_mean(hs.sample(m, rng=1)["p"][..., :2], [0.25, 0.75])


def test_only_what_may_underflow_is_held_as_a_logarithm():
    m = hs.Model()
    precision = m.latent("precision", hs.Gamma(1e-3, rate=1e-3))
    m.latent("unused", hs.Gamma(1e-3, rate=1e-3))
    m.observe("y", hs.Normal(0, precision=precision), [1, -2, 0.5])
    result = hs.sample(m, rng=1)
    assert held(result) == {"unused"}
    whole = result["unused"] > 1e-300
    assert result.log_density[whole] == pytest.approx(m.log_density(result)[whole])


def test_a_kernel_that_sees_the_state_sees_the_variables_as_stated():
    m, seen = hs.Model(), []
    m.latent("x", hs.Gamma(m.latent("a", hs.Uniform(low=0, high=9)), rate=1e-3))

    def draw(state, rng):
        seen.append(state[1])
        return rng.uniform(4, 5)

    result = unchecked(m, kernel=hs.Gibbs(draw, on="a"), draws=20, warmup=5, rng=1)
    assert not held(result)
    assert np.median(seen) > 100


def test_missing_values_that_underflow():
    m = hs.Model()
    y = m.observe("y", hs.Gamma(m.latent("a", hs.Uniform(low=0, high=2e-3)), rate=1), [np.nan] * 2)
    m.derive("log", np.log(y[0]))
    result = hs.sample(m, rng=1)
    assert_mean(result["a"], 1e-3)
    assert_mean(result["a"] * result["log"], -1)


def test_a_censored_count_far_in_the_tail():
    counts, m = np.r_[RNG(0).poisson(1000, 30), 5], hs.Model()
    m.observe("y", hs.Censored(hs.Poisson(rate=m.latent("rate", hs.Flat())), low=5), counts)
    grid = np.linspace(900, 1050, 2000)
    tail = special.logsumexp(stats.poisson.logpmf(np.arange(6)[:, None], grid), axis=0)
    height = counts[:-1].sum() * np.log(grid) - 30 * grid + tail
    assert_mean(hs.sample(m, rng=1)["rate"], mean_on(grid, height))


def test_interval_censoring():
    low = np.floor(RNG(1).normal(3, 2, 40))
    high = low + 1
    low[:3], high[3:6], high[6] = -np.inf, np.inf, low[6]
    m, grid = hs.Model(), np.linspace(0, 6, 1000)[:, None]
    m.observe(
        "y", hs.IntervalCensored(hs.Normal(m.latent("mu", hs.Flat()), sd=2)), np.c_[low, high]
    )

    def each(mu):
        law = stats.norm(mu, 2)
        return np.log(np.where(low == high, law.pdf(low), law.cdf(high) - law.cdf(low)))

    result = hs.sample(m, rng=1)
    assert_mean(result["mu"], mean_on(grid[:, 0], each(grid).sum(axis=1)))
    assert m.log_likelihood(result)["y"] == pytest.approx(each(result["mu"][..., None]))
    new = m.posterior_predictive(result, rng=1)["y"]
    assert np.array_equal(new[..., 0], new[..., 1])
    assert new.std() == pytest.approx(2, abs=0.1)


def test_intervals_of_counts_include_both_ends():
    m, rate = hs.Model(), 2.5
    ends = [[0, 2], [3, 3], [4, np.inf]]
    m.observe("y", hs.IntervalCensored(hs.Poisson(rate=m.latent("rate", hs.Flat()))), ends)
    law = stats.poisson(rate)
    assert m.log_density({"rate": rate}) == pytest.approx(
        law.logcdf(2) + law.logpmf(3) + law.logsf(3)
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [([[2, 1]], "lower end first"), ([[np.nan, 1]], "-inf or inf"), ([1, 2, 3], r"shape \(3,\)")],
)
def test_bad_intervals(data, message):
    with pytest.raises(ValueError, match=message):
        hs.Model().observe("y", hs.IntervalCensored(hs.Normal(0, sd=1)), data)


def test_counts_of_a_hundred_million_million():
    k, m = np.round(1e14 + 1e7 * RNG(0).normal(size=20)), hs.Model()
    m.observe("k", hs.Poisson(log_rate=m.latent("u", hs.Normal(0, sd=100))), k)
    z = (hs.sample(m, rng=1)["u"] - np.log(k.mean())) * k.sum() ** 0.5
    assert_mean(np.stack([z, z**2], axis=-1), [0, 1])


def test_a_negative_binomial_at_its_poisson_limit():
    m = hs.Model()
    u = m.latent("u", hs.Uniform(low=25, high=65))
    m.observe("y", hs.NegativeBinomial(n=np.exp(u), mean=8), RNG(5).poisson(8, 60))
    assert_mean(hs.sample(m, rng=1)["u"], 45)


def test_a_zero_truncated_negative_binomial_at_its_logarithmic_limit():
    m = hs.Model()
    u = m.latent("u", hs.Uniform(low=-90, high=-30))
    m.observe("y", hs.Truncated(hs.NegativeBinomial(n=np.exp(u), p=0.2), low=1), [1, 1, 2, 9])
    result = hs.sample(m, rng=1)
    assert_mean(result["u"], -60)
    assert result.log_density == pytest.approx(
        stats.logser(0.8).logpmf([1, 1, 2, 9]).sum() - np.log(60)
    )


def test_a_nearly_singular_wishart_matrix_has_a_finite_density():
    m = hs.Model()
    m.latent("x", hs.Wishart(2, scale=np.eye(2)))
    target = Posterior(m, None, None, None)
    found = target._native().evaluate(target._own_layout.native(), np.array([[1.0, 1, 1e-12]]).T)
    assert found == pytest.approx(-1 - np.log(4 * np.pi))


TIMES = {
    "cubic in the year": (np.arange(1994.0, 2024), 3),
    "a minute of Unix time": (1.7e9 + np.linspace(0, 60, 30), 1),
    "quadratic in Unix time": (1.7e9 + np.linspace(0, 8e6, 30), 2),
}


@pytest.mark.parametrize("errors", ["known", "unknown", "by group", "given by row"])
@pytest.mark.parametrize("case", TIMES)
def test_uncentred_predictors(case, errors):
    """The leading coefficient is that of the centred design, and symmetric about its fit."""
    (t, degree), m = TIMES[case], hs.Model()
    centred, y = np.vander((t - t.mean()) / t.std(), degree + 1), RNG(1).normal(size=30)
    b = m.latent("b", hs.Flat(), degree + 1)
    sd = {
        "known": lambda: 1,
        "unknown": lambda: m.latent("sd", hs.Uniform(low=0.999, high=1.001)),
        "by group": lambda: (
            m.latent("v", hs.InverseGamma(1e6, scale=1e6), 2)[np.arange(30) % 2] ** 0.5
        ),
        "given by row": lambda: 1 + 1e-6 * np.arange(30),
    }[errors]()
    m.observe("y", hs.Normal(np.vander(t, degree + 1) @ b, sd=sd), y)
    result = hs.sample(m, rng=1)
    fit, variance = np.linalg.lstsq(centred, y)[0][0], np.linalg.inv(centred.T @ centred)[0, 0]
    z = (result["b"][..., 0] * t.std() ** degree - fit) / np.sqrt(variance)
    assert_mean(np.stack([z, z**2], axis=-1), [0, 1])


def test_coefficients_that_nothing_identifies_are_not_converged():
    m, x = hs.Model(), np.linspace(0, 1, 20)
    m.observe("y", hs.Normal(np.c_[x, 3 * x] @ m.latent("b", hs.Flat(), 2), sd=1), x)
    with pytest.warns(hs.ConvergenceWarning):
        hs.sample(m, draws=200, rng=1)


def test_rounding_takes_no_walk_past_a_bound():
    m = hs.Model()
    p = m.latent(
        "p", hs.Truncated(hs.Beta(2, m.latent("b", hs.Gamma(9, rate=9))), high=0.9999), 200
    )
    m.observe("y", hs.Binomial(n=9, p=p), np.full(200, 9))
    starts = 0.9999 - 2e-16 * RNG(1).integers(1, 9, (64, 200))
    result = unchecked(m, {"p": starts}, warmup=0, draws=20, rng=1)
    assert result["p"].max() < 0.9999


def test_variables_that_round_to_a_bound_are_still_told_apart():
    m = hs.Model()
    p, rate = m.latent("p", hs.Beta(2, 1e-3), 2), m.latent("rate", hs.Gamma(1e-3, rate=1), 2)
    m.observe("k", hs.Binomial(n=5, logit=np.log(p / (1 - p))), [5, 5])
    m.derive("halves", np.stack([p[0] < p[1], rate[0] <= rate[1], rate[0] / rate.sum()]))
    m.derive("digits", np.log10(rate.max()))
    result = hs.sample(m, rng=1)
    assert_mean(result["halves"], 0.5)
    assert_mean(result["digits"], -(500 + np.euler_gamma) / np.log(10))
    assert np.isfinite(m.log_likelihood(result)["k"]).all()


def test_groups_that_are_far_apart_beside_their_spread():
    groups, m = np.arange(200) % 4, hs.Model()
    noise = 1e-3 * RNG(1).normal(size=200)
    means, precision = (
        m.latent("means", hs.Flat(), 4),
        m.latent("precision", hs.Gamma(1, rate=1e-9)),
    )
    m.observe("y", hs.Normal(means[groups], precision=precision), 86400 * groups + noise)
    squares = sum(50 * noise[groups == k].var() for k in range(4))
    assert_mean(hs.sample(m, rng=1)["precision"], 99 / (1e-9 + squares / 2))


def test_slopes_on_the_year_by_group():
    groups, year, m = np.arange(200) % 20, 2010.0 + np.arange(200) // 20, hs.Model()
    a, b, y = m.latent("a", hs.Flat(), 20), m.latent("b", hs.Flat(), 20), RNG(1).normal(size=200)
    m.observe("y", hs.Normal(a[groups] + b[groups] * year, sd=1), y)
    assert_mean(hs.sample(m, rng=1)["b"], np.polyfit(year[::20], y.reshape(10, 20), 1)[0])


def test_intervals_in_a_table_keep_the_labels_of_its_rows():
    frame, m = (
        pd.DataFrame({"x": [1, 2], "low": [0, 1], "high": [1, 3]}, index=["a", "b"]),
        hs.Model(),
    )
    dist = hs.IntervalCensored(hs.Normal(m.latent("b", hs.Flat()) * frame.x, sd=1))
    with pytest.raises(ValueError, match="labels"):
        m.observe("y", dist, frame[["low", "high"]][::-1])
    m.observe("y", dist, frame[["low", "high"]])
