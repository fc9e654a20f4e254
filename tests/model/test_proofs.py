"""Rewrites rest on interval arithmetic, and a run is audited against the model as written."""

import numpy as np
import pytest
from scipy import special

import hastings as hs
from hastings.graph.nodes import ancestry
from hastings.graph.operations.intervals import REALS, Interval
from hastings.model.expressions.formula import values_at
from hastings.model.expressions.substitution import Substitution
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.sufficient_statistics import compressed
from hastings.model.run import joint_density
from hastings.model.variables import places_of
from posteriors import assert_mean

SIZE = 4
UNARY = [
    *(np.exp, np.exp, np.log, np.log, np.sqrt, np.abs, np.negative, np.tanh, np.floor, np.sign),
    *(special.expit, special.ndtr, special.gammaln, np.sin, np.square, np.cumsum, np.sum),
    *(lambda x: 1 - x, lambda x: np.log1p(-x), lambda x: 1 / (1 + x), lambda x: x**1.5),
    *(lambda x: x[::-1], lambda x: x[[0, 0, 2, 1]], lambda x: x * [0, 1, 2, 0.5]),
    *(lambda x: 1.0 * (x > 0), lambda x: 1.0 * (x <= 1), lambda x: 1.0 * (x == 0)),
]
BINARY = [
    *(np.add, np.subtract, np.multiply, np.multiply, np.divide, np.power, np.maximum, np.minimum),
    *(np.logaddexp, special.xlogy, lambda a, b: np.where(a < b, a, 2 * b), np.dot),
]


def random_expressions(seed):
    """Of variables that are real, positive, fractions and whole numbers that may be 0."""
    rng, m = np.random.default_rng(seed), hs.Model()
    laws = hs.Normal(0, sd=1), hs.Gamma(2, rate=2), hs.Beta(2, 2), hs.DiscreteUniform(low=0, high=2)
    pool = [1.0 * m.latent(f"v{k}", dist, SIZE) for k, dist in enumerate(laws)]
    states = np.hstack(list(m.prior_predictive(200, rng).values()))
    with np.errstate(all="ignore"):
        for _ in range(14):
            first, second = (pool[-1 - min(rng.geometric(0.25) - 1, len(pool) - 1)] for _ in "ab")
            if rng.random() < 0.6:
                value = UNARY[rng.integers(len(UNARY))](first)
            else:
                value = BINARY[rng.integers(len(BINARY))](first, second)
            if hasattr(value, "node") and not value.node.constant:
                pool.append(value + np.zeros(SIZE))
    return m, [value.node for value in pool[len(laws) :]], states


def free_of_rounding(m, node, states):
    """The states at which nothing on the way is so large, or so near 0, 1 or 2, that a double
    parts from the real number."""
    nodes = [part for part in ancestry([node]) if not part.constant]
    fine = np.ones(len(states), bool)
    for part, values in zip(nodes, values_at(nodes, places_of(m._latents), states), strict=True):
        sizes = abs(values)
        gaps = np.minimum(sizes, np.minimum(abs(sizes - 1), abs(sizes - 2)))
        fine &= ~((np.isfinite(values) & (sizes > 15)) | ((gaps > 0) & (gaps < 1e-5))).any(axis=1)
        if part.op in ("erfc", "tanh"):
            fine &= ~np.isin(sizes, [2.0] if part.op == "erfc" else [1.0]).any(axis=1)
    return states[fine]


@pytest.mark.parametrize("seed", range(150))
def test_intervals_hold_the_values_and_simplifying_keeps_them(seed):
    m, nodes, states = random_expressions(seed)
    for node in nodes:
        with np.errstate(all="ignore"):
            (short,) = simplified(m._graph, node)
        own = free_of_rounding(m, node, states)
        values, rewritten = values_at([node, short], places_of(m._latents), own)
        interval, numbers = m._graph.interval(node), values[~np.isnan(values)]
        assert interval.nan or numbers.size == values.size
        for end in (numbers.min(), numbers.max()) if numbers.size else ():
            assert interval.holds(end) or min(abs(end - np.array(interval[:2]))) < 1e-12 * abs(end)
        rewritten = np.broadcast_to(rewritten, values.shape)
        np.testing.assert_allclose(rewritten, values, rtol=1e-8, atol=1e-9)


