import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings import theory
from invariance import FALSE_ALARM, unchecked
from scores import two_sample_p_value

NORMAL, THREE = hs.targets.Gaussian(0), hs.targets.Finite([1, 2, 3])
BY_MATRIX = hs.Proposal.from_matrix([[0, 1 / 2, 1 / 2], [3 / 4, 0, 1 / 4], [1 / 2, 1 / 2, 0]])


@pytest.mark.parametrize(
    ("rule", "alpha"), [("metropolis", np.exp(-2)), ("barker", 1 / (1 + np.e**2))]
)
def test_the_second_uniform_decides(rule, alpha):
    kernel, u2 = hs.Hastings(hs.RandomWalk(2), rule), alpha + np.array([-1e-12, 1e-12])
    assert theory.update(kernel, NORMAL, [0], stats.norm.cdf(1), u2)[:, 0] == pytest.approx([2, 0])


def test_zero_never_accepts_and_one_always_does():
    never, always = (hs.Hastings(BY_MATRIX, lambda x, y, p=p: p) for p in (0, 1))
    assert theory.update(never, THREE, 0, 0.0, 0.0) == 0
    assert theory.update(always, THREE, 0, 0.0, 1 - 2**-53) == 1
    bounded = hs.Target(lambda x: np.log(x[0]), bounds=[(0, 1)])
    assert theory.update(hs.RandomWalk(1), bounded, [0.5], 0.01, 0).tolist() == [0.5]


@pytest.mark.parametrize("kernel", [BY_MATRIX, hs.FixedScan([BY_MATRIX] * 2), hs.Gibbs()])
def test_a_grid_of_uniforms_gives_the_transition_matrix(kernel):
    u1, u2 = (u.ravel() for u in (np.indices((144, 6)) + 0.5) / [[[144]], [[6]]])
    rows = [np.bincount(theory.update(kernel, THREE, x, u1[:, None], u2)[:, 0]) for x in range(3)]
    assert np.divide(rows, len(u1)) == pytest.approx(theory.transition_matrix(kernel, THREE))


COV = [[1, 0.7], [0.7, 2]]
DRIFTING = hs.Proposal(
    lambda x, rng: rng.normal(x + 0.5, 0.8), lambda y, x: -np.sum((y - x - 0.5) ** 2) / 1.28
)


@pytest.mark.parametrize(
    ("kernel", "uniforms"),
    [
        (hs.RandomWalk(cov=COV), 2),
        (hs.RandomWalk([1, 2], increments="uniform"), 2),
        (hs.RandomWalk(1, increments="bactrian"), 2),
        (hs.RandomWalk(1, increments="student_t", df=2), 3),
        (hs.Independence(hs.targets.StudentT([1, 0], COV, df=3)), 3),
        (hs.Independence(hs.targets.GaussianMixture([[1, 0], [-1, 1]], weights=[1, 3])), 3),
        (hs.Independence(stats.logistic(1)), 2),
        (DRIFTING, 2),
    ],
)
def test_random_uniforms_give_the_samplers_own_step(kernel, uniforms):
    target, starts = hs.targets.Gaussian([0, 0], COV), np.tile([1.0, -1.0], (4000, 1))
    u = np.random.default_rng(1).random((len(starts), uniforms + 1))
    driven = theory.update(kernel, target, starts, u[:, 1:], u[:, 0])
    sampled = unchecked(target, starts, kernel=kernel, draws=1, warmup=0, rng=2)["x"][:, 0]
    assert two_sample_p_value(driven, sampled) > FALSE_ALARM


def test_only_the_block_moves():
    kernel = hs.Hastings(hs.RandomWalk(1), on=1)
    moved = theory.update(kernel, hs.targets.Gaussian([0, 0]), [3, -1], stats.norm.cdf(1), 0.9)
    assert moved == pytest.approx([3, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((hs.RandomWalk(1), NORMAL, 0, 1.0, 0.5), "u1 must be at least 0 and below 1"),
        ((hs.RandomWalk(1), NORMAL, 0, [0.1, 0.2], 0.5), "takes 1"),
        ((hs.RandomWalk(1), NORMAL, [[0]] * 2, 0.1, [0.5] * 3), "rows"),
        ((hs.RandomWalk(), NORMAL, 0, 0.1, 0.5), "fixed"),
        ((BY_MATRIX, THREE, 3, 0.1, 0.5), "not finite"),
        ((DRIFTING, hs.targets.Gaussian([0, 0]), [0, 0], 0.1, 0.5), "at least 2"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        theory.update(*arguments)
