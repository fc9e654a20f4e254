"""Selection probabilities: the rules exactly, then as learned in a run."""

import numpy as np
import pytest

import hastings as hs
from hastings.selection import pseudo_gap, scan_probabilities, variance_probabilities
from invariance import unchecked
from posteriors import PAIR, STAR, assert_mean, correlated

SMALL_PAIR = correlated(3, {(0, 1): 0.9})


@pytest.mark.parametrize(
    ("cov", "best", "optimal", "uniform"),
    [
        (SMALL_PAIR, np.array([10, 10, 1]) / 21, 21, 30),
        (
            correlated(3, {(0, 1): 0.6, (0, 2): 0.7}),
            [0.481827, 0.227403, 0.290770],
            27.51314,
            30.63003,
        ),
        (PAIR, np.array([100, 100] + [1] * 48) / 248, 248, 5000),
        (STAR, [0.483961] + [0.010531] * 49, 1496.395, 17943.26),
    ],
)
def test_gap_probabilities(cov, best, optimal, uniform):
    units = np.geomspace(0.01, 100, len(cov))
    probabilities = scan_probabilities(cov * np.outer(units, units))
    assert probabilities == pytest.approx(best, abs=1e-6)
    assert 1 / pseudo_gap(cov, probabilities) == pytest.approx(optimal, rel=1e-6)
    assert 1 / pseudo_gap(cov) == pytest.approx(uniform, rel=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_no_other_probabilities_have_a_larger_gap_per_cost(seed):
    rng = np.random.default_rng(seed)
    root, blocks, costs = rng.normal(size=(6, 8)), [[4, 0], 1, [2, 3, 5]], rng.uniform(1, 9, 3)
    cov = root @ root.T
    best = scan_probabilities(cov, blocks, costs)
    gap = pseudo_gap(cov, best, blocks, costs)
    precision, rates = np.linalg.inv(cov), np.zeros((6, 6))
    for block, probability in zip(map(np.atleast_1d, blocks), best, strict=True):
        rates[np.ix_(block, block)] = probability * np.linalg.inv(precision[np.ix_(block, block)])
    assert gap == pytest.approx(np.linalg.eigvals(rates @ precision).real.min() / (best @ costs))
    for rival in best * np.exp(rng.normal(0, 0.05, (30, 3))):
        assert pseudo_gap(cov, rival, blocks, costs) <= gap * (1 + 1e-8)


def test_variance_probabilities():
    assert variance_probabilities(SMALL_PAIR) == pytest.approx(
        [0.448548, 0.448548, 0.102904], abs=1e-6
    )
    variances, c, times = np.array([1, 4, 9]), np.array([2, -1, 1]), np.array([1, 5, 30])
    weights = abs(c) * np.sqrt(times * variances + variances)
    found = variance_probabilities(variances, c, autocorrelation_times=times)
    assert found == pytest.approx(weights / weights.sum())


def scan(dim, *args, **options):
    return hs.RandomScan([hs.Gibbs(on=i) for i in range(dim)], *args, **options)


def learned(result):
    return result.plan.entries[0].values["probabilities"]


@pytest.mark.parametrize(
    ("rule", "best"),
    [
        ("adaptive", np.array([10, 10, 1]) / 21),
        ("variance", [0.448548, 0.448548, 0.102904]),
        (hs.VarianceRule([1, 0, 4]), np.array([19**-0.5 * 10, 19**-0.5 * 9, 4]) / (19**0.5 + 4)),
    ],
)
def test_weights_are_learned_and_floored(rule, best):
    result = hs.sample(
        hs.targets.Gaussian(np.zeros(3), SMALL_PAIR), kernel=scan(3, rule), warmup=5000, rng=1
    )
    assert learned(result) == pytest.approx(0.1 / 3 + 0.9 * np.array(best), abs=0.06)


def test_costly_updates_are_chosen_less():
    cov, costs = correlated(2, {(0, 1): 0.9}), [1, 25]
    result = hs.sample(
        hs.targets.Gaussian([0, 0], cov),
        kernel=scan(2, "adaptive", costs=costs),
        warmup=3000,
        rng=1,
    )
    assert learned(result) == pytest.approx(
        0.05 + 0.9 * scan_probabilities(cov, costs=costs), abs=0.03
    )


@pytest.mark.parametrize(
    ("cov", "least"),
    [(PAIR, 15), (STAR, 9), (np.eye(50), 0.9)],
    ids=["pair", "star", "independent"],
)
def test_learned_weights_raise_the_gap(cov, least):
    result = unchecked(
        hs.targets.Gaussian(np.zeros(50), cov),
        kernel=scan(50, "adaptive"),
        draws=10,
        thin=10_000,
        rng=1,
    )
    assert pseudo_gap(cov, learned(result)) / pseudo_gap(cov) > least


def test_any_rule_is_floored_and_its_changes_diminish():
    histories = []

    def fickle(history):
        histories.append(history)
        return np.eye(3)[len(histories) % 2] * 1e300

    kernel = scan(3, fickle, keep_adapting=True)
    result = hs.sample(
        hs.targets.Gaussian(np.zeros(3), SMALL_PAIR),
        kernel=kernel,
        warmup=0,
        draws=2000,
        thin=30,
        rng=1,
    )
    weights = result.plan.entries[0].history["probabilities"]
    assert [history.steps for history in histories] == list(result.plan.adaptation_steps)
    assert histories[-1].draws.shape == result["x"].shape
    assert weights.min() >= 0.1 / 3
    assert weights.sum(axis=1) == pytest.approx(1)
    changes = abs(np.diff(weights, axis=0)).max(axis=1)
    assert np.all(changes <= np.arange(3, len(changes) + 3) ** -0.6)
    assert changes[-1] > 0
    assert_mean(result["x"] ** 2, 1)


def test_scan_and_proposals_adapt_together():
    scales = np.array([1e-3, 1, 1e3])
    kernels = [hs.Hastings(hs.RandomWalk(keep_adapting=True), on=i) for i in range(3)]
    target = hs.targets.Gaussian(np.zeros(3), SMALL_PAIR * np.outer(scales, scales))
    result = hs.sample(
        target, kernel=hs.RandomScan(kernels, "adaptive", keep_adapting=True), ess=3000, rng=1
    )
    assert_mean((result["x"] / scales) ** 2, 1)
    assert learned(result)[2] < 0.15
    steps = [entry.values["scale"][0] for entry in result.plan.entries[1:]]
    assert steps == pytest.approx(2.43 * scales * np.sqrt([0.19, 0.19, 1]), rel=0.2)
    assert max(result.plan.adaptation_steps) > result.plan.warmup
