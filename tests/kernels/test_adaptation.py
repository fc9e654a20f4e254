"""Learned random walks, and what may happen once warm-up is over."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from invariance import unchecked
from posteriors import assert_marginals, standard_normal
from runs import black_box

SCALES = np.arange(1.0, 11)
COV = np.outer(SCALES, SCALES) * 0.9 ** abs(np.subtract.outer(SCALES, SCALES))


@pytest.mark.parametrize(
    ("dim", "options", "acceptance", "rate"),
    [
        (1, {}, "metropolis", 0.44),
        (1, {"increments": "bactrian"}, "metropolis", 0.30),
        (50, {}, "metropolis", 0.238),
        (50, {}, "barker", 0.159),
    ],
)
def test_scale_is_tuned_to_the_optimal_rate(dim, options, acceptance, rate):
    kernel = hs.Hastings(hs.RandomWalk(adapt="scale", **options), acceptance)
    result = unchecked(
        hs.targets.Product(stats.logistic(3, 50), dim),
        kernel=kernel,
        warmup=4000,
        draws=4000,
        rng=1,
    )
    moved = np.any(np.diff(result["x"], axis=1) != 0, axis=-1).mean()
    assert moved == pytest.approx(rate, abs=0.02)
    assert result.plan.entries[0].values["acceptance"] == pytest.approx(moved, abs=0.01)


def test_fixed_scale_has_its_exact_acceptance_rate():
    kernel = hs.RandomWalk(2.38 / np.sqrt(10))
    result = hs.sample(hs.targets.Gaussian(np.zeros(10)), kernel=kernel, draws=100, thin=200, rng=1)
    assert result.plan.entries[0].values["acceptance"] == pytest.approx(0.26153, abs=0.004)


@pytest.mark.parametrize(
    "kernel",
    [
        hs.RandomWalk(),
        hs.RandomWalk(adapt="robust"),
        hs.Independence(),
        hs.Directional(),
        hs.Directional("gibbs"),
    ],
)
def test_learned_kernels_follow_correlations(kernel):
    result = hs.sample(hs.targets.Gaussian(np.zeros(10), COV), kernel=kernel, rng=1)
    assert_marginals(result, {i: stats.norm(0, scale) for i, scale in enumerate(SCALES)})
    assert result["x"].shape[1] * result.plan.thin * result.plan.chains < 80_000


@pytest.mark.parametrize("adapt", ["covariance", "robust", "scale"])
def test_adaptation_survives_500_rejections(adapt):
    calls = iter(range(10**7))
    target = black_box(lambda x: -np.inf if 4 <= next(calls) < 2500 else standard_normal(x))
    result = hs.sample(target, np.eye(4, 2), kernel=hs.RandomWalk(adapt=adapt), rng=1)
    assert_marginals(result, {0: stats.norm, 1: stats.norm})


@pytest.mark.parametrize(
    "kernel", [hs.RandomWalk(), hs.RandomWalk(adapt="robust"), hs.Directional()]
)
def test_tuning_stops_with_warm_up(kernel):
    target = hs.targets.Gaussian(np.zeros(10), COV)
    short, long = (
        unchecked(target, kernel=kernel, warmup=300, draws=draws, rng=1).plan for draws in (1, 2000)
    )
    assert max(long.adaptation_steps) == 300
    np.testing.assert_array_equal(short.entries[0].values["scale"], long.entries[0].values["scale"])


@pytest.mark.parametrize(
    "kernel",
    [
        *(
            hs.RandomWalk(adapt=rule, keep_adapting=True)
            for rule in ("covariance", "robust", "scale")
        ),
        hs.Directional(keep_adapting=True),
    ],
)
def test_continued_adaptation_is_bounded_on_a_target_that_runs_away(kernel):
    flat = black_box(lambda x: np.zeros(len(x)), vectorized=True)
    plan = unchecked(
        flat, [0, 0], kernel=kernel, chains=4, warmup=30, draws=50, thin=200, rng=1
    ).plan
    scales = plan.entries[0].history["scale"][np.array(plan.adaptation_steps) >= 30]
    assert 2 < scales[-1].max() / scales[0].max() <= 1.001e6  # Scale and shape have 1000 each.
