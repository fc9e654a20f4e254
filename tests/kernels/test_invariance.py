"""Every kernel leaves its target unchanged. A new kernel needs one row here."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import FALSE_ALARM, LAW, invariance_p_value, unchecked
from scores import independence_p_value


def each(dim, make):
    return [make(i) for i in range(dim)]


def drifting(x, rng):
    return x + 0.3 + 0.6 * rng.standard_normal(len(x))


def drifting_density(y, x):
    return -0.5 * np.sum((y - x - 0.3) ** 2) / 0.36


def walk_ratio(x, y):
    return min(1.0, np.exp(np.sum(2 * (y - x) - np.exp(y) + np.exp(x))))


def exact(x, rng):
    return np.log(rng.gamma(2.0))


NATIVE = {
    "normal": lambda d: hs.RandomWalk(0.7),
    "uniform": lambda d: hs.RandomWalk(np.linspace(0.5, 1, d), increments="uniform"),
    "student_t": lambda d: hs.RandomWalk(0.5, increments="student_t", df=1.5),
    "bactrian": lambda d: hs.RandomWalk(cov=0.3 * np.eye(d) + 0.2, increments="bactrian"),
    "barker": lambda d: hs.Hastings(hs.RandomWalk(0.7), "barker"),
    "learned walk": lambda d: hs.RandomWalk(),
    "robust walk": lambda d: hs.RandomWalk(adapt="robust"),
    "independence t": lambda d: hs.Independence(hs.targets.StudentT(np.full(d, 0.6), 0.7, df=4)),
    "independence mixture": lambda d: hs.Independence(
        hs.targets.GaussianMixture([[0] * d, [1] * d], [1, 0.4], [1, 3])
    ),
    "learned independence": lambda d: hs.Independence(),
    "automatic": lambda d: hs.Automatic(),
    "slice": lambda d: hs.Slice(0.3),
    "learned slice": lambda d: hs.Slice(),
    "directional": lambda d: hs.FixedScan([hs.Directional()] * d),
    "directional slice": lambda d: hs.Directional("gibbs"),
    "within Gibbs": lambda d: hs.FixedScan(each(d, lambda i: hs.Hastings(hs.RandomWalk(2), on=i))),
    "blocks": lambda d: hs.FixedScan(
        [hs.Automatic(on=range(0, d, 2)), hs.Slice(on=d - 1), hs.RandomWalk(1)], "symmetric"
    ),
    "permuted": lambda d: hs.FixedScan(each(d, lambda i: hs.Slice(2, on=i)), "permuted"),
    "nested": lambda d: hs.RandomScan(
        [hs.RandomScan(each(d, lambda i: hs.Slice(on=i))), hs.RandomWalk(0.5)], [3, 1]
    ),
}

IN_PYTHON = {
    "balancing function": lambda d: hs.Hastings(hs.RandomWalk(0.7), lambda r: 0.8 * min(1, r)),
    "general acceptance": lambda d: hs.Hastings(hs.RandomWalk(0.7), walk_ratio),
    "scipy independence": lambda d: hs.Independence(stats.t(5, 0.6, 0.9)),
    "own proposal": lambda d: hs.Proposal(drifting, drifting_density),
    "own conditional": lambda d: hs.RandomScan(
        [*each(d, lambda i: hs.Gibbs(exact, on=i)), hs.RandomWalk(0.7)]
    ),
}

DEEP = LAW.ppf(0.012)
BROKEN = {
    "no Hastings factor": hs.Proposal(drifting, symmetric=True),
    "flipped factor": hs.Proposal(drifting, lambda y, x: drifting_density(x, y)),
    "always accepts": hs.Hastings(hs.RandomWalk(0.2), lambda x, y: 1.0),
    "never moves": hs.Hastings(hs.RandomWalk(0.7), lambda x, y: 0.0),
    "wrong conditional": hs.Gibbs(lambda x, rng: np.log(rng.gamma(2.3))),
    "clipped tail": hs.Gibbs(lambda x, rng: max(exact(x, rng), DEEP)),
}


@pytest.mark.parametrize("dim", [1, 5])
@pytest.mark.parametrize("name", NATIVE)
def test_kernel_preserves_its_target(name, dim):
    assert invariance_p_value(NATIVE[name](dim), dim) > FALSE_ALARM


@pytest.mark.parametrize("dim", [1, 5])
@pytest.mark.parametrize("name", IN_PYTHON)
def test_kernel_in_python_preserves_its_target(name, dim):
    assert invariance_p_value(IN_PYTHON[name](dim), dim, chains=2000, steps=7) > FALSE_ALARM


@pytest.mark.parametrize("name", BROKEN)
def test_broken_kernel_is_caught(name):
    assert invariance_p_value(BROKEN[name], 1, chains=2000, steps=7) < FALSE_ALARM


def test_kernel_with_right_marginals_and_a_wrong_joint_law_is_caught():
    sometimes_alike = hs.Gibbs(
        lambda x, rng: np.log(rng.gamma(2.0, size=2))[[0, int(rng.random() < 0.7)]]
    )
    assert invariance_p_value(sometimes_alike, 2, chains=2000, steps=1) < FALSE_ALARM


@pytest.mark.parametrize("kernel", [hs.Automatic(), hs.RandomWalk(), hs.Independence()])
@pytest.mark.parametrize("law", [stats.expon(2, 3), stats.beta(0.7, 3, -1, 4)])
def test_transformed_bounds_preserve_the_target(kernel, law):
    assert invariance_p_value(kernel, 2, law=law, steps=30) > FALSE_ALARM


@pytest.mark.parametrize("name", NATIVE)
def test_stored_log_density_is_a_fresh_evaluation(name):
    target = hs.targets.Product(LAW, 3)
    result = unchecked(target, kernel=NATIVE[name](3), draws=50, warmup=100, rng=1)
    np.testing.assert_array_equal(result.log_density, target.log_density(result["x"]))


@pytest.mark.parametrize("name", NATIVE)
def test_threads_change_no_draw(name):
    target = hs.targets.Product(LAW, 4)
    one, three = (
        unchecked(target, kernel=NATIVE[name](4), ess=2000, threads=n, rng=1) for n in (1, 3)
    )
    assert one.converged
    np.testing.assert_array_equal(one["x"], three["x"])
    assert one.evaluations == three.evaluations


def skewed_on_a_half_line(x):
    """Of exp(LAW) in the first coordinate, and of LAW in the rest."""
    return np.log(x[..., 0]) - x[..., 0] + np.sum(2 * x[..., 1:] - np.exp(x[..., 1:]), axis=-1)


@pytest.mark.parametrize("power", [1, 0.8], ids=["right", "too flat"])
@pytest.mark.parametrize(("dim", "traced"), [(3, False), (8, True), (16, False)])
def test_tuned_default_preserves_its_target(dim, traced, power):
    """Each step starts from a fresh exact draw, so the stored draws are independent, and each
    shows one step of the kernel that warm-up left. The core's tests take its moves one by one."""
    laws, starts = [stats.gamma(2), *[LAW] * (dim - 1)], []

    def exactly(x, rng):
        starts.append(np.log(y := rng.gamma(2.0, size=dim)))
        starts[-1][0] = y[0]
        return starts[-1]

    target = hs.Target(
        lambda x: power * skewed_on_a_half_line(x),
        bounds=[(0, None)] + [None] * (dim - 1),
        vectorized=True,
        trace=traced,
    )
    scan = hs.FixedScan([hs.Gibbs(exactly), hs.Automatic()])
    result = unchecked(target, np.ones(dim), kernel=scan, chains=32, warmup=200, draws=600, rng=1)
    assert result.plan.traced == traced
    assert max(result.plan.adaptation_steps) == 200
    ends = result["x"].swapaxes(0, 1).reshape(-1, dim)
    assert np.mean(ends != starts[-len(ends) :]) > 0.3
    levels = np.column_stack([law.cdf(column) for law, column in zip(laws, ends.T, strict=True)])
    assert (independence_p_value(levels) > FALSE_ALARM) == (power == 1)
