"""With no kernel and a naive start, the answer is right."""

import math

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from posteriors import (
    assert_laws,
    assert_marginals,
    assert_mean,
    regression,
    standard_normal,
)
from runs import black_box


def linear_data(name):
    rng = np.random.default_rng(1)
    if name == "parameters near 1e5":
        columns, effects, noise = rng.normal(67, 4, (1000, 1)), [-1e5, 1300], 2e4
    elif name == "correlation 0.99999":
        columns, effects, noise = np.arange(3950.0, 4012)[:, None], [-70, 0.02], 1
    else:
        columns = rng.normal(size=(500, 24)).cumsum(axis=1) * np.geomspace(0.01, 10, 24)
        effects, noise = rng.normal(size=25), 0.1
    design = np.column_stack([np.ones(len(columns)), columns])
    return design, design @ effects + rng.normal(0, noise, len(design))


@pytest.mark.parametrize("name", ["parameters near 1e5", "correlation 0.99999", "26 dimensions"])
def test_regression_from_a_naive_start(name):
    log_density, laws = regression(*linear_data(name))
    result = hs.sample(black_box(log_density), [0] * len(laws) + [1], rng=1)
    assert_marginals(result, laws)
    assert result.evaluations < 2000 * (len(laws) + 3)


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk(), hs.Slice(), hs.Directional()])
def test_scales_of_1e_minus_6_and_1e6_together(kernel):
    target = black_box(lambda x: standard_normal(x / [1e-6, 1e6]))
    result = hs.sample(target, [1, 1], kernel=kernel, rng=1)
    assert_marginals(result, {0: stats.norm(0, 1e-6), 1: stats.norm(0, 1e6)})


BOUNDED = {
    "flat": (lambda x: 0.0, (-1, 3), stats.uniform(-1, 4)),
    "above": (lambda x: -x[0], (2, None), stats.expon(2)),
    "below": (lambda x: x[0], (-np.inf, 2), stats.weibull_max(1, 2)),
    "both": (lambda x: -x[0], (0, 2), stats.truncexpon(2)),
    "distant": (lambda x: -0.5e12 * x[0] ** 2, (-1e30, 1e30), stats.norm(0, 1e-6)),
}


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk(), hs.Slice()])
@pytest.mark.parametrize("name", BOUNDED)
def test_bounds_from_a_start_on_the_edge(name, kernel):
    log_density, (low, high), law = BOUNDED[name]

    def watched(x):
        assert law.support()[0] <= x[0] <= law.support()[1]
        return log_density(x)

    support = law.support()
    law.support = lambda: support
    start = 0 if name == "distant" else low if low > -np.inf else high
    result = hs.sample(black_box(watched, bounds=[(low, high)]), [start], kernel=kernel, rng=1)
    assert_marginals(result, {0: law})
    own = [log_density(x) for x in result["x"][0]]
    np.testing.assert_array_equal(result.log_density[0], own)


def test_undeclared_edges_from_a_corner():
    target = black_box(lambda x: -x.sum() if x.min() >= 0 else -np.inf)
    assert_marginals(hs.sample(target, np.zeros(8), rng=1), dict.fromkeys(range(8), stats.expon))


def test_constraint_on_several_coordinates():
    target = black_box(lambda x: 0.0 if x.min() > 0 and x.sum() < 1 else -np.inf)
    result = hs.sample(target, [0.1, 0.1, 0.1], rng=1)
    assert_marginals(result, dict.fromkeys(range(3), stats.beta(1, 3)))


@pytest.mark.parametrize("seed", range(3))
def test_funnel_is_sampled_to_its_neck(seed):
    assert_marginals(hs.sample(hs.targets.Funnel(10), rng=seed), {0: stats.norm(0, 3)})


@pytest.mark.parametrize("seed", range(3))
def test_function_is_not_tried_at_absurd_values(seed):
    def funnel(x):
        assert abs(x[0]) < 100
        return -0.5 * (x[0] ** 2 + x[1:] @ x[1:] * math.exp(-2 * x[0])) - 5 * x[0]

    assert_marginals(hs.sample(black_box(funnel), np.ones(6), rng=seed), {0: stats.norm})


def test_banana():
    result = hs.sample(hs.targets.Banana(3, curvature=0.1), rng=1)
    assert_marginals(result, {0: stats.norm(0, 10), 2: stats.norm})
    x = result["x"]
    assert_laws(x[..., 1:] + 0.1 * (x[..., :1] ** 2 - 100), {0: stats.norm})  # Across the ridge.


@pytest.mark.parametrize(
    "target", [hs.targets.StudentT([0, 0], df=1), hs.targets.Product(stats.t(1), 4)], ids=repr
)
def test_bulk_of_a_target_with_no_mean(target):
    levels = np.array([0.15, 0.5, 0.85])
    assert_mean(hs.sample(target, rng=1)["x"][..., None] < stats.cauchy.ppf(levels), levels)


def test_target_with_no_mean():
    result = hs.sample(hs.targets.StudentT([5, -5], df=1), rng=1)
    assert_marginals(result, {0: stats.cauchy(5), 1: stats.cauchy(-5)})


