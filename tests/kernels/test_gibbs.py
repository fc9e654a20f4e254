"""Conditionals, scans and integer states."""

import itertools

import numba
import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import FALSE_ALARM, unchecked
from posteriors import (
    BASEBALL,
    BASEBALL_VARIANCE,
    assert_laws,
    assert_marginals,
    assert_mean,
    correlated,
    standard_normal,
)
from runs import black_box
from scores import independence_p_value

SQUARE = hs.targets.Finite([[0.4, 0.1], [0.2, 0.3]])
FIRST = np.array([[2 / 3, 0, 1 / 3, 0], [0, 1 / 4, 0, 3 / 4]] * 2)
SECOND = np.array([[0.8, 0.2, 0, 0]] * 2 + [[0, 0, 0.4, 0.6]] * 2)
BOTH = [hs.Gibbs(on=0), hs.Gibbs(on=1)]
TRIPLE = hs.targets.Finite([1, 2, 3])
MOVES = hs.Proposal.from_matrix([[0, 0.5, 0.5], [0.75, 0, 0.25], [0.5, 0.5, 0]])

TRANSITIONS = {
    "forward": (SQUARE, hs.FixedScan(BOTH), FIRST @ SECOND),
    "symmetric": (SQUARE, hs.FixedScan(BOTH, "symmetric"), FIRST @ SECOND @ FIRST),
    "permuted": (SQUARE, hs.FixedScan(BOTH, "permuted"), (FIRST @ SECOND + SECOND @ FIRST) / 2),
    "random": (SQUARE, hs.RandomScan(BOTH, [1, 3]), FIRST / 4 + 3 * SECOND / 4),
    "nested": (
        SQUARE,
        hs.FixedScan([hs.RandomScan([hs.RandomScan(BOTH), BOTH[0]]), BOTH[1]]),
        (3 * FIRST + SECOND) / 4 @ SECOND,
    ),
    "whole": (SQUARE, hs.Gibbs(), np.tile([0.4, 0.1, 0.2, 0.3], (4, 1))),
    "metropolis": (TRIPLE, MOVES, np.array([[0, 6, 6], [3, 6, 3], [2, 2, 8]]) / 12),
    "barker": (
        TRIPLE,
        hs.Hastings(MOVES, "barker"),
        np.array([[4, 6, 6], [3, 10, 3], [2, 2, 12]]) / 16,
    ),
}


@pytest.mark.parametrize("name", TRANSITIONS)
def test_one_step_has_the_exact_transition_probabilities(name):
    target, kernel, matrix = TRANSITIONS[name]
    shape, chains = target.weights.shape, 8000
    for start, row in zip(np.ndindex(shape), matrix, strict=True):
        end = unchecked(target, [start] * chains, kernel=kernel, draws=1, warmup=0, rng=1)["x"][
            :, 0
        ]
        counts = np.bincount(np.ravel_multi_index(end.T, shape), minlength=len(row))
        assert not counts[row == 0].any()
        assert stats.chisquare(counts[row > 0], chains * row[row > 0]).pvalue > FALSE_ALARM / len(
            row
        )


def test_chains_in_different_batches_select_differently():
    scan = hs.RandomScan([hs.Gibbs(on=i) for i in range(8)])
    for chains in 2, None:
        draws = unchecked(
            hs.targets.Gaussian(np.zeros(8)), kernel=scan, chains=chains, draws=50, rng=1
        )["x"]
        moved = np.diff(draws, axis=1) != 0
        assert np.all(moved.sum(axis=-1) == 1)
        assert len(np.unique(moved.argmax(axis=-1), axis=0)) >= min(len(draws), 4)


COV = correlated(4, {(0, 1): 0.8, (1, 2): -0.4, (0, 3): 0.3}) * np.outer([1, 2, 3, 4], [1, 2, 3, 4])


@pytest.mark.parametrize(
    "kernels",
    [
        [hs.Gibbs(on=i) for i in range(4)],
        [hs.Gibbs(on=[3, 0]), hs.Gibbs(on=[1, 2])],
        [hs.Gibbs()],
        [hs.Directional("gibbs")],
        [
            hs.Gibbs(on=[0, 1]),
            hs.Hastings(hs.RandomWalk(), on=2),
            hs.Slice(on=3),
            hs.RandomWalk(0.5),
        ],
    ],
)
def test_gaussian_conditionals(kernels):
    mean = np.array([1.0, -2, 3, 100])
    target = hs.targets.Gaussian(mean, COV)
    result = hs.sample(target, kernel=hs.RandomScan(kernels), ess=5000, rng=1)
    centred = result["x"] - mean
    assert_mean(centred, 0)
    assert_mean(centred[..., None] * centred[..., None, :], COV)
    np.testing.assert_array_equal(result.log_density, target.log_density(result["x"]))


