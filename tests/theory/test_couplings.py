"""Estimates are allowed four standard errors: a false alarm in 6 of 100,000 comparisons."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import hastings as hs
from hastings import theory
from invariance import unchecked

NORMAL, THREE = hs.targets.Gaussian(0), hs.targets.Finite([1, 2, 3])
BY_MATRIX = hs.Proposal.from_matrix([[0, 1 / 2, 1 / 2], [3 / 4, 0, 1 / 4], [1 / 2, 1 / 2, 0]])


def near(estimate, expected, own_error=0.0):
    return np.all(abs(estimate.value - expected) <= 4 * np.hypot(estimate.error, own_error))


@pytest.mark.parametrize(
    ("lag", "exact"),
    [(1, [1.444444, 0.444444, 0.152778, 0.055556]), (5, [0.837803, 0.251567, 0.083937, 0.030319])],
)
def test_the_bound_on_three_states(lag, exact):
    bound = theory.coupling_bound(THREE, [0], kernel=BY_MATRIX, lag=lag, pairs=200_000, rng=1)
    assert near(bound.at(range(4)), exact)
    assert bound.at(0).value == pytest.approx(np.ceil(bound.meeting_times / lag - 1).mean())
    assert bound.at(0).error == pytest.approx(stats.sem(np.ceil(bound.meeting_times / lag)))


def test_the_bound_for_a_random_walk():
    bound = theory.coupling_bound(
        NORMAL, 10, kernel=hs.RandomWalk(0.5), lag=150, pairs=40_000, rng=1
    )
    assert near(bound.at([40, 60, 80, 100]), [0.772, 0.294, 0.068, 0.013], 0.002)
    assert np.all(bound.at([40, 60]).value > [0.731, 0.277])


@pytest.mark.parametrize(
    ("prior", "start", "lag", "values", "errors", "steps"),
    [
        ((-1, 2), None, 1, [0.0788, 0.00073, 1e-5], [4e-4, 4e-5, 1e-5], [2]),
        ((-1, 2), None, 5, [0.0785, 0.00083, 2e-5], [4e-4, 5e-5, 1e-5], [2]),
        ((-1, 2), 100, 5, [1.000, 0.998, 0.077], [5e-4, 5e-4, 1e-3], [4]),
        ((2, 0.005), None, 50, [0.972, 0.832, 0.638], [1e-3, 1e-3, 2e-3], [14, 15, 16]),
    ],
)
def test_the_bound_for_the_baseball_data(baseball, prior, start, lag, values, errors, steps):
    target = baseball(*prior)
    init = {"theta": start or target.y.mean()}
    bound = theory.coupling_bound(target, init, lag=lag, pairs=100_000, rng=1)
    assert near(bound.at([1, 2, 3]), values, np.array(errors))
    assert bound.steps(0.01) in steps


def test_two_sweeps_do_where_the_theorem_needs_140(baseball):
    target = baseball()
    bound = theory.coupling_bound(target, target.y.mean(), pairs=20_000, rng=1)
    assert bound.steps(0.00877) == 2
    assert theory.drift_bound(target, level=1).steps(0.00878, r=0.5) == 140
    # After one sweep the distance is that of (A, mu), since theta given those is exact.
    first, scatter = stats.invgamma(7.5, scale=2), np.sum((target.y - target.y.mean()) ** 2)
    A, z = np.geomspace(0.02, 30, 1500)[:, None], np.linspace(-9, 9, 601)
    posterior = np.exp(-2 / A - scatter / (2 * (A + 0.00434))) * (A + 0.00434) ** -8.5
    posterior /= integrate.simpson(posterior[:, 0], x=A[:, 0])
    gap = first.pdf(A) * stats.norm.pdf(z) - posterior * stats.norm.pdf(
        z, 0, np.sqrt(1 + 0.00434 / A)
    )
    truth = integrate.simpson(integrate.simpson(abs(gap), x=z), x=A[:, 0]) / 2
    assert truth == pytest.approx(0.04056, abs=1e-5)
    assert bound.at(1).value > truth


@pytest.mark.parametrize(
    ("prior", "lag", "m", "truth", "uncorrected"),
    [((-1, 2), 1, 2, 0.393007, 0.3505), ((2, 0.005), 3, 5, 0.307926, 0.2890)],
)
def test_the_correction_removes_the_bias(baseball, prior, lag, m, truth, uncorrected):
    target = baseball(*prior)
    init = {"theta": target.y.mean()}
    estimate = theory.unbiased_estimate(
        target, init, lambda x: x[:, 0], lag=lag, k=0, m=m, pairs=100_000, rng=1
    )
    assert near(estimate, truth)
    assert estimate.error < 3e-4
    starts = np.tile([*[init["theta"]] * 19, 1], (5000, 1))
    plain = unchecked(target, starts, draws=m, warmup=0, rng=1)["theta"][..., 0]
    assert (init["theta"] + plain.mean() * m) / (m + 1) == pytest.approx(uncorrected, abs=0.002)


MEAN, COV = np.array([1.0, -1.0, 0.5]), np.array([[1, 0.6, 0.2], [0.6, 2, -0.5], [0.2, -0.5, 1]])
GAUSSIAN, SITES = hs.targets.Gaussian(MEAN, COV), [hs.Gibbs(on=i) for i in range(3)]


def powers(x):
    return np.hstack([x, x**2])


@pytest.mark.parametrize(
    ("kernel", "coupling"),
    [
        (hs.RandomWalk(cov=COV), None),
        (hs.RandomWalk(1.2), "maximal"),
        (hs.Hastings(hs.RandomWalk([1, 2, 1], increments="student_t", df=3), "barker"), None),
        (hs.RandomWalk(cov=COV, increments="uniform"), None),
        (
            hs.FixedScan(
                [hs.Hastings(hs.RandomWalk(2, increments="bactrian"), on=i) for i in range(3)]
            ),
            None,
        ),
        (hs.Independence(hs.targets.StudentT([0, 0, 0], 3, df=4)), None),
        (hs.FixedScan(SITES, "symmetric"), None),
        (hs.FixedScan(SITES, "permuted"), None),
        (hs.RandomScan([hs.Gibbs(on=[1, 0]), hs.Hastings(hs.RandomWalk(2), on=2)], [1, 3]), None),
    ],
)
def test_estimates_are_unbiased_from_far_away(kernel, coupling):
    estimate = theory.unbiased_estimate(
        GAUSSIAN,
        [3, 2, -2],
        powers,
        kernel=kernel,
        coupling=coupling,
        lag=3,
        k=0,
        m=2,
        pairs=40_000,
        rng=1,
    )
    assert near(estimate, np.append(MEAN, MEAN**2 + np.diag(COV)))
    assert estimate.error[:3].max() < 0.15  # The start is out by 2 or more.


@pytest.mark.parametrize(
    "kernel",
    [
        hs.Independence(stats.norm(1, 2)),
        hs.Proposal(
            lambda x, rng: rng.normal(x / 2 + 1, 2), lambda y, x: -((y - x / 2 - 1) ** 2) / 8
        ),
    ],
)
def test_proposals_written_in_python(kernel):
    estimate = theory.unbiased_estimate(
        lambda x: -0.5 * x @ x, 3, powers, kernel=kernel, lag=2, k=0, m=1, pairs=1500, rng=1
    )
    assert near(estimate, [0, 1])
    assert estimate.error[0] < 0.2


def test_a_truncated_gaussian_far_in_its_tail():
    target = hs.targets.TruncatedGaussian([0, 0], [[1, 0.8], [0.8, 1]], [40, -np.inf], [41, np.inf])
    estimate = theory.unbiased_estimate(target, [41, 0], lag=1, k=0, m=0, pairs=40_000, rng=1)
    assert near(estimate, stats.truncnorm(40, 41).mean() * np.array([1, 0.8]))
    assert estimate.error[0] < 1e-3


def test_single_site_updates_of_the_hierarchical_model(baseball):
    scan = hs.FixedScan([hs.Gibbs(on=name) for name in ("mu", "A", "theta")])
    estimate = theory.unbiased_estimate(
        baseball(), {"theta": 1, "A": 3}, kernel=scan, lag=1, k=0, m=0, pairs=100_000, rng=1
    )
    chosen = hs.Estimate(estimate.value[[0, 18, 19]], estimate.error[[0, 18, 19]])
    assert near(chosen, [0.3930074, 0.2656667, 0.3194117])


def test_an_integer_walk_with_no_upper_bound():
    target = hs.Target(
        lambda k: k[:, 0] * np.log(3) - special.gammaln(k[:, 0] + 1),
        bounds=[(0, None)],
        integer=True,
        vectorized=True,
    )
    estimate = theory.unbiased_estimate(
        target, 9, kernel=hs.RandomWalk(2), lag=2, k=0, m=0, pairs=20_000, rng=1
    )
    assert near(estimate, 3)


@pytest.mark.parametrize("coupling", ["maximal", "monotone"])
@pytest.mark.parametrize("sites", [4, 30])
def test_a_chain_of_spins(sites, coupling):
    target = hs.targets.Ising((sites,), 0.6, periodic=False)
    estimate = theory.unbiased_estimate(
        target,
        np.ones(sites),
        lambda s: np.column_stack([s[:, 0], s[:, 0] * s[:, 1]]),
        coupling=coupling,
        lag=1,
        k=0,
        m=1,
        pairs=20_000,
        rng=1,
    )
    assert near(estimate, [0, np.tanh(0.6)])


@pytest.mark.parametrize("coupling", ["maximal", "monotone"])
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_above_the_exact_distance(seed, coupling):
    target, walk = hs.targets.Finite(np.random.default_rng(seed).random(8) + 0.2), hs.RandomWalk(2)
    truth = theory.analyse(theory.transition_matrix(walk, target)).total_variation(8, start=0)
    bound = theory.coupling_bound(target, 0, kernel=walk, coupling=coupling, rng=1).at(range(9))
    assert np.all(truth <= bound.value + 4 * bound.error)
    assert bound.value[0] < 1


def test_reflected_proposals_meet_as_often_as_possible():
    """On a flat target every proposal is accepted, so pairs meet when their proposals do."""
    flat = hs.Target(lambda x: np.zeros(len(x)), vectorized=True)
    with pytest.warns(hs.ConvergenceWarning):
        bound = theory.coupling_bound(
            flat, [0, 0], hs.RandomWalk(1), 1, 100_000, rng=1, max_steps=1
        )
    expected = stats.chi(2).expect(lambda distance: 2 * stats.norm.cdf(-distance / 2))
    assert stats.binomtest(bound.pairs - bound.unmet, bound.pairs, expected).pvalue > 6e-5


def test_pairs_that_do_not_meet_are_reported():
    modes = hs.targets.GaussianMixture([-50, 50])
    options = {"kernel": hs.RandomWalk(2), "lag": 1, "pairs": 400, "max_steps": 200, "rng": 1}
    with pytest.warns(hs.ConvergenceWarning, match="of 400 pairs had not met"):
        bound = theory.coupling_bound(modes, [[-50], [50]], **options)
    assert 150 < bound.unmet < 250
    assert (bound.pairs, bound.at(10**6).value, bound.steps()) == (400, math.inf, math.inf)
    with pytest.warns(hs.ConvergenceWarning):
        assert np.isnan(theory.unbiased_estimate(modes, [[-50], [50]], k=0, **options).value)


@pytest.mark.parametrize(
    ("moves", "message"), [([[0, 1], [1, 0]], "period 2"), ([[1, 0], [0, 1]], "cannot reach")]
)
def test_pairs_that_meet_without_converging_are_reported(moves, message):
    with pytest.warns(hs.ConvergenceWarning, match=message):
        theory.coupling_bound(hs.targets.Finite([1, 1]), 0, hs.Proposal.from_matrix(moves), lag=2)


def test_a_missing_hastings_factor_shows_as_bias():
    kernel = hs.Proposal(lambda x, rng: rng.normal(1, 2), lambda y, x: 0.0)
    assert not near(theory.unbiased_estimate(NORMAL, 3, kernel=kernel, pairs=200, rng=1), 0)


def test_defaults_starts_and_seeds():
    def run(init, rng):
        return theory.unbiased_estimate(NORMAL, init, kernel=hs.RandomWalk(2), pairs=300, rng=rng)

    for init in None, lambda rng: rng.normal(5, 1), np.float32([[4], [5]]):
        assert near(run(init, 1), 0)
        assert run(init, 1).value == run(init, 1).value != run(init, 2).value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": hs.RandomWalk()}, "fixed"),
        ({"kernel": hs.Slice(1)}, "cannot be coupled"),
        ({"kernel": hs.Langevin(1)}, "cannot be coupled"),
        ({"kernel": hs.Gibbs(lambda x, rng: x)}, "cannot be coupled"),
        ({"kernel": hs.Gibbs(on=0)}, r"never moves x\[1\]"),
        ({"coupling": "monotone"}, "for this kernel"),
        ({"init": [0, 0]}, "2 coordinates"),
        ({"init": {"theta": 0}}, "theta"),
        ({"lag": 0}, "lag"),
        ({"pairs": 1}, "pairs"),
        ({"k": 5, "m": 4}, "m must be from 5"),
        ({"h": lambda x: x[0]}, "one value for each row"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        theory.unbiased_estimate(GAUSSIAN, **{"kernel": hs.RandomWalk(1), "pairs": 9} | options)
