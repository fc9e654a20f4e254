import numpy as np
import pytest
from scipy import stats

from hastings import theory
from invariance import FALSE_ALARM


def test_transitions():
    up, down = theory.stairway_transitions(range(5), a=10)
    assert up == pytest.approx([0.45, 0.18, 0.45, 18 / 65, 0.45])
    assert down == pytest.approx([0, 0.05, 0.08, 0.05, 9 / 130])


@pytest.mark.parametrize(
    ("schedule", "steps", "mean", "sd", "quantiles", "at_zero"),
    [
        ("original", 100, 34.8322, 6.6439, [19, 35, 50], 9.640e-7),
        ("original", 1000, 391.7568, 18.8876, [348, 392, 435], 0),
        ("original", 10**4, 3514.240, 61.447, [3371, 3514, 3657], 0),
        ("original", 10**5, 31228.17, 200.61, [30761, 31228, 31695], 0),
        (None, 1000, 2.7932, 5.1824, [0, 1, 27], 0.317195),
        (None, 10**4, 4.0669, 10.3994, [0, 1, 53], 0.308136),
        (None, 10**5, 5.4137, 19.6982, [0, 1, 84], 0.305282),
        ("escaping", 10**5, 14983.70, 218.05, [14476, 14984, 15491], 0),
        ("returning", 10**6, 25.039, 155.08, [0, 1, 853], 0.295784),
    ],
)
def test_exact_law_of_the_height(schedule, steps, mean, sd, quantiles, at_zero):
    law = theory.stairway_law(steps, schedule)
    assert (law.mean, law.sd) == pytest.approx((mean, sd), rel=4e-5)
    assert law.quantile([0.01, 0.5, 0.99]).tolist() == quantiles
    assert law.probabilities[0] == pytest.approx(at_zero, rel=1e-4, abs=1e-50)
    if schedule is None:
        distance = {10**3: 0.0377, 10**4: 0.0128, 10**5: 0.0042}[steps]
        assert law.total_variation == pytest.approx(distance, abs=5e-5)


def agreement(heights, law):
    edges = np.unique(law.quantile(np.arange(0.05, 1, 0.05)))
    expected = np.diff(np.cumsum(law.probabilities)[edges], prepend=0, append=1) * len(heights)
    return stats.chisquare(np.bincount(np.searchsorted(edges, heights)), expected).pvalue


@pytest.mark.parametrize(
    "schedule", ["original", "escaping", "returning", None, 20, lambda n: 8 + np.sqrt(n)]
)
def test_the_gibbs_sampler_follows_the_recursion(schedule):
    heights = theory.stairway(1500, chains=10_001, schedule=schedule, rng=1)
    assert agreement(heights, theory.stairway_law(1500, schedule)) > FALSE_ALARM


def test_a_slightly_wrong_schedule_is_caught():
    heights = theory.stairway(1500, chains=10_001, schedule=20.2, rng=1)
    assert agreement(heights, theory.stairway_law(1500, 20)) < FALSE_ALARM


def test_one_run_tells_adaptive_from_fixed():
    assert theory.stairway(1000, 1, rng=1)[0] > 200 >= theory.stairway(1000, 1, None, rng=1)[0]
    adaptive, fixed = (theory.stairway_law(1000, s).probabilities for s in ("original", None))
    errors = adaptive[:201].sum(), fixed[201:].sum()
    assert errors == pytest.approx((1.4e-20, 1.2e-21), rel=0.05, abs=0)


def test_schedules():
    a = theory.original_schedule()([1000, 1001, 2093, 2094, 3285, 3286])
    assert a == pytest.approx(10 + np.log([1, 2, 2, 3, 3, 4]))
    assert theory.original_schedule()(10**5) == pytest.approx(13.36730)
    assert theory.escaping_schedule(10)([10, 11, 90, 91]).tolist() == [8, 16, 16, 24]


def test_the_returning_schedule_loses_its_drift():
    def a(k):
        return theory.returning_schedule(10)(10 + sum(4 + 2 * j for j in range(2, k + 1)))

    def drift(height, k):
        return np.subtract(*theory.stairway_transitions(height, a(k)))

    def worst(k):
        up, down = theory.stairway_transitions([2 * k - 3, 2 * k - 2], a(k))
        return up[0] - down[1]

    assert [worst(k) for k in (2, 3, 10)] == pytest.approx([0.010024, 0.003856, 0.000277], abs=1e-6)
    assert drift(47, 25) < 0.01 < drift(45, 24)
    assert drift(np.arange(1, 10**6), 51).max() < 0.01 < drift(np.arange(1, 10**6), 50).max()


def test_escape_bound():
    bounds = [theory.escape_bound(length) for length in (500, 1000, 2000)]
    assert bounds == pytest.approx([0.979471, 0.999595, 0.99999984], abs=5e-7)
    assert 1 - bounds[2] == pytest.approx(1.6e-7, abs=5e-9)
    assert theory.escape_bound(10) == 0


@pytest.mark.parametrize(("a", "stair"), [(10, 2), (16, 5), (60, 9)])
def test_the_height_outruns_the_walk_while_above_the_floor(a, stair):
    paths = theory.stairway_coupling(300, 400, a, rng=1, stair=stair, start=2 * stair)
    gains, above = np.diff(paths.heights - paths.walk), paths.heights[:, :-1] >= paths.floor
    assert (gains[above].min(), gains[above].max()) == (0, 1)
    drift = 4 / a - (2 * stair - 1) / (2 * stair**2 - 2 * stair + 1) / 2
    assert stats.ttest_1samp(np.diff(paths.walk).ravel(), drift).pvalue > FALSE_ALARM


def test_a_schedule_may_be_scalar_vectorised_or_listed():
    spellings = lambda n: max(8, n), lambda n: np.maximum(8, n), [8] * 8 + list(range(9, 51))
    first, *others = (theory.stairway(50, 30, schedule, rng=3).tolist() for schedule in spellings)
    assert others == [first, first]
    assert theory.stairway(50, 3, spellings[0], rng=3).tolist() == first[:3]
    assert theory.stairway(0, 2).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("schedule", "message"),
    [(7, "at least 8"), ([9, np.nan] * 5, "step 2"), ([9], "1 values"), ("fast", "one of")],
)
def test_bad_schedules_are_refused(schedule, message):
    with pytest.raises(ValueError, match=message):
        theory.stairway(10, schedule=schedule)


@pytest.mark.parametrize("schedule", ["original", 8])
def test_the_guard_stops_the_escape(schedule):
    """By the exact law, an unguarded chain is this low with probability under 1e-40."""
    assert theory.stairway_law(3000, schedule).probabilities[:400].sum() < 1e-40
    heights = theory.stairway(3000, 40, schedule, rng=1, guarded=True)
    assert 0 < heights.max() < 400
    assert np.median(heights) < 10