@pytest.mark.parametrize(
    ("low", "high"), [(-1, 0.5), (-0.2, np.inf), (-3, 4), (30, np.inf), (-41, -40), (2, 2.001)]
)
def test_truncated_normal_draws(low, high):
    target = hs.targets.TruncatedGaussian(1, 4, 1 + 2 * low, 1 + 2 * high)
    draws = hs.sample(target, draws=2000, rng=1)["x"].ravel()
    assert independence_p_value(stats.truncnorm(low, high, 1, 2).cdf(draws)) > FALSE_ALARM


def test_correlated_truncated_gaussian():
    result = hs.sample(
        hs.targets.TruncatedGaussian([0, 0], [[1, 0.9], [0.9, 1]], low=0), ess=10_000, rng=1
    )
    mass = 0.25 + np.arcsin(0.9) / (2 * np.pi)
    assert_mean(result["x"], 1.9 / np.sqrt(8 * np.pi) / mass)
    assert_mean(result["x"] ** 2, 1 + 0.9 * np.sqrt(1 - 0.9**2) / (2 * np.pi * mass))


@pytest.mark.parametrize("kernel", [None, hs.Gibbs(on=range(3))])
@pytest.mark.parametrize("periodic", [False, True])
def test_ising_matches_enumeration(periodic, kernel):
    spins = np.array(list(itertools.product([-1, 1], repeat=9))).reshape(-1, 3, 3)
    edge = None if periodic else -1
    bonds = (spins * np.roll(spins, -1, 1))[:, :edge].sum((1, 2)) + (spins * np.roll(spins, -1, 2))[
        ..., :edge
    ].sum((1, 2))
    logs = 0.25 * bonds + 0.1 * spins.sum((1, 2))
    target = hs.targets.Ising(3, 0.25, field=0.1, periodic=periodic)
    assert target.log_density(spins.reshape(-1, 9)) == pytest.approx(logs)
    if kernel:
        kernel = hs.FixedScan([kernel, *(hs.Hastings(hs.RandomWalk(2), on=i) for i in range(3, 9))])
    result = hs.sample(target, kernel=kernel, ess=5000, rng=1)
    assert_mean(result["spins"], np.average(spins, 0, np.exp(logs)))
    assert_mean(result.log_density, np.average(logs, 0, np.exp(logs)))


# By quadrature: the mean and sd of A, the sd of mu, and the means and sds of the outer two thetas.
EXACT = {
    (-1, 2): (0.3194117, 0.1362486, 0.1341127, 0.3930074, 0.0654015, 0.1498128, 0.0654009),
    (2, 0.005): (0.00230766, 0.00130738, 0.0192176, 0.3079260, 0.0421391, 0.2272194, 0.0417380),
}
HIERARCHICAL = {
    "blocked": None,
    "full conditionals": hs.RandomScan([hs.Gibbs(on=name) for name in ("mu", "A", "theta")]),
    "by changes": hs.FixedScan(
        [hs.Slice(on=["mu", "A"]), *(hs.Hastings(hs.RandomWalk(), on=i) for i in range(18))]
    ),
}


@pytest.mark.filterwarnings("ignore:The values have tails")
@pytest.mark.parametrize("kernel", HIERARCHICAL)
@pytest.mark.parametrize(("a", "b"), EXACT)
def test_baseball(a, b, kernel):
    target = hs.targets.HierarchicalNormal(BASEBALL, variance=BASEBALL_VARIANCE, a=a, b=b)
    result = hs.sample(target, kernel=HIERARCHICAL[kernel], ess=20_000, rng=1)
    spread, spread_sd, mu_sd, first, first_sd, last, last_sd = EXACT[a, b]
    theta, mu, A = result["theta"], result["mu"], result["A"]
    for draws, mean, sd in (
        (A, spread, spread_sd),
        (mu, BASEBALL.mean(), mu_sd),
        (theta[..., 0], first, first_sd),
        (theta[..., -1], last, last_sd),
    ):
        assert_mean(draws, mean)
        assert_mean((draws - mean) ** 2, sd**2)
    assert_mean(18 * (mu - theta.mean(axis=-1)) ** 2 / A, 1)


