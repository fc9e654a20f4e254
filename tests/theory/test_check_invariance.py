import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings import theory
from invariance import FALSE_ALARM

RHO = 0.6
PAIR, POSITIVE = (
    hs.targets.Gaussian([0, 0], [[1, RHO], [RHO, 1]]),
    hs.targets.Product(stats.gamma(3)),
)


def stretch(x, rng):
    return x * rng.lognormal(0, 0.5)


def conditional(slope=RHO, variance=1 - RHO**2):
    return hs.Gibbs(lambda x, rng: rng.normal(slope * x[1], variance**0.5), on=0)


def check(kernel, target, *draws, chains=2000, **options):
    return theory.check_invariance(
        kernel, target, *draws, chains=chains, false_alarm=FALSE_ALARM, rng=1, **options
    )


@pytest.mark.parametrize(
    ("kernel", "target"),
    [
        (hs.Proposal(stretch, lambda y, x: -np.log(y[0]) - 2 * np.log(y[0] / x[0]) ** 2), POSITIVE),
        (conditional(), PAIR),
        (hs.Langevin(0.8), PAIR),
        (hs.RandomScan([hs.Gibbs(on=0), hs.Slice(1, on=1)]), PAIR),
        (hs.RandomWalk(), hs.targets.StudentT([0, 0, 0], df=1)),
        (hs.RandomWalk(1), hs.targets.GaussianMixture([-3, 3], weights=[1, 4])),
        (hs.RandomWalk(1), hs.targets.Finite([[1, 2], [3, 4]])),
    ],
)
def test_a_correct_kernel_passes(kernel, target):
    assert check(kernel, target).passed


@pytest.mark.parametrize(
    ("kernel", "target"),
    [
        (hs.Proposal(stretch, symmetric=True), POSITIVE),
        (conditional(variance=1), PAIR),
        (conditional(slope=0, variance=1), PAIR),  # Both marginals stay right.
        (hs.Hastings(hs.RandomWalk(1), lambda x, y: min(1, np.exp(0.3 * (x @ x - y @ y)))), PAIR),
    ],
)
def test_a_wrong_kernel_fails(kernel, target):
    verdict = check(kernel, target)
    assert not verdict
    assert str(verdict).startswith(f"Failed: the kernel changes the law of {verdict.worst}")


def test_a_kernel_that_never_moves_does_not_pass():
    verdict = check(hs.RandomWalk(1e9), PAIR)
    assert (verdict.passed, verdict.p_value) == (False, 1)
    assert "moved" in str(verdict)


def test_false_alarms_are_no_commoner_than_stated():
    kernel, rng = hs.RandomWalk(1), np.random.default_rng(1)
    verdicts = [
        theory.check_invariance(kernel, PAIR, chains=1000, false_alarm=0.1, rng=rng)
        for _ in range(200)
    ]
    alarms = sum(not verdict for verdict in verdicts)
    assert stats.binom.sf(alarms - 1, len(verdicts), 0.1) > FALSE_ALARM


@pytest.mark.parametrize(
    "draws",
    [
        stats.norm(),
        lambda n, rng: rng.normal(size=n),
        np.sort(stats.norm.rvs(size=999, random_state=1)),
    ],
)
def test_draws_may_be_a_law_a_function_or_an_array(draws):
    assert check(hs.RandomWalk(2), lambda x: -0.5 * x @ x, draws)
    assert not check(hs.RandomWalk(2), lambda x: -0.2 * x @ x, draws)


def test_bad_draws_are_named():
    with pytest.raises(TypeError, match="draws is missing"):
        check(hs.RandomWalk(1), hs.targets.TruncatedGaussian(0, low=0))
    with pytest.raises(ValueError, match="at least 200"):
        check(hs.RandomWalk(1), PAIR, np.zeros((2, 500)))
    with pytest.raises(ValueError, match="not finite"):
        check(hs.RandomWalk(1), POSITIVE, stats.norm())