def test_what_intervals_prove():
    m = hs.Model()
    x, p, z = (
        m.latent("x", hs.Flat()),
        m.latent("p", hs.Beta(1, 1)),
        m.latent("z", hs.Bernoulli(p=0.5)),
    )
    interval = lambda value: m._graph.interval(value.node)  # noqa: E731
    assert interval(np.log(np.exp(x) * (1 - p))) == REALS
    assert interval(z * p) == Interval(0, 1, False, True)
    assert interval(np.exp(np.log(z) + x)).holds(0)
    assert interval(np.log(x)).nan
    assert interval(z / z).nan
    assert interval(1 + 1e-20 * p).holds(1)


def test_a_zero_does_not_hide_what_is_not_a_number():
    m = hs.Model()
    x, z = m.latent("x", hs.Normal(0, sd=1)), m.latent("z", hs.Bernoulli(p=0.5), 2)
    m.observe("y", hs.Normal(z * np.log(x), sd=1), [0, 0])
    g = m._graph
    off = Substitution(g, {z.node: g.constant([0, 0])})
    assert off((z * x).node).constant
    assert not off((z * np.log(x)).node).constant
    assert (hs.sample(m, rng=1)["x"] > 0).all()


def test_an_exponential_can_be_zero():
    m = hs.Model()
    z, b = m.latent("z", hs.Bernoulli(p=0.3)), m.latent("b", hs.Normal(0, sd=1))
    m.derive("active", (np.exp(np.log(z) + b * np.linspace(-1, 1, 40)) > 0).mean())
    result = hs.sample(m, rng=1)
    assert np.array_equal(result["active"], result["z"])


@pytest.mark.parametrize("slope", [-3.0, 0.4, 90.0])
def test_totals_of_exponentials_do_not_overflow(slope):
    m, rng = hs.Model(), np.random.default_rng(1)
    groups, year = np.arange(60) % 3, rng.uniform(2000, 2010, 60) + 500 * (np.arange(60) % 3)
    u, b = m.latent("u", hs.Flat(), 3), m.latent("b", hs.Flat())
    total = np.exp(u[groups] + b * year) @ rng.uniform(size=60)
    g = m._graph
    short = compressed(g, total.node, lambda node: u.node in ancestry([node]))
    assert short is not total.node
    effects = [-np.max(slope * year[groups == k]) for k in range(3)]
    found, exact = values_at(
        [short, total.node], places_of(m._latents), np.array([[*effects, slope]])
    )
    assert found == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize(
    ("chance", "log_of_complement"),
    [
        (special.ndtr, lambda t: special.log_ndtr(-t)),
        (special.expit, lambda t: special.log_expit(-t)),
        (lambda t: 1 / (1 + np.exp(-t)), lambda t: special.log_expit(-t)),
        (lambda t: np.exp(t) / (1 + np.exp(t)), lambda t: special.log_expit(-t)),
        (lambda t: 1 - np.exp(-np.exp(t / 10)), lambda t: -np.exp(t / 10)),
    ],
)
def test_a_chance_that_rounds_to_one_keeps_its_complement(chance, log_of_complement):
    m = hs.Model()
    m.observe("y", hs.Bernoulli(p=chance(m.latent("t", hs.Normal(60, sd=0.01)))), 0)
    result = hs.sample(m, rng=1)
    prior = hs.Normal(60, sd=0.01).log_density(result["t"])
    assert result.log_density == pytest.approx(prior + log_of_complement(result["t"]))
    assert result["t"].min() > 59


def test_a_missing_count_keeps_its_rate_from_going_negative():
    """Only a narrow range of the centre makes it so, which probing would miss."""
    m, y = hs.Model(), [0, np.nan, 0]
    z, depth = m.latent("z", hs.Bernoulli(p=0.5)), m.latent("depth", hs.Uniform(low=0, high=10))
    profile = np.exp(-50 * ([6562, 6563, 6564] - m.latent("centre", hs.Normal(6563, sd=1e-4))) ** 2)
    m.observe("y", hs.Poisson(rate=5 - z * depth * profile), y)
    result = hs.sample(m, rng=1)
    assert (result["z"] * result["depth"]).max() < 5.001
    assert_mean(result["z"], 1 / 3)