def test_wrong_order_of_the_blocked_sampler_would_be_caught():
    def marginal_spread(x, rng):
        return (2 + 0.5 * np.sum((x[:18] - x[:18].mean()) ** 2)) / rng.gamma(7.5)

    scan = hs.FixedScan(
        [hs.Gibbs(on="mu"), hs.Gibbs(marginal_spread, on="A"), hs.Gibbs(on="theta")]
    )
    result = hs.sample(
        hs.targets.HierarchicalNormal(BASEBALL, BASEBALL_VARIANCE, -1, 2),
        kernel=scan,
        ess=10_000,
        rng=1,
    )
    with pytest.raises(AssertionError):
        assert_mean(18 * (result["mu"] - result["theta"].mean(axis=-1)) ** 2 / result["A"], 1)


@pytest.mark.parametrize(
    "make", [lambda i: hs.Hastings(hs.RandomWalk(), on=i), lambda i: hs.Slice(on=i)]
)
def test_bounds_that_depend_on_another_block(make):
    target = black_box(
        lambda v: -np.log(v[0]) if v[1] < v[0] else -np.inf, bounds=[(0.1, 10), (0, 10)]
    )
    result = hs.sample(target, [5, 1], kernel=hs.FixedScan([make(0), make(1)]), rng=1)
    assert_mean(result["x"], [5.05, 2.525])
    x, y = np.moveaxis(result["x"], -1, 0)
    assert_laws(np.dstack([x, y / x]), enumerate([stats.uniform(0.1, 9.9), stats.uniform]))


def test_cache_is_fresh_after_mixing_gibbs_and_metropolis():
    def log_density(x):
        return -0.5 * (x[0] ** 2 + (x[1] - x[0]) ** 2)

    scan = hs.RandomScan(
        [hs.Gibbs(lambda x, rng: rng.normal(x[0]), on=1), hs.Hastings(hs.RandomWalk(2), on=0)]
    )
    result = hs.sample(black_box(log_density), [0, 0], kernel=scan, draws=4000, rng=1)
    assert result.log_density[0].tolist() == [log_density(x) for x in result["x"][0]]
    assert np.all((np.diff(result["x"], axis=1) != 0).sum(axis=-1) <= 1)
    assert_marginals(result, {1: stats.norm(0, np.sqrt(2))})


