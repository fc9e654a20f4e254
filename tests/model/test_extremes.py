"""Densities, tails and draws over the whole range of their parameters, against mpmath."""

import numpy as np
import pytest
from mpmath import mp, mpf
from scipy import stats

import extremes
import hastings as hs
from hastings.graph import Program, gradient
from hastings.model.expressions.formula import values_at
from hastings.model.expressions.substitution import Substitution
from hastings.model.rewrites.simplify import simplified
from hastings.model.variables import places_of
from invariance import FALSE_ALARM

each_family = pytest.mark.parametrize("family", extremes.FAMILIES)
METHODS = ("log_density", "log_cdf", "log_survival")


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(extremes.DIGITS):
        yield


def assert_close(found, exact, size=1, of_tail=False):
    """To nine digits, plus what a change of 1e-13 in the arguments would do. The logarithm of a
    tail that is nearly 1 keeps its digits too."""
    exact = float(exact)
    scale = abs(exact) if of_tail else max(abs(exact), 1)
    depth = 1 + max(abs(exact), -np.log(scale + 1e-320))
    slack = 1e-9 * scale + 1e-13 * np.sqrt(size * depth) * min(scale, 1) + 1e-300
    assert found == exact or abs(found - exact) <= slack


def in_a_run(case):
    """With the point and every parameter a variable, and rewritten as it would be for a run."""
    m, values = hs.Model(), {"x": case.x, **case.options}
    variables = {
        name: m.latent(name, hs.HalfCauchy(scale=1) if value > 0 else hs.Flat())
        for name, value in values.items()
    }
    x = variables.pop("x")
    nodes = [getattr(case.kind(**variables), method)(x).node for method in METHODS]
    found = values_at(
        simplified(m._graph, *nodes), places_of(m._latents), np.array([[*values.values()]])
    )
    return [value.item() for value in found]


def check_cases(family, seed, count):
    rng = np.random.default_rng(seed)
    for case in (family(rng) for _ in range(count)):
        exact = case.log_density(), case.log_tail(False), case.log_tail(True)
        folded = [getattr(case.kind(**case.options), method)(case.x) for method in METHODS]
        for found in folded, in_a_run(case):
            for k in range(3):
                assert_close(found[k], exact[k], case.size, of_tail=k > 0)


@each_family
def test_densities_and_tails(family):
    check_cases(family, 1, 8)


@pytest.mark.slow
@each_family
def test_densities_and_tails_on_a_wider_grid(family):
    check_cases(family, 2, 60)


def test_the_textbook_formula_would_fail():
    with pytest.raises(AssertionError):
        assert_close(stats.poisson.logpmf(1e14, 1e14), -mp.log(2 * mp.pi * 1e14) / 2, 1e14)


@pytest.mark.parametrize(
    ("dist", "x", "expected"),
    [
        (hs.Gamma([0.5, 1, 2], rate=3), 0, [np.inf, np.log(3), -np.inf]),
        (hs.Weibull([0.5, 1, 2], scale=3), 0, [np.inf, -np.log(3), -np.inf]),
        (hs.Beta([0.5, 1, 2], 3), 0, [np.inf, np.log(3), -np.inf]),
        (hs.Beta(3e9, [0.5, 1, 2]), 1, [np.inf, np.log(3e9), -np.inf]),
        (hs.Dirichlet([[1, 1, 2], [2, 1, 1]]), [0, 0.5, 0.5], [np.log(3), -np.inf]),
        (hs.Poisson(rate=0), [0, 1, 1e9], [0, -np.inf, -np.inf]),
        (
            hs.Binomial(n=1e9, p=[[0], [1]]),
            [0, 5e8, 1e9],
            [[0, -np.inf, -np.inf], [-np.inf, -np.inf, 0]],
        ),
        (hs.InverseGamma(2, scale=1), [0, -1, np.inf], [-np.inf] * 3),
    ],
)
def test_the_ends_of_the_support(dist, x, expected):
    np.testing.assert_allclose(dist.log_density(x), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("dist", "low", "high", "exact"),
    [
        (hs.Normal(0, sd=1e20), 1, 2, lambda: -mp.log(1e20 * mp.sqrt(2 * mp.pi))),
        (
            hs.Normal(0, sd=1),
            0.5,
            0.5 + 2**-40,
            lambda: mp.log(mp.ncdf(0.5 + 2**-40) - mp.ncdf(0.5)),
        ),
        (hs.Normal(0, sd=1), -1e-6, 2e-6, lambda: mp.log(mp.ncdf(2e-6) - mp.ncdf(-1e-6))),
        (hs.Normal(0, sd=1), 60, 60.01, lambda: mp.log(mp.ncdf(-60) - mp.ncdf(-60.01))),
        (hs.Gamma(2, rate=1), 800, 801, lambda: mp.log(mp.gammainc(2, 800) - mp.gammainc(2, 801))),
        (hs.Gamma(1e-12, rate=1), 1e-5, 1, lambda: mp.log(1e-12 * (mp.e1(1e-5) - mp.e1(1)))),
        (
            hs.Poisson(rate=1000),
            1.5,
            3,
            lambda: mp.log(mpf(1000) ** 2 / 2 + mpf(1000) ** 3 / 6) - 1000,
        ),
        (hs.Geometric(p=1e-20), 1e15, 1e15 + 3, lambda: mp.log(4e-20) - 1e-5),
        (hs.Beta(1e-17, 1e-17), 0.1, 0.9, lambda: mp.log(1e-17 * mp.log(9))),
        (hs.Weibull(1e-17, scale=1), 1, 100, lambda: mp.log(1e-17 * mp.log(100)) - 1),
        (hs.DiscreteUniform(low=-2, high=7), 0, np.inf, lambda: mp.log(0.8)),
        (hs.Truncated(hs.Exponential(rate=1), low=900), 0, 901, lambda: mp.log(-mp.expm1(-1))),
        (hs.Poisson(rate=3), 1.2, 1.8, lambda: -mp.inf),
        (hs.Exponential(rate=1), -2, -1, lambda: -mp.inf),
    ],
)
def test_the_mass_of_an_interval(dist, low, high, exact):
    assert_close(dist.log_mass(low, high), exact())