def test_a_conjugate_draw_heeds_a_constraint_that_cannot_be_proved():
    """p is beta(3, 1), given that 2 p is a probability."""
    m = hs.Model()
    p, z = m.latent("p", hs.Beta(1, 1)), m.latent("z", hs.DiscreteUniform(low=1, high=1), 101)
    m.observe("seen", hs.Binomial(n=2, p=p), 2)
    m.observe("y", hs.Bernoulli(p=np.append(2 * p * z[0], 0.5)), [np.nan, 1])
    m.factor("tied", -1.0 * z * m.latent("other", hs.DiscreteUniform(low=0, high=0)))
    result = hs.sample(m, keep=["p"], rng=1)
    assert_mean(result["p"], 0.375)


def test_missing_categories_leave_their_table_conjugate():
    rng, m = np.random.default_rng(1), hs.Model()
    table = m.latent("table", hs.Dirichlet(np.ones((40, 3))))
    z = m.latent("z", hs.DiscreteUniform(low=0, high=39), 20)
    m.observe("y", hs.Categorical(p=table[z]), np.append(np.nan, rng.integers(3, size=19)))
    assert "Conjugate Dirichlet" in repr(hs.sample(m, rng=1).plan)


@pytest.mark.parametrize("keep", [None, ["sd"]])
def test_the_audit_catches_a_wrong_rewrite(monkeypatch, keep):
    def halved(g, total):
        return g("multiply", 0.5, total)

    monkeypatch.setattr(joint_density, "without_repeats", halved)
    m = hs.Model()
    effects = m.latent("effects", hs.Normal(0, sd=m.latent("sd", hs.HalfNormal(sd=1))), 8)
    m.observe("y", hs.Normal(effects, sd=1), np.linspace(-3, 3, 8))
    with pytest.warns(hs.ConvergenceWarning, match="the model as written gives"):
        assert not hs.sample(m, keep=keep, rng=1).converged


MEANS = np.array([10.0, 20, 30])


@pytest.mark.parametrize(
    ("prior", "index"),
    [
        (hs.DiscreteUniform(low=1, high=3), lambda k: k),
        (hs.Categorical(p=np.full((500, 4), 0.25)), lambda k: k),
        (hs.Categorical(p=[0.5, 0.25, 0.25]), lambda k: k + 1),
        (hs.Poisson(rate=1), lambda k: k),
        (hs.Poisson(rate=1), lambda k: -k),
        (hs.Normal(1, sd=1), lambda x: np.floor(x).astype(int)),
    ],
)
def test_an_index_that_can_pass_the_end_is_refused(prior, index):
    m = hs.Model()
    mean = hs.constant(MEANS)[index(m.latent("k", prior))]
    m.observe("y", hs.Normal(mean, sd=1), np.full(np.shape(mean), 30))
    with pytest.raises(ValueError, match=r"depends on 'k' can be .* has 3 elements"):
        hs.sample(m, rng=1)


def test_an_index_that_something_keeps_in_range_is_not():
    m = hs.Model()
    k, far = m.latent("k", hs.Poisson(rate=2)), m.latent("far", hs.Poisson(rate=2))
    m.factor("bound", np.where(k < 3, 0, -np.inf))
    m.observe("y", hs.Normal(hs.constant(MEANS)[k] + hs.constant(np.zeros(99))[far], sd=1), 25)
    assert_mean(hs.sample(m, rng=1)["k"], 1.5)


def test_data_that_draw_an_index_to_the_end_are_reported():
    m = hs.Model()
    k = m.latent("k", hs.Poisson(rate=2))
    m.observe("y", hs.Normal(hs.constant(np.arange(40.0))[k], sd=1), 60)
    with pytest.warns(hs.ConvergenceWarning, match="can be 40"):
        hs.sample(m, rng=1)


def test_an_index_is_not_refused_for_what_has_no_probability():
    m = hs.Model()
    x, k = m.latent("x", hs.Uniform(low=0, high=3)), m.latent("k", hs.Poisson(rate=2))
    m.observe("y", hs.Normal(hs.constant(MEANS)[np.floor(x).astype(int)], sd=1), 20)
    m.factor("guarded", np.where(k < 3, -hs.constant(MEANS)[k], -np.inf))
    assert_mean(hs.sample(m, rng=1)["x"], 1.5)


