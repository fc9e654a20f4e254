"""A chain is restarted only from a region that holds no real mass."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from posteriors import assert_marginals
from runs import assert_equal, black_box, is_cut_short, quiet

pytestmark = quiet
FAR = 1e4


def two_modes(log_mass, cov, near, far):
    """A standard normal, and a mode of relative `log_mass` far off, with starts in each."""
    dim = len(cov)
    means = np.outer([0, FAR], np.ones(dim))
    target = hs.targets.GaussianMixture(means, [np.eye(dim), cov], [1, np.exp(log_mass)])
    noise = np.random.default_rng(0).normal(size=(near + far, dim))
    return target, np.vstack([noise[:near], FAR + noise[near:] @ np.linalg.cholesky(cov).T])


def chains_far_off(result):
    return (result["x"][:, -1, 0] > FAR / 2).sum()


@pytest.mark.parametrize(
    "kernel",
    [
        hs.RandomWalk(1.5),
        hs.FixedScan([hs.Slice(on=0), hs.Slice(on=1)]),
        hs.RandomScan([hs.Hastings(hs.RandomWalk(2.4), on=i) for i in range(2)]),
    ],
    ids=["walk", "slices", "random scan"],
)
def test_chains_leave_a_mode_of_no_mass(kernel):
    result = hs.sample(*two_modes(-50, np.eye(2), 5, 3), kernel=kernel, rng=1)
    assert_marginals(result, {0: stats.norm, 1: stats.norm})
    assert len(np.unique(result["x"][:, 0, 0])) == 8


def rotated(scales):
    axes = stats.ortho_group.rvs(len(scales), random_state=1) * scales
    return axes @ axes.T


@pytest.mark.parametrize("log_mass", [0, -7])
@pytest.mark.parametrize(
    "cov",
    [np.eye(2), 1e4 * np.eye(10), 25 * np.eye(30), rotated([0.1, *[300] * 9])],
    ids=["alike", "wide", "many", "wide and slanted"],
)
def test_a_mode_of_real_mass_keeps_its_chains_however_low_it_is(cov, log_mass):
    # The steps are too short to show how wide it is.
    options = {"kernel": hs.RandomWalk(0.05), "warmup": 3000, "draws": 100, "rng": 1}
    result = hs.sample(*two_modes(log_mass, cov, 6, 2), **options)
    assert chains_far_off(result) == 2
    assert not result.converged


def test_a_wide_mode_of_no_mass_is_left():
    options = {"kernel": hs.RandomWalk(0.5), "warmup": 3000, "draws": 100, "rng": 1}
    assert chains_far_off(hs.sample(*two_modes(-50, 1e4 * np.eye(10), 6, 2), **options)) == 0


def test_chains_stay_in_the_mouth_of_a_funnel():
    levels = np.repeat([-4.0, 4.0], 4)[:, None]
    init = np.hstack([levels, np.exp(levels / 2) * np.random.default_rng(0).normal(size=(8, 29))])
    options = {"kernel": hs.RandomWalk(0.01), "warmup": 3000, "draws": 100, "rng": 1}
    result = hs.sample(hs.targets.Funnel(30), init, **options)
    assert np.array_equal(result["x"][:, -1, 0] > 0, levels[:, 0] > 0)


def test_many_states_of_integers_make_up_for_their_depth():
    def log_density(x):  # The first says whether the others are fair coins, or all 0.
        return np.where(x[:, 0] == 1, -60 * np.log(2), np.where(x.any(axis=1), -np.inf, 0))

    target = black_box(log_density, integer=True, bounds=[(0, 1)] * 61, vectorized=True)
    init = np.repeat([[0], [1]], 2, axis=0) * np.ones(61)
    flips = hs.Proposal(lambda x, rng: x[0] * np.r_[1, rng.integers(2, size=60)], symmetric=True)
    result = hs.sample(target, init, kernel=flips, warmup=400, draws=20, rng=1)
    assert result["x"][:, -1, 0].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("modes", "left"), [([0, *[1] * 7], 0), ([0, 1, 2, 3, 4, 4, 5, 5], 7)])
def test_a_lone_leader_is_not_followed_where_many_chains_found_modes_of_their_own(modes, left):
    levels = np.arange(6.0)
    target = hs.targets.GaussianMixture(FAR * levels, weights=np.exp(-50 * levels))
    options = {"kernel": hs.RandomWalk(2.4), "warmup": 1000, "draws": 1000, "rng": 1}
    result = hs.sample(target, FAR * np.array(modes)[:, None], **options)
    assert chains_far_off(result) == left
    assert result.converged == (left == 0)


def test_frozen_integers_do_not_pass_for_certain_once_they_agree():
    target = black_box(
        lambda x: np.where(x[:, 0] == x[:, 1], 50 * x[:, 0] - x[:, 2] ** 2, -np.inf),
        integer=[True, True, False],
        bounds=[(0, 2), (0, 2), None],
        vectorized=True,
    )
    scan = hs.FixedScan([hs.Gibbs(on=0), hs.Gibbs(on=1), hs.Slice(on=2)])
    result = hs.sample(target, [[0, 0, 0], [1, 1, 0], [1, 1, 1]], kernel=scan, rng=1)
    assert np.all(result["x"][..., 0] == 1)
    assert "stuck" in " ".join(result.problems)


def test_neither_threads_nor_pauses_change_a_restart():
    problem = two_modes(-50, np.eye(2), 15, 5)
    options = {"kernel": hs.RandomWalk(1.5), "warmup": 250, "draws": 20, "rng": 1}
    whole = hs.sample(*problem, **options, threads=1)
    assert chains_far_off(whole) == 0
    assert_equal(hs.sample(*problem, **options, threads=3), whole)
    result = hs.sample(*problem, **options, max_time=1e-9)
    while is_cut_short(result):
        result = result.extend(max_time=1e-9)
    assert_equal(result, whole)