@pytest.mark.parametrize("size", [1e-25, 1e-3, 10, 1e7, 1e14])
def test_vectors_and_matrices(size):
    rng, p = np.random.default_rng(1), np.array([0.25, 0.125, 0.625])
    alpha = size * p * np.exp(rng.normal(size=3) / np.sqrt(max(size, 1)))
    exact = mp.loggamma(mp.fsum(alpha)) + mp.fsum(
        (mpf(a) - 1) * mp.log(x) - mp.loggamma(a) for a, x in zip(alpha, p, strict=True)
    )
    assert_close(hs.Dirichlet(alpha).log_density(p), exact, size)
    counts = np.floor(alpha)
    exact = mp.loggamma(counts.sum() + 1) + mp.fsum(
        k * mp.log(x) - mp.loggamma(k + 1) for k, x in zip(counts, p, strict=True)
    )
    assert_close(hs.Multinomial(n=counts.sum(), p=p).log_density(counts), exact, size)
    df, scale = 1 + max(size, 1e-9), np.array([[2, 0.5], [0.5, 1]])
    x = df * scale + np.sqrt(df) * np.array([[0.3, 0.1], [0.1, -0.2]])
    own, given, half = mp.matrix(x), mp.matrix(scale), mpf(df) / 2
    product = given**-1 * own
    exact = (half - 1.5) * mp.log(mp.det(own)) - (product[0, 0] + product[1, 1]) / 2
    exact -= half * mp.log(4 * mp.det(given)) + mp.log(mp.pi) / 2
    exact -= mp.loggamma(half) + mp.loggamma(half - 0.5)
    assert_close(hs.Wishart(df, scale=scale).log_density(x), exact, size)


def test_a_nearly_singular_precision_is_not_inverted():
    precision = np.array([[1, 1 - 2**-45], [1 - 2**-45, 1]])
    exact = mp.log(mp.det(mp.matrix(precision))) / 2 - mp.log(2 * mp.pi) - (4 - 2**-44) / mpf(2)
    found = hs.MultivariateNormal([0, 0], precision=precision).log_density([1, 1])
    assert_close(found, exact)


def prior_draws(dist, function=lambda x: x, count=4000):
    m = hs.Model()
    m.derive("value", function(m.latent("x", dist)))
    return m.prior_predictive(count, rng=1)["value"]


def assert_from(dist, draws):
    """Each atom is spread over its own share of the uniform."""
    u = np.random.default_rng(2).random(len(draws))
    below, at = (np.exp(dist.log_cdf(x)) for x in (draws - dist._discrete, draws))
    assert stats.kstest(below + u * (at - below), "uniform").pvalue > FALSE_ALARM / 20


@pytest.mark.parametrize(
    "dist",
    [
        hs.Poisson(rate=3e15),
        hs.Binomial(n=4e15, p=0.3),
        hs.Binomial(n=4e15, logit=35),
        hs.Binomial(n=1e15, p=2e-15),
        hs.NegativeBinomial(n=1e30, mean=8),
        hs.NegativeBinomial(n=1e14, p=0.2),
        hs.NegativeBinomial(n=0.01, mean=1e9),
        hs.Geometric(p=1e-14),
        hs.Gamma(1e18, rate=3),
        hs.Beta(1e15, 3e15),
        hs.StudentT(0.05),
        hs.StudentT(1e20),
        hs.Truncated(hs.Normal(1.35, sd=0.01), low=-20, high=-1),
        hs.Truncated(hs.Normal(0, sd=1), low=1e4),
        hs.Truncated(hs.Normal(0, sd=1e20), low=1, high=2),
        hs.Truncated(hs.Gamma(2, rate=1), low=800),
        hs.Truncated(hs.Beta(900, 2), high=0.1),
        hs.Truncated(hs.StudentT(50), high=-1e9),
        hs.Truncated(hs.Poisson(rate=1000), high=20),
        hs.Truncated(hs.Poisson(rate=1000), low=2000),
        hs.Truncated(hs.NegativeBinomial(n=1e-20, p=0.2), low=1),
        hs.Truncated(hs.Poisson(rate=2), low=1, high=3),
    ],
)
def test_draws_at_extremes(dist):
    assert_from(dist, prior_draws(dist))


