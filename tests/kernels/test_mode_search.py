"""The search for modes, where the kernel moves only a block or is one part of a scan."""

import numpy as np
import pytest

import hastings as hs
from posteriors import assert_mean
from runs import black_box, quiet


def far_off(x):
    return -0.5 * ((x[0] - 5000) ** 2 + (x[1] - x[0]) ** 2 + x[2] ** 2)


@quiet
@pytest.mark.parametrize(
    ("kernel", "integer"),
    [
        (hs.FixedScan([hs.Automatic(on=[0, 1]), hs.Slice(on=2)]), False),
        (hs.FixedScan([hs.RandomWalk(1e-3), hs.RandomWalk()]), False),
        (None, [False, False, True]),
    ],
    ids=["block", "scan", "beside an integer"],
)
def test_reals_climb_before_the_first_step(kernel, integer):
    target = black_box(far_off, integer=integer)
    result = hs.sample(target, [1, 1, 0], kernel=kernel, warmup=1, draws=1, rng=1)
    assert abs(result["x"][..., :2] - 5000).max() < 10


def test_modes_of_a_block_get_their_weights():
    def log_density(x):
        near, far = (-2 * ((x[:, :2] - centre) ** 2).sum(axis=1) for centre in (4, -4))
        return np.logaddexp(near, far + np.log(3)) - x[:, 2] ** 2

    target = black_box(log_density, integer=[False, False, True], vectorized=True)
    init = [[3, 3, 0], [5, 4, 1], [4, 5, 0], [-2, -1, -1]]
    assert_mean(hs.sample(target, init, rng=1)["x"][..., 0] < 0, 0.75)


@quiet
def test_a_block_is_not_moved_to_the_mode_of_another_chain():
    target = hs.targets.GaussianMixture([[-50, -50], [50, 50]])
    init = np.repeat([[-45, -45], [45, 45]], 2, axis=0)
    scan = hs.FixedScan([hs.Automatic(on=0), hs.Automatic(on=1)])
    result = hs.sample(target, init, kernel=scan, warmup=200, draws=100, rng=1)
    assert np.array_equal(np.sign(result["x"][:, -1]), np.sign(init))
    assert not result.converged


@quiet
@pytest.mark.parametrize(("depth", "parted"), [(5, False), (100, True)])
def test_modes_that_a_curved_ridge_joins_are_not_reported_as_parted(depth, parted):
    def log_density(x):
        return -depth * (x[0] ** 2 - 1) ** 2 - 500 * (x[1] - x[0] ** 2) ** 2

    init = [[-1, 1], [-1.1, 1.2], [1, 1], [0.9, 0.8]]
    result = hs.sample(black_box(log_density), init, warmup=1, draws=1, rng=1)
    assert any("found 2 modes" in problem for problem in result.problems) == parted
