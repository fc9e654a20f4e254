"""Each rewriting of a model's log density keeps its value, and makes it shorter."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.graph.nodes import ancestry
from hastings.model.expressions.formula import values_at
from hastings.model.planning import roll_loops
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.repeated_rows import without_repeats
from hastings.model.rewrites.simplify import simplified
from hastings.model.rewrites.surrogate import interpolated
from hastings.model.variables import places_of
from invariance import unchecked
from plans import planned

ROWS = 400


def total_of(m):
    return m._graph.total(m._graph.sum(term.node) for term in m._terms)


def before_and_after(m, *nodes):
    states = np.random.default_rng(0).uniform(0.5, 2, (5, sum(v.size for v in m._latents)))
    return values_at(nodes, places_of(m._latents), states)


def longest(node):
    return max(part.size for part in ancestry([node]) if not part.constant)


def predictor(seed):
    """With a constant column, a group of one row and an unused group, among other traps."""
    rng, m = np.random.default_rng(seed), hs.Model()
    a, b, u, v, sd = (
        m.latent(name, hs.HalfNormal(sd=1) if name == "s" else hs.Flat(), shape)
        for name, shape in zip("abuvs", [None, 3, 7, 7, None], strict=True)
    )
    x, groups = rng.normal(size=(ROWS, 3)), np.append(6, rng.integers(5, size=ROWS - 1))
    x[:, 0], z = 1, rng.choice([0, 1, -2.5], ROWS)
    parts = [a, x @ b, u[groups], z * v[groups], -a * x[:, 1], sd * (x @ b), x[:, 2] * u[groups]]
    mean = sum(parts[k] for k in rng.choice(len(parts), rng.integers(1, 6), replace=False))
    residual = (rng.normal(10.0 ** rng.integers(7), size=ROWS) - mean) / sd
    return m, residual / rng.uniform(1, 2, ROWS) if seed % 2 else residual, groups, z


@pytest.mark.parametrize("seed", range(20))
def test_sums_of_linear_predictors(seed):
    m, residual, groups, z = predictor(seed)
    for value in (
        residual @ residual,
        residual.sum(),
        z @ residual,
        np.bincount(groups, z * residual),
    ):
        (short,) = projected(m._graph, [value.node])
        assert longest(short) < 30
        np.testing.assert_allclose(*before_and_after(m, short, value.node), rtol=1e-10, atol=1e-9)


def test_a_close_fit_far_from_zero_loses_no_digits():
    rng, m = np.random.default_rng(1), hs.Model()
    x = np.column_stack([np.ones(ROWS), rng.normal(1e4, 1, ROWS)])
    y = x @ [1e7, 1e3] + (noise := rng.normal(size=ROWS))
    residual = y - x @ m.latent("b", hs.Flat(), 2)
    short = projected(m._graph, [(residual @ residual).node])
    (found,) = values_at(short, places_of(m._latents), np.array([[1e7, 1e3]]))
    assert found.item() == pytest.approx(noise @ noise, abs=1e-5)


def test_an_unused_effect_that_is_not_a_number_stays_hidden():
    m = hs.Model()
    effects = np.sqrt(m.latent("u", hs.Flat(), 3) - [0, 0, 9])[np.arange(ROWS) % 2]
    assert np.isfinite(before_and_after(m, *projected(m._graph, [(effects @ effects).node]))).all()


def test_rows_that_repeat_are_counted_once():
    rng, m = np.random.default_rng(1), hs.Model()
    b, u = m.latent("b", hs.Flat(), 2), m.latent("u", hs.Flat(), 3)
    logit = rng.integers(2, size=(ROWS, 2)) @ b + u[rng.integers(3, size=ROWS)]
    m.observe("y", hs.Bernoulli(logit=logit), rng.integers(2, size=ROWS))
    short = without_repeats(m._graph, total_of(m))
    assert longest(short) == 24
    np.testing.assert_allclose(*before_and_after(m, short, total_of(m)), rtol=1e-12)


def test_a_surrogate_is_close_and_only_of_one_number():
    rng, m = np.random.default_rng(1), hs.Model()
    place, scale = m.latent("place", hs.Flat()), m.latent("scale", hs.Flat())
    m.observe("y", hs.StudentT(4, place, scale=scale), rng.normal(1, 2, 5000))
    rough = interpolated(m._graph, total_of(m))
    assert longest(rough) < 100
    np.testing.assert_allclose(*before_and_after(m, rough, total_of(m)), atol=0.5)
    m.observe("w", hs.Cauchy(place, scale=1), rng.normal(size=5000))
    assert interpolated(m._graph, total_of(m)) is total_of(m)


@pytest.mark.parametrize(
    "law",
    [
        lambda k, mean: hs.Censored(hs.Weibull(k, scale=mean), high=3),
        lambda k, mean: hs.NegativeBinomial(n=k, mean=2 * mean),
        lambda k, mean: hs.Poisson(rate=mean * np.arange(1, 7)),
        lambda k, mean: hs.Gamma(k, rate=1 / mean),
        lambda k, mean: hs.Normal(k, variance=mean),
    ],
)
def test_logarithms_cancel_against_a_log_link(law):
    m = hs.Model()
    mean = np.exp(np.linspace(-1, 1, 6) * m.latent("b", hs.Flat()))
    m.observe("y", law(m.latent("k", hs.Flat()), mean), [1, 2, 3, 3, 1, 2])
    (short,) = simplified(m._graph, total_of(m))
    assert short is not total_of(m)
    np.testing.assert_allclose(*before_and_after(m, short, total_of(m)), rtol=1e-12)


def test_a_dear_function_of_repeated_data():
    m, counts = hs.Model(), np.random.default_rng(1).poisson(3, ROWS)
    m.observe("y", hs.NegativeBinomial(n=m.latent("n", hs.Flat()), mean=3), counts)
    assert m.log_density({"n": 2.0}) == pytest.approx(stats.nbinom(2, 0.4).logpmf(counts).sum())


def chain_in_a_loop(y, stacked):
    m = hs.Model()
    drift, states = m.latent("drift", hs.Normal(0, sd=1)), [m.latent("x0", hs.Normal(0, sd=1))]
    for t in range(1, len(y)):
        states.append(m.latent(f"x{t}", hs.Normal(drift + 0.8 * states[-1], sd=0.5)))
        if not stacked:
            m.observe(f"y{t}", hs.Normal(states[-1], sd=1 + t % 3), y[t])
    if stacked:
        m.observe("y", hs.Normal(np.stack(states[1:]), sd=1 + np.arange(1, len(y)) % 3), y[1:])
    m.derive("change", states[-1] - states[0])
    return m


@pytest.mark.parametrize("stacked", [False, True])
def test_a_chain_made_in_a_loop_is_an_array_with_the_right_posterior(stacked):
    y = np.random.default_rng(1).normal(size=200)
    m = chain_in_a_loop(y, stacked)
    assert len(planned(m, roll_loops.into_arrays).model.terms) == 4
    result = hs.sample(m, rng=1)
    assert result.log_density == pytest.approx(m.log_density(result))
    assert np.array_equal(result["change"], result["x199"] - result["x0"])
    steps = 2 * np.c_[-np.ones(199), np.eye(200)[1:] - 0.8 * np.eye(200)[:-1]]
    scales = 1 + np.arange(1, 200) % 3
    design = np.vstack([np.eye(201)[2:] / scales[:, None], np.eye(201)[:2], steps])
    exact = np.linalg.lstsq(design, np.r_[y[1:] / scales, np.zeros(201)])[0]
    for name, expected in ("drift", exact[0]), ("x0", exact[1]), ("x77", exact[78]):
        estimate = result.expectation(name)
        assert abs(estimate.value - expected) < 4.5 * estimate.error  # Fails once in 150,000.


@pytest.mark.parametrize("keep", [None, ["b3", "k5", "total"]])
def test_loops_of_other_kinds_keep_their_names_and_their_density(keep):
    rng, m, total = np.random.default_rng(1), hs.Model(), 0
    sd, w = m.latent("sd", hs.HalfNormal(sd=1)), m.latent("w", hs.Dirichlet([1, 1]))
    for j in range(20):
        b = m.latent(f"b{j}", hs.Truncated(hs.Normal(0, sd=sd), low=-1 - j))
        k = m.latent(f"k{j}", hs.Bernoulli(p=w[0]))
        m.observe(f"y{j}", hs.Poisson(log_rate=b + j % 2 * k), np.nan if j == 4 else rng.poisson(2))
        m.factor(f"f{j}", hs.Normal(b, sd=3).log_density(k))
        total = total + b
    m.derive("total", total)
    result = unchecked(m, {"b2": 0.5}, keep=keep, draws=20, rng=1)
    if keep is None:
        assert result.log_density == pytest.approx(m.log_density(result))
    assert result.keys() == (keep or [*(latent.name for latent in m._latents), "total"])
    assert result["k5"].dtype.kind == "i"