def test_draws_that_are_a_little_off_are_caught():
    with pytest.raises(AssertionError):
        assert_from(hs.Poisson(rate=3e15), prior_draws(hs.Poisson(rate=3e15 + 1e7)))


@pytest.mark.parametrize(
    ("dist", "function"),
    [
        (hs.Gamma(1e-6, rate=1), lambda x: -np.log(x)),
        (hs.Truncated(hs.Gamma(1e-6, rate=1), high=0.5), lambda x: -np.log(x)),
        (hs.InverseGamma(1e-6, scale=1), np.log),
        (hs.Pareto(1e-6, scale=1), np.log),
        (hs.Beta(1e-6, 2), lambda x: -np.log(x)),
        (hs.Beta(2, 1e-6), lambda x: -np.log(1 - x)),
        (hs.Dirichlet([1, 2, 1e-6]), lambda x: -np.log(x[2])),
    ],
)
def test_the_logarithm_of_a_draw_outlasts_underflow(dist, function):
    """Under so small a shape each is exponential, with a mean of a million."""
    m = hs.Model()
    m.derive("value", function(m.latent("x", dist)))
    assert (
        stats.kstest(prior_draws(dist, function), stats.expon(0, 1e6).cdf).pvalue > FALSE_ALARM / 20
    )
    estimate = hs.sample(m, rng=1).expectation("value")
    assert abs(estimate.value - 1e6) < 5 * estimate.error


def test_multinomial_draws_of_a_huge_total():
    m, p = hs.Model(), np.array([0, 0.3, 1e-15, 0.7 - 1e-15, 0])
    m.observe("y", hs.Multinomial(n=4e15, p=p), [0, 4e15, 0, 0, 0])
    draws = m.prior_predictive(4000, rng=1)["y"]
    assert (draws.sum(axis=1) == 4e15).all()
    for k in range(5):
        assert_from(hs.Binomial(n=4e15, p=p[k]), draws[:, k])


def test_counts_past_the_integers_are_refused():
    with pytest.raises(ValueError, match=r"'x' cannot be drawn.*too large"):
        prior_draws(hs.Geometric(p=1e-30))


@pytest.mark.parametrize(
    "term",
    [
        lambda u: hs.NegativeBinomial(n=np.exp(40 * u), mean=8 * u).log_density(10),
        lambda u: hs.NegativeBinomial(n=np.exp(u), mean=3e8 * u).log_density(2e8),
        lambda u: hs.Gamma(3 * u, rate=u).log_density([0.1, 3, 50]),
        lambda u: hs.Beta(3 * u, u).log_density([0.01, 0.7]),
        lambda u: hs.StudentT(3 * u, u).log_density([-5, 1]),
        lambda u: hs.Poisson(rate=1000 * u).log_cdf([5, 900, 1200]),
        lambda u: hs.Gamma(3, rate=u).log_survival([0.1, 900]),
        lambda u: hs.Binomial(n=20, logit=u).log_mass([0, 3, 15], [4, 9, 20]),
    ],
)
def test_gradients(term):
    m = hs.Model()
    u = m.latent("u", hs.HalfNormal(sd=1))
    g = m._graph
    value = Substitution(g, {u.node: g.input(1)})(*simplified(g, np.sum(term(u)).node))
    program = Program([value, gradient(g, value, g.input(1))], 1)
    below, above = program([[1.1 - 1e-6], [1.1 + 1e-6]])[:, 0]
    assert program([1.1], 1).item() == pytest.approx((above - below) / 2e-6, rel=1e-6)


@pytest.mark.parametrize(
    "law", [stats.gamma(1e16), stats.invgamma(1e16), stats.loggamma(1e16), stats.beta(1e16, 3e16)]
)
def test_builtin_laws_of_huge_shape_are_normal(law):
    centre, sd = law.mean(), {"gamma": 1e8, "invgamma": 1e-24, "loggamma": 1e-8}.get(law.dist.name)
    z = np.array([0, -2, 1, 3])
    heights = hs.targets.Product(law).log_density(
        (centre + z * (sd or np.sqrt(3 / 64e16)))[:, None]
    )
    np.testing.assert_allclose(heights - heights[0], -(z**2) / 2, atol=1e-4)