def test_nearby_modes_get_their_weights():
    result = hs.sample(hs.targets.GaussianMixture([[-4, 0], [4, 1]], weights=[1, 3]), rng=1)
    assert_mean(result["x"][..., 0] > 0, 0.75)


def test_light_mode_is_not_forgotten():
    target = hs.targets.GaussianMixture([[3, 3], [13, 13]], weights=[1, 19])
    for seed in range(10):
        result = hs.sample(target, [[3, 3], [13, 13], [13, 12], [12, 13]], rng=seed)
        assert_mean(result["x"][..., 0] < 8, 0.05)


def test_chains_leave_a_mode_of_negligible_mass():
    target = black_box(lambda x: np.logaddexp(standard_normal(x), standard_normal(x - 30) - 60))
    result = hs.sample(target, [[30, 30], [30.5, 30], [29, 30], [1, 1]], rng=1)
    assert_marginals(result, {0: stats.norm})


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk(1.0)])
def test_noisy_unbiased_density(kernel):
    noise = np.random.default_rng(1)
    target = black_box(lambda x: standard_normal(x) + noise.normal(-0.5, 1))
    assert_marginals(
        hs.sample(target, [3, 3], kernel=kernel, rng=1), {0: stats.norm, 1: stats.norm}
    )


def test_noise_that_walls_off_a_tail_is_flagged():
    noise = np.random.default_rng(1)

    def log_density(x):
        spread = 0.5 if x[0] < 1.5 else 5
        return standard_normal(x) + noise.normal(-(spread**2) / 2, spread)

    with pytest.warns(hs.ConvergenceWarning, match=r"so noisy in a tail of x\[0\]"):
        hs.sample(black_box(log_density), [0, 0], warmup=500, draws=4000, rng=1)


@pytest.mark.slow
def test_many_skewed_coordinates_are_moved_one_at_a_time():
    target = black_box(lambda x: (0.2 * x - np.exp(x)).sum(axis=1), vectorized=True)
    result = hs.sample(target, np.zeros(50), ess=400, rng=1)
    independent, local, short_local, along_axis, *_ = result.plan.entries[0].values["probabilities"]
    assert along_axis > independent + local + short_local
    assert_marginals(result, dict.fromkeys(range(50), stats.loggamma(0.2)))


def test_many_gaussian_coordinates_cost_few_evaluations():
    result = hs.sample(
        black_box(lambda x: standard_normal(np.diff(x, prepend=0))), np.ones(50), rng=1
    )
    assert_marginals(result, {i: stats.norm(0, np.sqrt(i + 1)) for i in range(0, 50, 7)})
    assert result.evaluations < 30_000


@pytest.mark.parametrize("seed", range(3))
def test_spike_does_not_hide_the_tails_around_it(seed):
    target = hs.targets.GaussianMixture([[0, 0, 0], [1, 1, 1]], [1, 1e-4])
    assert_mean(abs(hs.sample(target, rng=seed)["x"] - 1).max(axis=-1) < 0.06, 0.5)


def test_chains_stay_in_a_wide_mode_around_a_spike():
    def log_density(x):
        squares = (x * x).sum(axis=1)
        return np.logaddexp(-0.5 * squares, -50 * squares + 10 * np.log(10))

    init = np.random.default_rng(0).normal(size=(4, 10)) * [[1], [1], [0.1], [0.1]]
    result = hs.sample(black_box(log_density, vectorized=True), init, rng=1)
    assert_mean((result["x"] ** 2).sum(axis=-1) < 0.6, 0.5)


@pytest.mark.parametrize("seed", range(2))
def test_funnel_whose_neck_is_a_diagonal(seed):
    effects, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])

    def centred_eight_schools(x):
        mu, tau, theta = x[:, :1], x[:, 1:2], x[:, 2:]
        schools = (
            np.log(tau) + 0.5 * ((theta - mu) / tau) ** 2 + 0.5 * ((effects - theta) / errors) ** 2
        )
        return -0.5 * (mu / 5) ** 2 - np.log1p((tau / 5) ** 2) - schools.sum(axis=1, keepdims=True)

    target = black_box(
        centred_eight_schools, bounds=[None, (0, None)] + [None] * 8, vectorized=True
    )
    assert_mean(
        hs.sample(target, [0, 1] + [0] * 8, rng=seed)["x"][..., 1] < 0.5, 0.101
    )  # By quadrature.
    tau = hs.sample(target, [0, 1] + [0] * 8, draws=10_000, rng=seed)["x"][..., 1]
    assert_mean((tau > 0.03) & (tau < 0.1), 0.0142)
    assert_mean(tau < 0.01, 0.00203)  # Chains go to the very end.


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk()])
def test_proposal_is_never_evaluated_exactly_on_a_bound(kernel):
    target = black_box(lambda x: -0.97 * math.log(x[0] * (1 - x[0])), bounds=[(0, 1)])
    with pytest.warns(hs.ConvergenceWarning, match="as close to a bound"):
        hs.sample(target, [0.5], kernel=kernel, draws=20_000, rng=1)
