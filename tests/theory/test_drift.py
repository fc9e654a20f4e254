import math

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings import theory
from invariance import unchecked


def test_the_baseball_constants_and_bound(baseball):
    bound = theory.drift_bound(baseball(), level=1)
    constants = bound.rate, bound.offset, bound.epsilon, bound.start
    assert constants == pytest.approx((0.000288225, 0.161425, 0.0655827, 0), rel=2e-6)
    assert bound.at([100, 140], r=0.5) == pytest.approx([0.0351638, 0.00877259], rel=2e-6)
    assert bound.steps(0.01, r=0.5) == 137
    assert theory.drift_bound(baseball(), baseball().y, level=1).start == pytest.approx(0.08222)


def test_optimising_the_level_and_r(baseball):
    bound = theory.drift_bound(baseball(), level=0.68)
    assert (bound.epsilon, bound.at(109, 0.347)) == pytest.approx((0.120801, 0.009593), rel=1e-4)
    best = theory.drift_bound(baseball())
    assert (best.steps(0.01), best.vacuous) == (109, False)
    assert (best.level, best.best_r(109)) == pytest.approx((0.68, 0.347), abs=0.01)


def test_a_vacuous_bound_says_so(baseball):
    bound = theory.drift_bound(baseball(2, 0.005))
    assert bound.rate == pytest.approx(0.798469)
    assert bound.level > 1.60199
    assert 0 < bound.epsilon < 1.2e-24
    assert bound.vacuous
    assert "vacuous" in str(bound)
    with pytest.warns(theory.VacuousBoundWarning):
        assert 1e24 < bound.steps(0.01) < math.inf
    with pytest.warns(theory.VacuousBoundWarning):
        assert theory.DriftBound(0.5, 1, 5, 0).steps(0.01) == math.inf


@pytest.mark.parametrize("seed", range(20))
def test_no_r_beats_the_chosen_one(seed):
    rate, offset, excess, epsilon, start = np.random.default_rng(seed).random(5)
    level = 2 * offset / (1 - rate) + 10 * excess
    bound = theory.DriftBound(rate, offset, level, epsilon, start)
    k, r = bound.steps(0.01), np.geomspace(1e-4, 0.9999, 20_000)
    eta, gamma = (1 + 2 * offset + rate * level) / (1 + level), 1 + 2 * (rate * level + offset)
    with np.errstate(over="ignore"):
        drift = (eta ** (1 - r) * gamma**r) ** k * (1 + offset / (1 - rate) + start)
    assert bound.at(k) == pytest.approx(np.min((1 - epsilon) ** (r * k) + drift), rel=1e-4)
    assert bound.at(k) <= 0.01 < bound.at(k - 1)


@pytest.mark.parametrize(("groups", "a", "b"), [(2, 0.1, 1), (7, 1, 30), (3000, 2, 5000)])
def test_the_constants_hold_for_other_data(groups, a, b):
    y = np.random.default_rng(1).normal(size=groups) * 0.01
    target = hs.targets.HierarchicalNormal(y, variance=1e-3, a=a, b=b)
    bound, shape = theory.drift_bound(target), a + (groups - 1) / 2
    narrow, wide = (stats.invgamma(shape, scale=b + extra) for extra in (0, bound.level / 2))
    A = narrow.ppf((np.arange(20_000) + 0.5) / 20_000)
    shared = (
        np.minimum(wide.pdf(A) / narrow.pdf(A), 1) * 2 * stats.norm.sf((bound.level / A) ** 0.5)
    )
    assert bound.epsilon == pytest.approx(shared.mean(), rel=1e-3)
    assert bound.rate == pytest.approx(np.mean((1 + A / 1e-3) ** -2), rel=0.01)


@pytest.mark.parametrize("offset", [0, 1, 100])
def test_the_real_sampler_obeys_the_drift_condition(baseball, offset):
    target = baseball(2, 0.005)
    centre, bound = target.y.mean(), theory.drift_bound(target)
    starts = np.tile([*np.full(18, centre + offset), 0, 1], (4000, 1))
    theta = unchecked(target, starts, draws=1, warmup=0, rng=1)["theta"]
    after, allowed = (
        np.sum((theta - centre) ** 2, axis=2),
        bound.rate * 18 * offset**2 + bound.offset,
    )
    assert after.mean() < allowed + 4 * stats.sem(after, axis=None)  # False alarms: 3e-5.
    assert offset < 100 or after.mean() > 0.99 * allowed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 1, 9, 0.1), "rate must be below 1"),
        ((0.5, 1, 4, 0.1), "level must exceed"),
        ((0.5, -1, 9, 0.1), "offset"),
        ((0.5, 1, 9, 1.1), "epsilon"),
        ((0.5, 1, 9, 0.1, np.nan), "start"),
    ],
)
def test_bad_constants_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        theory.DriftBound(*arguments)
