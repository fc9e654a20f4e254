import numpy as np
import pytest
from scipy import integrate, stats

import hastings as hs
from invariance import unchecked

Y = np.array([0.3, 1.9, -0.4, 2.2, 1.1])


def assert_mean(result, g, expected):
    """Fails a right sampler once in 150,000 times for each element."""
    estimate = result.expectation(g)
    assert np.all(abs(estimate.value - expected) <= 4.5 * estimate.error), estimate


def means(data=Y):
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1))
    theta = m.latent("theta", hs.Normal(mu, sd=1), shape=5)
    m.observe("y", hs.Normal(theta, sd=1), data)
    m.derive("above", theta > 1)
    return m


MU = Y.sum() / 7
THETA = (Y + MU) / 2


def test_bounds_that_depend_on_another_variable():
    m = hs.Model()
    m.latent("y", hs.Uniform(low=0, high=m.latent("x", hs.Uniform(low=0.1, high=10))))
    for kernel in None, {"x": hs.Slice()}:
        result = hs.sample(m, kernel=kernel, rng=1)
        assert_mean(result, "x", 5.05)
        assert_mean(result, "y", 2.525)
        assert_mean(result, lambda x: (x["x"] - 5.05) ** 2, 9.9**2 / 12)
        assert_mean(result, lambda x: (x["y"] / x["x"] - 0.5) ** 2, 1 / 12)


def test_two_fair_coins_are_not_periodic():
    m = hs.Model()
    m.latent("z", hs.Bernoulli(p=0.5), shape=2)
    for chain in hs.sample(m, chains=4, draws=2000, rng=1)["z"].sum(axis=-1):
        assert np.bincount(chain) / 2000 == pytest.approx([0.25, 0.5, 0.25], abs=0.05)


@pytest.mark.parametrize("high", [9, 99])
def test_negative_integers(high):
    m = hs.Model()
    m.observe("y", hs.Normal(m.latent("k", hs.DiscreteUniform(low=-5, high=high)), sd=2), -4)
    values = np.arange(-5, high + 1)
    assert_mean(hs.sample(m, rng=1), "k", np.average(values, weights=stats.norm(-4, 2).pdf(values)))


def test_a_long_vector_of_counts_moves():
    m = hs.Model()
    m.latent("k", hs.Poisson(rate=5), shape=1000)
    variances = hs.sample(m, rng=1)["k"].var(axis=(0, 1))
    assert variances.mean() == pytest.approx(5, abs=0.04)
    assert variances == pytest.approx(5, abs=1.5)


@pytest.mark.parametrize(
    "kernel",
    [
        None,
        {"mu": hs.RandomWalk()},
        hs.Hastings(hs.Hamiltonian(), on="theta"),
        hs.Gibbs(),
        hs.FixedScan([hs.Gibbs(on=[0, 1, 3]), hs.Slice(on=[2, 4, 5])]),
        hs.RandomScan([hs.Gibbs(on="mu"), hs.Gibbs(on="theta")], "adaptive"),
    ],
)
def test_any_kernel_gives_the_posterior_and_the_models_own_log_density(kernel):
    m = means()
    result = hs.sample(m, kernel=kernel, rng=1)
    assert_mean(result, "mu", MU)
    assert_mean(result, "theta", THETA)
    assert_mean(result, lambda x: abs(x["mu"] - MU), (2 / np.pi * 2 / 7) ** 0.5)
    assert_mean(result, lambda x: abs(x["theta"] - THETA), (2 / np.pi * 4 / 7) ** 0.5)
    assert result.log_density == pytest.approx(m.log_density(result))
    assert np.array_equal(result["above"], result["theta"] > 1)


def test_equal_seeds_give_equal_draws():
    m = hs.Model()
    sd = m.latent("sd", hs.HalfNormal(sd=1))
    m.observe("y", hs.Poisson(log_rate=m.latent("b", hs.Normal(0, sd=sd), 40)), np.arange(40) % 5)
    for model, name in (m, "b"), (means(), "theta"):
        first, second = (hs.sample(model, rng=1, threads=n)[name] for n in (1, 3))
        assert np.array_equal(first, second)


def test_keep():
    m = means()
    for keep in ["mu"], ["above"], "theta":
        assert hs.sample(m, keep=keep, rng=1).keys() == list(np.atleast_1d(keep))
    with pytest.raises(ValueError, match="keep names 'y'"):
        hs.sample(m, keep=["y"])


def test_improper_priors_state_the_builtin_hierarchical_model():
    y, m = np.linspace(-3, 4, 12), hs.Model()
    mu, variance = m.latent("mu", hs.Flat()), m.latent("A", hs.Truncated(hs.Flat(), low=0))
    m.factor("prior", -2 / variance)
    m.observe("y", hs.Normal(m.latent("theta", hs.Normal(mu, variance=variance), 12), sd=1), y)

    def height(a):
        return np.exp(-2 / a - 6 * y.var() / (a + 1)) * (a + 1) ** -5.5

    mass, moment = (
        integrate.quad(f, 0, np.inf)[0] for f in (height, lambda a: height(a) * np.log(a))
    )
    for kernel in None, hs.Gibbs(on="theta"):
        assert_mean(hs.sample(m, kernel=kernel, rng=1), lambda x: np.log(x["A"]), moment / mass)