@pytest.mark.parametrize("kernel", [None, hs.RandomWalk(), hs.Slice()])
def test_two_fair_bernoullis_are_not_periodic(kernel):
    target = black_box(lambda k: 0.0, integer=True, bounds=[(0, 1)] * 2)
    totals = hs.sample(target, [0, 0], kernel=kernel, ess=2000, rng=1)["x"].sum(axis=-1)
    for chain in totals:
        assert_mean(chain[None, :, None] == np.arange(3), [0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    "kernel",
    [None, hs.RandomWalk(), hs.RandomWalk(3), hs.Slice(), hs.Independence(stats.randint(-5, 20))],
)
def test_negative_integers(kernel):
    logs = stats.poisson(3).logpmf(np.arange(100))
    target = black_box(lambda k: logs[k[0] + 5] if -5 <= k[0] < 95 else -np.inf, integer=True)
    result = hs.sample(target, [0], kernel=kernel, rng=1)
    assert result["x"].dtype == np.int64
    assert_marginals(result, {0: stats.poisson(3, loc=-5)})
    assert_mean(result["x"] == -5, np.exp(-3))


@pytest.mark.parametrize(
    "kernel", [None, hs.RandomWalk(), hs.RandomWalk(4), hs.Slice(), hs.Gibbs()]
)
def test_integer_used_as_an_index(kernel):
    weights = [1, 2, 3, 4, 5]
    target = hs.Target(lambda k: np.log(weights[k[0]]), integer=True, bounds=[(0, 4)])
    result = hs.sample(target, [4], kernel=kernel, rng=1)
    assert_mean(result["x"] == np.arange(5), np.array(weights) / 15)


@pytest.mark.slow
def test_long_discrete_vector_does_not_freeze():
    logs = stats.poisson(5).logpmf(np.arange(61))
    target = hs.Target(numba.njit(lambda k: logs[k].sum()), integer=True, bounds=[(0, 60)] * 1000)
    draws = unchecked(target, np.ones(1000), chains=2, warmup=50, draws=100, rng=1)["x"]
    assert draws.var(axis=1).min() > 0.5
    assert draws.var() == pytest.approx(5, abs=0.2)


def test_mixed_state_with_a_gap():
    def log_density(x):
        assert x[0] == int(x[0])
        return {3: 0.0, 40: np.log(3)}.get(int(x[0]), -np.inf) + standard_normal(x[1:] - x[0] / 40)

    target = black_box(
        log_density, integer=[True, False], names=["k", "z"], bounds=[(0, 50), (None, None)]
    )
    result = hs.sample(target, [3, 10], rng=1)
    assert (result["k"].dtype, result["z"].dtype) == (np.int64, np.float64)
    assert_mean(result["k"] == 40, 0.75)
    assert_laws((result["z"] - result["k"] / 40)[..., None], {0: stats.norm})


def test_integers_on_a_ridge_far_from_the_start():
    target = black_box(
        lambda k: standard_normal(np.array([(k[0] - 5000) / 100, (k[1] - k[0]) / 3])), integer=True
    )
    first, second = np.moveaxis(hs.sample(target, [0, 0], rng=1)["x"], -1, 0)
    offsets = np.dstack([first - 5000, second - first])
    assert_mean(offsets, 0)
    assert_mean(offsets**2, [100**2, 3**2])


def run(kernel, target=SQUARE, init=None):
    return lambda: hs.sample(target, init, kernel=kernel, rng=1)


POSITIVE = black_box(lambda x: -x[0] if x[0] > 0 else -np.inf)
BAD_INPUT = {
    "kernels is empty": lambda: hs.FixedScan([]),
    r"kernels\[1\] must be a kernel": lambda: hs.FixedScan([hs.Gibbs(), 3]),
    "order must be one of": lambda: hs.FixedScan(BOTH, "backward"),
    r"probabilities\[0\] is -1": lambda: hs.RandomScan(BOTH, [-1, 2]),
    "probabilities has 3 entries": lambda: hs.RandomScan(BOTH, [1, 1, 1]),
    "need a rule": lambda: hs.RandomScan(BOTH, keep_adapting=True),
    r"never moves x\[0\]": run(hs.RandomScan(BOTH, [0, 1])),
    r"overlap at x\[0\]": run(hs.RandomScan([hs.Gibbs(), BOTH[0]], "adaptive")),
    "the rule for probabilities has 3 entries": run(hs.RandomScan(BOTH, lambda history: [1, 2, 3])),
    "holds index -1": run(hs.Gibbs(on=-1)),
    "draw must return 2 real values": run(hs.Gibbs(lambda x, rng: [0, 1, 0])),
    "must be a whole number": run(hs.Gibbs(lambda x, rng: [0.5, 0])),
    "outside its support": run(hs.Gibbs(lambda x, rng: [2, 0])),
    r"drew \[-1\], which is outside the support": run(hs.Gibbs(lambda x, rng: -1), POSITIVE, [1]),
    "no conditional of its own": run(hs.Gibbs(), POSITIVE, [1]),
    "no exact joint draw": run(hs.Gibbs(), hs.targets.HierarchicalNormal([1, 2])),
    "which is an integer": run(hs.Directional()),
    "matrix has 3 rows": run(MOVES),
    "whole where the target is integer": run(None, init=[0.5, 0]),
    "1 for every row": lambda: hs.Proposal.from_matrix([[1, 1], [0, 1]]),
    "posterior is improper": lambda: hs.targets.HierarchicalNormal([1, 2], a=-1),
    "b must be positive": lambda: hs.targets.HierarchicalNormal([1, 2], a=0, b=0),
    "weights must be zero or more": lambda: hs.targets.Finite([1, -1]),
    "low must be less than high": lambda: hs.targets.TruncatedGaussian(0, 1, 2, 1),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_explained(message):
    with pytest.raises((TypeError, ValueError), match=message):
        BAD_INPUT[message]()


def test_integer_whose_neighbours_are_impossible_still_moves():
    target = black_box(lambda k: -(k[0] ** 2) / 50 if k[0] % 5 == 0 else -np.inf, integer=True)
    assert_mean(hs.sample(target, [0], rng=1)["x"] ** 2, 25)
