"""Every distribution, in every spelling, against SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

import hastings as hs
from invariance import FALSE_ALARM
from scores import independence_p_value, two_sample_p_value

ROOT_2 = np.sqrt(2)
STANDARD = [
    (hs.Normal, {"mean": 1, "sd": 2}, stats.norm(1, 2)),
    (hs.Normal, {"mean": 1, "variance": 2}, stats.norm(1, ROOT_2)),
    (hs.Normal, {"mean": 1, "precision": 2}, stats.norm(1, 1 / ROOT_2)),
    (hs.HalfNormal, {"sd": 2}, stats.halfnorm(0, 2)),
    (hs.HalfNormal, {"variance": 2}, stats.halfnorm(0, ROOT_2)),
    (hs.HalfNormal, {"precision": 2}, stats.halfnorm(0, 1 / ROOT_2)),
    (hs.LogNormal, {"mean": 1, "sd": 0.5}, stats.lognorm(0.5, 0, np.e)),
    (hs.LogNormal, {"mean": 1, "variance": 0.25}, stats.lognorm(0.5, 0, np.e)),
    (hs.LogNormal, {"mean": 1, "precision": 4}, stats.lognorm(0.5, 0, np.e)),
    (hs.HalfCauchy, {"scale": 2}, stats.halfcauchy(0, 2)),
    (hs.Cauchy, {"location": 1, "scale": 2}, stats.cauchy(1, 2)),
    (hs.Laplace, {"location": 1, "scale": 2}, stats.laplace(1, 2)),
    (hs.Logistic, {"location": 1, "scale": 2}, stats.logistic(1, 2)),
    (hs.StudentT, {"df": 3, "location": 1, "scale": 2}, stats.t(3, 1, 2)),
    (hs.Gamma, {"shape": 3, "rate": 2}, stats.gamma(3, 0, 0.5)),
    (hs.Gamma, {"shape": 0.7, "scale": 2}, stats.gamma(0.7, 0, 2)),
    (hs.InverseGamma, {"shape": 3, "scale": 2}, stats.invgamma(3, 0, 2)),
    (hs.Exponential, {"rate": 2}, stats.expon(0, 0.5)),
    (hs.Exponential, {"scale": 2}, stats.expon(0, 2)),
    (hs.Weibull, {"shape": 1.5, "scale": 2}, stats.weibull_min(1.5, 0, 2)),
    (hs.Pareto, {"shape": 3, "scale": 2}, stats.pareto(3, 0, 2)),
    (hs.Beta, {"a": 2, "b": 5}, stats.beta(2, 5)),
    (hs.Uniform, {"low": -1, "high": 3}, stats.uniform(-1, 4)),
    (hs.Bernoulli, {"p": 0.3}, stats.bernoulli(0.3)),
    (hs.Bernoulli, {"logit": 0.3}, stats.bernoulli(expit(0.3))),
    (hs.Binomial, {"n": 9, "p": 0.3}, stats.binom(9, 0.3)),
    (hs.Binomial, {"n": 9, "logit": 0.3}, stats.binom(9, expit(0.3))),
    (hs.Poisson, {"rate": 4}, stats.poisson(4)),
    (hs.Poisson, {"log_rate": 1}, stats.poisson(np.e)),
    (hs.NegativeBinomial, {"n": 2.5, "p": 0.3}, stats.nbinom(2.5, 0.3)),
    (hs.NegativeBinomial, {"n": 2, "mean": 6}, stats.nbinom(2, 0.25)),
    (hs.Geometric, {"p": 0.3}, stats.geom(0.3)),
]
P, COV = np.array([0.2, 0.5, 0.3]), np.array([[2, 0.5], [0.5, 1]])
OTHERS = [
    (hs.DiscreteUniform, {"low": -2, "high": 3}, stats.randint(-2, 4)),
    (hs.Categorical, {"p": P}, stats.rv_discrete(values=(range(3), P))),
    (hs.Categorical, {"logit": P}, stats.rv_discrete(values=(range(3), softmax(P)))),
]
MULTIVARIATE = [
    (hs.Dirichlet, {"alpha": 5 * P}, stats.dirichlet(5 * P)),
    (hs.Multinomial, {"n": 7, "p": P}, stats.multinomial(7, P)),
    (hs.MultivariateNormal, {"mean": [1, 2], "cov": COV}, stats.multivariate_normal([1, 2], COV)),
    (
        hs.MultivariateNormal,
        {"mean": [1, 2], "precision": np.linalg.inv(COV)},
        stats.multivariate_normal([1, 2], COV),
    ),
    (hs.Wishart, {"df": 4, "scale": COV}, stats.wishart(4, COV)),
    (hs.Wishart, {"df": 4, "rate": np.linalg.inv(COV)}, stats.wishart(4, COV)),
]


def each(cases):
    names = [f"{kind.__name__}-{'-'.join(options)}" for kind, options, _ in cases]
    return pytest.mark.parametrize(("kind", "options", "law"), cases, ids=names)


def log_density(law, x):
    return law.logpdf(x) if hasattr(getattr(law, "dist", law), "pdf") else law.logpmf(x)


def in_core(build, options, x):
    """The log density with the point and every parameter variable, so that nothing is folded."""
    m, values = hs.Model(), {"x": x, **options}
    variables = {name: m.latent(name, hs.Flat(), np.shape(v)) for name, v in values.items()}
    point = variables.pop("x")
    m.factor("density", build(**variables).log_density(point))
    return m.log_density(values)


def drawn(dist):
    m = hs.Model()
    m.latent("x", dist)
    return m.prior_predictive(2000, rng=1)["x"]


def p_value(draws, cdf, discrete):
    """Of uniformity, with each atom spread over its own interval."""
    u = np.random.default_rng(2).random(len(draws))
    return independence_p_value(u * cdf(draws) + (1 - u) * cdf(draws - discrete))


@each(STANDARD + OTHERS)
def test_log_density(kind, options, law):
    x = np.concatenate([law.ppf([0.01, 0.3, 0.8, 0.999]), [-7.0, -0.5, 0.25, 11.0]])
    expected = log_density(law, x)
    assert kind(**options).log_density(x) == pytest.approx(expected)
    for point, value in zip(x, expected, strict=True):
        assert in_core(kind, options, point) == pytest.approx(value)
    assert p_value(drawn(kind(**options)), law.cdf, kind._discrete) > FALSE_ALARM / 10


@each(STANDARD)
def test_truncation_and_censoring(kind, options, law):
    x, step = law.ppf(0.7), kind._discrete
    for low, high in [law.ppf([0.2, 0.9]), law.ppf([0.65, 0.999]), (x, np.inf), (-np.inf, x)]:
        mass = law.cdf(high) - law.cdf(low - step)
        expected = log_density(law, x) - np.log(mass)
        dist = hs.Truncated(kind(**options), low=low, high=high)
        assert dist.log_density([x, low - 1e-9 if low > -np.inf else high + 1]) == pytest.approx(
            [expected, -np.inf], abs=1e-12
        )
        found = in_core(
            lambda least=low, most=high, **p: hs.Truncated(kind(**p), low=least, high=most),
            options,
            x,
        )
        assert found == pytest.approx(expected, abs=1e-12)
    assert p_value(drawn(dist), lambda v: law.cdf(v) / mass, step) > FALSE_ALARM / 10
    assert in_core(lambda **p: hs.Censored(kind(**p), low=x), options, x) == pytest.approx(
        law.logcdf(x)
    )
    assert in_core(lambda **p: hs.Censored(kind(**p), high=x), options, x) == pytest.approx(
        law.logsf(x - step)
    )


@each(MULTIVARIATE)
def test_multivariate(kind, options, law):
    reference = law.rvs(2000, random_state=3)
    x = reference[0]
    assert kind(**options).log_density(x) == pytest.approx(log_density(law, x))
    assert in_core(kind, options, x) == pytest.approx(log_density(law, x))
    m = hs.Model()
    m.observe("x", kind(**options), x)
    draws = m.prior_predictive(2000, rng=1)["x"].reshape(2000, -1)
    assert two_sample_p_value(draws, reference.reshape(2000, -1)) > FALSE_ALARM


@each([MULTIVARIATE[0], MULTIVARIATE[4]])
def test_constrained_states_have_the_right_jacobian(kind, options, law):
    m = hs.Model()
    m.latent("x", kind(**options))
    result = hs.sample(m, kernel=hs.Automatic(), ess=4000, rng=1)
    estimate = result.expectation("x")
    assert np.all(abs(estimate.value - law.mean()) < 4.5 * estimate.error)
    assert result.log_density[0, 5] == pytest.approx(law.logpdf(result["x"][0, 5]))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: hs.Normal(0, 1), TypeError, "positional"),
        (lambda: hs.Normal(0), TypeError, "exactly one of sd=, variance=, precision="),
        (lambda: hs.Gamma(1, rate=1, scale=1), TypeError, "exactly one"),
        (lambda: hs.Normal(0, sd=[1, -2]), ValueError, r"sd\[1\] is -2"),
        (lambda: hs.Categorical(p=[0.5, 0.6]), ValueError, "sum of p"),
        (lambda: hs.Uniform(low=1, high=0), ValueError, "above low"),
        (lambda: hs.Wishart(3, scale=[[1, 2], [2, 1]]), ValueError, "positive definite"),
        (lambda: hs.Truncated(hs.Dirichlet([1, 1]), low=0), TypeError, "one number"),
    ],
)
def test_bad_parameters(make, error, message):
    with pytest.raises(error, match=message):
        make()