def with_an_outlier(state):
    """The prior holds t near 60, far beyond where each spelling's plain arithmetic fails."""
    m = hs.Model()
    state(m, m.latent("t", hs.Normal(60, sd=0.01)))
    return m


def fails(chance):
    return lambda m, t: m.observe("y", hs.Bernoulli(p=chance(t)), 0)


def middle_category(m, t):
    low, high = special.ndtr(t / 4), special.ndtr(t / 4 + 1)
    m.observe("y", hs.Categorical(p=np.stack([low, high - low, 1 - high])), 1)


def softmax(m, t):
    weights = np.exp(np.stack([0 * t, 20 * t]))
    m.observe("y", hs.Categorical(p=weights / weights.sum()), 0)


def mixture(m, t):
    densities = np.exp(hs.Normal([0, 0], sd=1).log_density(t * np.ones((3, 1))))
    m.factor("y", np.log(([0.3, 0.7] * densities).sum(axis=1)) / 3)


@pytest.mark.parametrize(
    ("state", "exact"),
    [
        (fails(lambda t: 0.5 * (1 + special.erf(t / 2**0.5))), lambda t: special.log_ndtr(-t)),
        (fails(lambda t: special.erfc(-t / 2**0.5) / 2), lambda t: special.log_ndtr(-t)),
        (fails(lambda t: 0.5 + 0.5 * np.tanh(t)), lambda t: -2 * t),
        (fails(lambda t: np.exp(hs.Logistic(scale=1).log_cdf(t))), lambda t: -t),
        (middle_category, lambda t: np.log(special.ndtr(-t / 4) - special.ndtr(-t / 4 - 1))),
        (softmax, lambda t: -20 * t),
        (mixture, lambda t: hs.Normal(0, sd=1).log_density(t)),
        (lambda m, t: m.factor("y", -np.log(1 + np.exp(20 * t))), lambda t: -20 * t),
    ],
)
def test_other_spellings_keep_their_digits_in_a_run_and_after_it(state, exact):
    m = with_an_outlier(state)
    result = hs.sample(m, rng=1)
    t = result["t"]
    assert t.min() > 59
    assert result.log_density == pytest.approx(hs.Normal(60, sd=0.01).log_density(t) + exact(t))
    assert m.log_density(result) == pytest.approx(result.log_density)
    for found in m.log_likelihood(result).values():
        assert found == pytest.approx(exact(t))
    m.posterior_predictive(result, rng=1)


def test_a_wall_that_rounding_builds_is_reported():
    m = with_an_outlier(fails(lambda t: (1 + np.exp(-t)) ** -2.0))
    with pytest.warns(hs.ConvergenceWarning, match="'y' takes the logarithm of a number"):
        hs.sample(m, {"t": 0}, draws=200, rng=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_audit_allows_for_the_rounding_of_the_model_as_written(seed):
    m, n = hs.Model(), np.arange(300.0)
    times = 1.7e9 + 60 * n + 1e-3 * np.random.default_rng(1).normal(size=300)
    m.observe("y", hs.Normal(np.c_[n**0, n] @ m.latent("b", hs.Flat(), 2), sd=1e-3), times)
    assert hs.sample(m, rng=seed).converged


@pytest.mark.parametrize(
    "mean",
    [
        lambda b, x: np.where(b > x, 1, 2),
        lambda b, x: np.where(b > 0, b * x, 0),
        lambda b, x: abs(x) ** b,
        lambda b, x: special.ndtr(b * x),
    ],
)
def test_a_missing_covariate_is_refused_wherever_it_decides(mean):
    m, x = hs.Model(), np.array([1, np.nan, 2])
    b = m.latent("b", hs.Normal(0, sd=1))
    with pytest.raises(ValueError, match=r"NaN at \[1\]"):
        m.observe("y", hs.Normal(mean(b, x), sd=1), [0, 0, 0])
    m.observe("y", hs.Normal(np.where(np.isnan(x), 0, mean(b, x)), sd=1), [0, 0, 0])
    m.factor(
        "f", np.nan_to_num(b * x) + hs.Normal(b, sd=1).log_mass([-np.inf, 0, 0], [np.inf, 1, 2])
    )
