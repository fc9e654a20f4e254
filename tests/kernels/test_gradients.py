"""Gradient proposals, and the gradients that they follow."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import FALSE_ALARM, LAW, invariance_p_value, unchecked
from posteriors import assert_marginals, assert_mean, standard_normal
from runs import black_box

KINDS = [hs.Langevin, hs.BarkerProposal, hs.Hamiltonian]
COV = 0.9 ** np.abs(np.subtract.outer(range(5), range(5))) * np.outer(*2 * [np.arange(1, 6)])


def tuned(result, kernel="Hamiltonian"):
    values = next(entry for entry in result.plan.entries if entry.kernel == kernel).values
    return {name: value.item() if value.size == 1 else value for name, value in values.items()}


def builtins():
    rng = np.random.default_rng(0)
    laws = [stats.norm(1, 2), stats.t(3), stats.logistic(), stats.laplace(), stats.gumbel_r(1, 2)]
    laws += [LAW, stats.gamma(3, scale=2), stats.invgamma(3), stats.lognorm(0.5), stats.beta(2, 3)]
    return [
        hs.targets.Gaussian(np.arange(5), COV),
        hs.targets.Gaussian(np.arange(5), np.diag(COV)),
        hs.targets.TruncatedGaussian(np.arange(5), COV, low=0),
        hs.targets.StudentT(np.arange(5), COV, df=4),
        hs.targets.GaussianMixture([[0, 0], [1, 1]], weights=[1, 3]),
        hs.targets.Banana(3),
        hs.targets.Funnel(4),
        hs.targets.LogisticRegression(rng.normal(size=(700, 11)), rng.random(700) < 0.3),
        hs.targets.Product(laws),
        hs.targets.HierarchicalNormal([1.0, 2.0, 4.0], variance=2, a=2, b=3),
    ]


@pytest.mark.parametrize("target", builtins(), ids=repr)
def test_builtin_gradient_matches_differences(target):
    x = np.random.default_rng(1).uniform(0.1, 0.9, (11, target.dim))
    values, gradients = target._native().differentiate(target._own_layout.native(), x.T)
    steps = 1e-6 * np.eye(target.dim)
    rises = target.log_density(x[:, None] + steps) - target.log_density(x[:, None] - steps)
    np.testing.assert_allclose(values, target.log_density(x), rtol=1e-12)
    np.testing.assert_allclose(gradients.T, rises / 2e-6, rtol=1e-5, atol=1e-6)


def exact_kernels(dim):
    dense = 0.5 * (np.eye(dim) + 0.4)
    return {
        "langevin": hs.Langevin(0.8),
        "langevin, dense": hs.Langevin(0.8, metric=dense),
        "barker": hs.BarkerProposal(0.8),
        "barker, dense": hs.BarkerProposal(1.0, metric=dense),
        "hamiltonian": hs.Hamiltonian(0.5, 4),
        "hamiltonian, dense": hs.Hamiltonian(0.7, 3, metric=dense),
        "hamiltonian, untuned": hs.Hamiltonian(),
        "barker's acceptance": hs.Hastings(hs.Hamiltonian(0.5, 4), "barker"),
        "in a scan": hs.RandomScan(
            [hs.Hastings(hs.Hamiltonian(0.6, 2), on=range(dim)[::-2]), hs.RandomWalk(0.7)]
        ),
        "after gibbs": hs.FixedScan([hs.Gibbs(on=0), hs.Langevin(0.8)]),
    }


@pytest.mark.parametrize("dim", [1, 5])
@pytest.mark.parametrize("name", exact_kernels(1))
def test_kernel_preserves_its_target(name, dim):
    law, target = LAW, None
    if name == "after gibbs":
        law, target = stats.norm(), hs.targets.Gaussian(np.zeros(dim))
    assert invariance_p_value(exact_kernels(dim)[name], dim, law=law, target=target) > FALSE_ALARM


@pytest.mark.parametrize("law", [stats.gamma(1.5), stats.beta(0.8, 2)], ids=["one", "two"])
@pytest.mark.parametrize("kind", KINDS)
def test_bounds_are_respected_with_and_without_a_warp(kind, law):
    steps = [2] if kind is hs.Hamiltonian else []
    for kernel in kind(), kind(0.4 * law.std(), *steps):
        assert invariance_p_value(kernel, 2, law=law, chains=10_000) > FALSE_ALARM


def test_a_trajectory_without_its_acceptance_step_is_caught():
    always = hs.Hastings(hs.Hamiltonian(0.5, 4), lambda x, y: 1.0)
    assert invariance_p_value(always, 1, steps=3) < FALSE_ALARM


def test_langevin_accepts_as_theory_says():
    """On a standard normal the rate is 2 Phi(-h^3 sqrt(dim) / 8) in the limit."""
    start = np.random.default_rng(0).normal(size=(16, 1000))
    kernel = hs.Langevin(1.6503 * 1000 ** (-1 / 6))
    result = unchecked(
        hs.targets.Gaussian(np.zeros(1000)),
        start,
        kernel=kernel,
        draws=4,
        thin=100,
        warmup=0,
        rng=1,
    )
    assert tuned(result, "Langevin")["acceptance"] == pytest.approx(0.574, abs=0.025)


@pytest.mark.parametrize("kind", KINDS)
def test_learned_kernel_finds_scales_and_its_rate(kind):
    laws = [stats.loggamma(3, scale=1e-4), stats.gamma(2, scale=1e4), stats.beta(2, 5)] * 3
    result = hs.sample(hs.targets.Product(laws), kernel=kind(), rng=1)
    assert_marginals(result, enumerate(laws))
    assert tuned(result, kind.__name__)["transformed"] == 6
    assert 0.4 < tuned(result, kind.__name__)["acceptance"] < 0.97


def test_each_metric_is_what_it_says_and_the_richer_ones_pay():
    loadings = np.random.default_rng(0).normal(size=(60, 2))
    cov = np.eye(60) + 2 * loadings @ loadings.T
    results = {
        metric: hs.sample(
            hs.targets.Gaussian(np.zeros(60), cov), kernel=hs.Hamiltonian(metric=metric), rng=1
        )
        for metric in ("diagonal", "low_rank", "dense", "auto")
    }
    for result in results.values():
        assert_marginals(result, {i: stats.norm(0, cov[i, i] ** 0.5) for i in (0, 30, 59)})
    ranks = {metric: tuned(result)["rank"] for metric, result in results.items()}
    assert ranks["diagonal"] == 0
    assert 2 <= ranks["low_rank"] <= 32
    assert ranks["dense"] == ranks["auto"] == 60
    assert results["dense"].evaluations < results["low_rank"].evaluations
    assert results["low_rank"].evaluations < results["diagonal"].evaluations / 2


def test_given_settings_stay_fixed():
    target = hs.targets.Gaussian(np.zeros(5), COV)
    found = tuned(hs.sample(target, kernel=hs.Hamiltonian(0.2, metric=COV), rng=1))
    assert found["step_size"] == 0.2
    assert 5 <= found["steps"] <= 14  # Between a sixth and half of an orbit.
    np.testing.assert_allclose(found["scale"], np.arange(1, 6))
    assert tuned(hs.sample(target, kernel=hs.Hamiltonian(steps=7), rng=1))["steps"] == 7


def test_blocks_are_tuned_inside_a_scan():
    scan = hs.FixedScan(
        [hs.Hastings(hs.Hamiltonian(), on=[4, 0, 2]), hs.Hastings(hs.BarkerProposal(), on=[1, 3])]
    )
    result = hs.sample(hs.targets.Gaussian(np.zeros(5), COV), kernel=scan, rng=1)
    assert_marginals(result, {i: stats.norm(0, i + 1) for i in range(5)})


@pytest.mark.parametrize("kernel", [None, hs.Hamiltonian(), hs.BarkerProposal()])
def test_draws_do_not_depend_on_threads(kernel):
    target = hs.targets.Product(LAW, 70)
    one, three = (
        unchecked(target, kernel=kernel, draws=100, warmup=100, rng=1, threads=n) for n in (1, 3)
    )
    np.testing.assert_array_equal(one["x"], three["x"])


def test_divergences_of_a_fixed_step_are_a_problem():
    with pytest.warns(hs.ConvergenceWarning, match="trajectories diverged"):
        result = hs.sample(hs.targets.Funnel(4), kernel=hs.Hamiltonian(0.3, 10), draws=2000, rng=1)
    assert tuned(result)["divergences"] > 10


def test_trajectories_shorten_their_step_in_a_neck():
    target = hs.targets.Funnel(4, scale=1.5)
    result = hs.sample(target, kernel=hs.Hamiltonian(), ess=5000, rng=1)
    levels = np.array([0.05, 0.5, 0.95])
    assert_mean(result["x"][..., :1] < stats.norm(0, 1.5).ppf(levels), levels)
    assert_mean(result["x"][..., 0] ** 2, 1.5**2)
    assert tuned(result)["divergences"] == 0


@pytest.mark.parametrize("outside", [-np.inf, -1e30])
def test_an_edge_is_no_divergence(outside):
    target = black_box(
        lambda x: np.where(x[:, 0] > 0, -0.5 * x[:, 0] ** 2, outside),
        gradient=lambda x: -x,
        vectorized=True,
    )
    result = hs.sample(target, [1], kernel=hs.Hamiltonian(0.3, 3), rng=1)
    assert_marginals(result, {0: stats.halfnorm()})
    assert tuned(result)["divergences"] == 0


@pytest.mark.parametrize("vectorized", [False, True])
def test_users_gradient_gets_arguments_and_stays_in_the_support(vectorized):
    calls = []

    def log_density(x, shape, *, rate):
        inside = np.all(x > 0, axis=-1)
        return np.where(inside, np.sum((shape - 1) * np.log(abs(x)) - rate * x, axis=-1), -np.inf)

    def gradient(x, shape, *, rate):
        assert np.all(x > 0)
        calls.append(x.ndim)
        x[...] = (shape - 1) / x - rate  # It has a copy of its own.
        return x

    target = black_box(
        log_density, gradient=gradient, args=(4,), kwargs={"rate": 2}, vectorized=vectorized
    )
    result = hs.sample(target, [1, 1], kernel=hs.Hamiltonian(), rng=1)
    assert_marginals(result, dict.fromkeys([0, 1], stats.gamma(4, scale=0.5)))
    assert set(calls) == {1 + vectorized}


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("dim", [2, 500])
def test_a_wrong_gradient_is_refused_even_from_the_mode(dim, trace):
    wrong = np.r_[np.ones(dim - 1), 2]
    target = hs.Target(standard_normal, gradient=lambda x: -wrong * x, trace=trace)
    with pytest.raises(ValueError, match=rf"gradient does not match.* for x\[{dim - 1}\]"):
        hs.sample(target, np.zeros(dim))


@pytest.mark.parametrize(
    ("log_density", "gradient", "start", "bounds"),
    [
        (lambda x: -abs(x).sum(), lambda x: np.where(x > 0, -1.0, 1.0), [0, 0], None),
        (lambda x: -x.sum(), lambda x: -np.ones(2), [0, 0], [(0, None)] * 2),
        (lambda x: 1e9 - np.sum(np.cosh(x)), lambda x: -np.sinh(x), [1e-9, 1], None),
        (lambda x: -np.sum(np.cosh(x - 1e6)), lambda x: -np.sinh(x - 1e6), [1e6, 1e6], None),
        (lambda x: np.float32(-x @ x), lambda x: -2 * x, [1, 2], None),
    ],
    ids=["kink", "bound", "offset", "far", "single precision"],
)
def test_a_right_gradient_passes_in_awkward_places(log_density, gradient, start, bounds):
    target = black_box(log_density, gradient=gradient, bounds=bounds)
    with np.errstate(over="ignore"):
        result = unchecked(target, start, kernel=hs.Langevin(0.5), draws=20, warmup=0, rng=1)
    assert tuned(result, "Langevin")["acceptance"] > 0.2


def test_an_exception_in_the_gradient_carries_its_point():
    def gradient(x):
        if x[0] > 2:
            raise ZeroDivisionError
        return -x

    with pytest.raises(ZeroDivisionError) as caught:
        hs.sample(black_box(standard_normal, gradient=gradient), [0], kernel=hs.Langevin(), rng=1)
    assert caught.value.point[0] > 2
    assert not caught.value.result.converged


def with_gradient(gradient, **options):
    return lambda: hs.sample(
        black_box(standard_normal, gradient=gradient, **options), [1, 1], kernel=hs.Langevin()
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hs.Langevin(0), ValueError, "step_size must be positive"),
        (lambda: hs.Hamiltonian(steps=2.5), TypeError, "steps must be a whole number"),
        (lambda: hs.Hamiltonian(metric="full"), ValueError, "metric must be one of"),
        (lambda: hs.Langevin(metric=[[1, 2], [2, 1]]), ValueError, "metric must be positive def"),
        (
            lambda: hs.sample(hs.targets.Banana(), kernel=hs.Langevin(metric=[1, 1, 1])),
            ValueError,
            "must be for 2 coordinates",
        ),
        (with_gradient(True), TypeError, "gradient must be a function"),
        (with_gradient(None), ValueError, "the target has none"),
        (with_gradient(lambda x: None), TypeError, "gradient must return real numbers"),
        (with_gradient(lambda x: (0.0, -x)), TypeError, "gradient must return real numbers"),
        (with_gradient(lambda x: -x[:1]), ValueError, r"gradient returned shape \(1,\)"),
        (with_gradient(lambda x: x * np.nan), ValueError, "gives nan"),
        (with_gradient(lambda x: -x, integer=[False, True]), ValueError, "is an integer"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