@pytest.mark.parametrize("masked", [False, True])
def test_missing_data_are_imputed(masked):
    gaps = np.array([0, 1, 0, 0, 1], bool)
    m = means(np.ma.array(Y, mask=gaps) if masked else np.where(gaps, np.nan, Y))
    result = hs.sample(m, rng=1)
    assert "Imputed 2 missing" in str(result.plan)
    assert_mean(result, "y_missing", Y[~gaps].sum() / 5)
    assert np.array_equal(np.isnan(m.log_likelihood(result)["y"][0, 0]), gaps)


def test_predictive_draws_and_likelihood():
    m = means()
    result = hs.sample(m, rng=1)
    assert m.log_likelihood(result)["y"] == pytest.approx(stats.norm(result["theta"]).logpdf(Y))
    noise = m.posterior_predictive(result, rng=2)["y"] - result["theta"]
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-4
    assert (
        stats.kstest(m.prior_predictive(rng=3)["y"][:, 0], stats.norm(0, 3**0.5).cdf).pvalue > 1e-4
    )
    with pytest.raises(ValueError, match="depends on 'theta'"):
        m.log_likelihood(hs.sample(m, keep=["mu"], rng=1))


def test_likelihood_of_a_partly_missing_vector_is_marginal():
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1), shape=2)
    data = [[0.3, np.nan], [np.nan, np.nan], [0.1, 0.2]]
    m.observe("y", hs.MultivariateNormal(mu, cov=[[1, 0.5], [0.5, 1]]), data)
    result = hs.sample(m, rng=1)
    table = m.log_likelihood(result)["y"]
    assert table[..., 0] == pytest.approx(stats.norm(result["mu"][..., 0]).logpdf(0.3))
    assert np.isnan(table[..., 1]).all()


def test_data_as_users_hold_it():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(
        {"x": Y.astype("float32"), "g": np.int32([0, 1, 1, 0, 1]), "y": [1, 0, 3, 2, 2]}
    )
    m = hs.Model()
    b = m.latent("b", hs.Flat(), shape=2)
    m.observe("y", hs.Poisson(log_rate=table.x * b[table.g] + b @ table[["x", "g"]].T), table.y)
    value = np.array([0.2, -0.1])
    rate = np.exp(Y * value[table.g] + Y * 0.2 - 0.1 * table.g)
    assert m.log_density({"b": value}) == pytest.approx(stats.poisson(rate).logpmf(table.y).sum())


def test_init():
    m, starts = means(), np.arange(4.0)
    result = unchecked(m, {"mu": starts}, kernel={"mu": hs.RandomWalk(1e-9)}, draws=1, warmup=0)
    assert result["mu"][:, 0] == pytest.approx(starts, abs=1e-6)
    assert_mean(hs.sample(m, {"mu": 3, "theta": Y}, rng=1), "mu", MU)
    for init, message in [({"nu": 0}, "names 'nu'"), ({"theta": [1, 2]}, r"shape \(5,\)")]:
        with pytest.raises(ValueError, match=message):
            hs.sample(m, init)


def test_a_start_is_found_beyond_the_data():
    m = hs.Model()
    m.observe("y", hs.Uniform(low=0, high=m.latent("top", hs.Pareto(1, scale=1))), 1000 * (Y + 1))
    assert_mean(hs.sample(m, rng=1), lambda x: np.log(x["top"]), np.log(3200) + 1 / 6)


def test_errors_name_the_variable_the_element_and_the_value():
    m = hs.Model()
    p = m.latent("p", hs.Beta(1, 1), shape=2)
    with pytest.raises(ValueError, match="already has 'p'"):
        m.latent("p", hs.Flat())
    with pytest.raises(ValueError, match=r"y\[1\] is 7.* from 0 to 5"):
        m.observe("y", hs.Binomial(n=5, p=p), [1, 7])
    with pytest.raises(ValueError, match=r"'y'.*\(3,\).*\(2,\)"):
        m.observe("y", hs.Binomial(n=5, p=p), [1, 2, 3])
    with pytest.raises(ValueError, match="another model"):
        hs.Model().latent("z", hs.Bernoulli(p=p))
    with pytest.raises(ValueError, match="another model"):
        m.derive("mixed", p + hs.Model().latent("z", hs.Flat()))
    with pytest.raises(TypeError, match=r"np\.where"):
        bool(p[0] > 0.5)
    m.observe("y", hs.Uniform(low=0, high=p), [0.5, 1.5])
    with pytest.raises(ValueError, match=r"y\[1\] = 1.5 is impossible"):
        hs.sample(m)


@pytest.mark.parametrize(("shape", "value"), [(None, 2), (2, [2, 0])])
def test_columns_of_data_are_indexed_by_a_variable(shape, value):
    table = np.arange(24.0).reshape(2, 3, 4)
    m = hs.Model()
    k = m.latent("k", hs.DiscreteUniform(low=0, high=2), shape=shape)
    m.derive("picked", hs.constant(table)[:, k])
    draws = m.prior_predictive(50, rng=1)
    chosen = np.flatnonzero((draws["k"] == value).reshape(50, -1).all(axis=1))[0]
    np.testing.assert_array_equal(draws["picked"][chosen], table[:, value])
