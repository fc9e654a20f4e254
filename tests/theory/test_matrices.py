import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings import theory
from invariance import FALSE_ALARM

Q = [[0, 1 / 2, 1 / 2], [3 / 4, 0, 1 / 4], [1 / 2, 1 / 2, 0]]
THREE, FOUR = hs.targets.Finite([1, 2, 3]), hs.targets.Finite([[0.4, 0.1], [0.2, 0.3]])
FIRST, SECOND = hs.Gibbs(on=0), hs.Gibbs(on=1)
BY_MATRIX = hs.Proposal.from_matrix(Q)


def test_hastings_matrices_match_exact_arithmetic():
    metropolis = np.array([[0, 6, 6], [3, 6, 3], [2, 2, 8]]) / 12
    barker = np.array([[4, 6, 6], [3, 10, 3], [2, 2, 12]]) / 16
    for rule, expected in [
        ("metropolis", metropolis),
        ("barker", barker),
        (lambda r: min(1, r) / 2, (metropolis + np.eye(3)) / 2),
        (lambda x, y: 1.0, np.array(Q)),
    ]:
        found = theory.transition_matrix(hs.Hastings(BY_MATRIX, rule), THREE)
        assert found == pytest.approx(expected)


def test_gibbs_matrices_match_exact_arithmetic():
    first = np.array([[2 / 3, 0, 1 / 3, 0], [0, 1 / 4, 0, 3 / 4]] * 2)
    second = np.repeat([[4 / 5, 1 / 5, 0, 0], [0, 0, 2 / 5, 3 / 5]], 2, axis=0)
    for kernel, expected in [
        (FIRST, first),
        (
            hs.FixedScan([FIRST, SECOND]),
            np.array([[8, 2, 2, 3], [4, 1, 6, 9]] * 2) / ([[15], [20]] * 2),
        ),
        (hs.RandomScan([FIRST, SECOND]), (first + second) / 2),
        (hs.FixedScan([FIRST, SECOND], "symmetric"), first @ second @ first),
        (hs.FixedScan([FIRST, SECOND], "permuted"), (first @ second + second @ first) / 2),
    ]:
        assert theory.transition_matrix(kernel, FOUR) == pytest.approx(expected)


def test_degenerate_chains():
    flip, coin = hs.Proposal.from_matrix([[0, 1], [1, 0]]), hs.targets.Finite([1, 1])
    assert theory.analyse(theory.transition_matrix(flip, coin)).period == 2
    assert theory.transition_matrix(hs.Hastings(flip, "barker"), coin).tolist() == [[0.5] * 2] * 2
    apart = hs.targets.Finite(np.eye(2))
    chain = theory.analyse(theory.transition_matrix(hs.RandomScan([FIRST, SECOND]), apart), apart)
    assert [states.tolist() for states in chain.closed_classes] == [[0], [3]]
    assert (chain.invariant, chain.harris_recurrent) == (True, False)


def test_rounding_fakes_no_self_loop():
    weights = np.random.default_rng(1).random((3, 3))
    flows = np.block([[np.zeros((3, 3)), weights], [weights.T, np.zeros((3, 3))]])
    proposal = hs.Proposal.from_matrix(flows / flows.sum(axis=1, keepdims=True))
    P = theory.transition_matrix(proposal, hs.targets.Finite(flows.sum(axis=1)))
    assert theory.analyse(P).period == 2


def test_weights_that_depend_on_the_state_break_invariance():
    first, second = (theory.transition_matrix(kernel, FOUR) for kernel in (FIRST, SECOND))
    share = np.where(theory.states(FOUR)[:, :1] == 0, 0.9, 0.1)
    chain = theory.analyse(share * first + (1 - share) * second, FOUR)
    assert not chain.invariant
    assert chain.stationary == pytest.approx([0.08, 0.02, 0.36, 0.54])


GRID = hs.targets.Finite([[1, 5, 2, 0], [3, 1, 4, 2], [2, 6, 1, 3]])
SHIFTED = hs.Target(lambda x: -abs(x[:, 0] + 3.3), bounds=[(-5, -1)], integer=True, vectorized=True)
SPINS = hs.targets.Ising((3,), 0.5, field=0.2, periodic=False)
ON_ROWS = hs.Hastings(BY_MATRIX, on=0)
CASES = {
    "matrix": (ON_ROWS, GRID),
    "barker": (hs.Hastings(BY_MATRIX, "barker"), THREE),
    "g": (hs.Hastings(BY_MATRIX, lambda r: r / (1 + r) / 2), THREE),
    "reversed block": (
        hs.Hastings(hs.Proposal.from_matrix(stats.dirichlet([1] * 12).rvs(12, 1)), on=[1, 0]),
        GRID,
    ),
    **{
        name: (hs.RandomWalk([1.0, 1.7], increments=name), GRID)
        for name in ("normal", "uniform", "bactrian")
    },
    "student_t": (hs.RandomWalk(1.3, increments="student_t"), SHIFTED),
    "independence": (hs.Independence(stats.poisson(1.5)), GRID),
    "whole": (hs.Gibbs(), GRID),
    "enumerated": (hs.Gibbs(), SHIFTED),
    **{
        order: (hs.FixedScan([ON_ROWS, SECOND, hs.RandomWalk(1)], order), GRID)
        for order in ("forward", "symmetric", "permuted")
    },
    "nested": (hs.RandomScan([hs.FixedScan([SECOND, ON_ROWS]), FIRST, SECOND], [3, 1, 0]), GRID),
    "heat bath": (hs.FixedScan([hs.Gibbs(on=[0, 2]), SECOND]), SPINS),
    "bonded spins": (hs.Gibbs(on=[0, 1]), SPINS),
    "spin walk": (hs.RandomWalk(1.5), SPINS),
    "spin matrix": (ON_ROWS, SPINS),
}


def agreement(P, kernel, target, each=2000):
    """The p-value of real transitions from every state that has mass."""
    states = theory.states(target)
    live = np.flatnonzero(theory.state_space.States(target).law)
    starts = np.repeat(states[live], each, axis=0)
    ends = theory.short_runs.run(kernel, target, starts, draws=1, thin=1, rng=1)["x"][:, 0]
    counts = (ends[:, None] == states).all(axis=2).reshape(len(live), each, -1).sum(axis=1)
    expected = P[live]
    tails = stats.binom.cdf(counts, each, expected), stats.binom.sf(counts - 1, each, expected)
    return 2 * counts.size * np.minimum(*tails).min()


@pytest.mark.parametrize("name", CASES)
def test_simulated_transitions_follow_the_matrix(name):
    kernel, target = CASES[name]
    P = theory.transition_matrix(kernel, target)
    assert theory.analyse(P, target).invariant
    assert agreement(P, kernel, target) > FALSE_ALARM


@pytest.mark.parametrize(("name", "other"), [("forward", "permuted"), ("normal", "uniform")])
def test_the_matrix_of_a_similar_kernel_is_caught(name, other):
    assert agreement(theory.transition_matrix(*CASES[other]), *CASES[name]) < FALSE_ALARM


@pytest.mark.parametrize("seed", range(10))
def test_random_hastings_kernels_are_reversible_and_metropolis_is_best(seed):
    rng = np.random.default_rng(seed)
    target, h = hs.targets.Finite(rng.lognormal(0, 3, 6)), rng.normal(size=6)
    moves = rng.random((6, 6)) * (rng.random((6, 6)) < 0.6) + np.eye(6, k=1) + np.eye(6, k=-1)
    proposal = hs.Proposal.from_matrix(moves / moves.sum(axis=1, keepdims=True))
    metropolis, barker = (
        theory.analyse(theory.transition_matrix(hs.Hastings(proposal, rule), target), target)
        for rule in ("metropolis", "barker")
    )
    assert (metropolis.reversible, barker.reversible) == (True, True)
    assert metropolis.asymptotic_variance(h) < barker.asymptotic_variance(h)


def test_ten_thousand_states():
    target = hs.targets.Finite(np.ones((10,) * 4))
    scan = hs.RandomScan([hs.Gibbs(on=i) for i in range(4)])
    chain = theory.analyse(theory.transition_matrix(scan, target, sparse=True), target)
    assert (chain.reversible, chain.irreducible, chain.period) == (True, True, 1)
    assert chain.spectral_gap == pytest.approx(1 / 4)
    assert chain.autocorrelation_time(theory.states(target)[:, 0]) == pytest.approx(7)


@pytest.mark.parametrize(
    ("kernel", "target", "message"),
    [
        (hs.RandomWalk(1), hs.targets.Gaussian(0), "finitely many"),
        (hs.RandomWalk(1), lambda x: 0.0, "finitely many"),
        (hs.RandomWalk(1), hs.targets.Ising(40, 0.1), "limit"),
        (hs.RandomWalk(), GRID, "fixed"),
        (hs.RandomScan([FIRST, SECOND], "adaptive"), GRID, "fixed"),
        (hs.RandomWalk(cov=[[2, 1], [1, 2]]), GRID, "no computable matrix"),
        (hs.Proposal(lambda x, rng: x, symmetric=True), GRID, "no computable matrix"),
        (hs.Gibbs(lambda x, rng: 0, on=0), GRID, "no computable matrix"),
        (hs.Slice(1), GRID, "no computable matrix"),
        (hs.FixedScan([FIRST] * 30, "permuted"), GRID, "too many orders"),
        (BY_MATRIX, GRID, "3 rows"),
    ],
)
def test_what_has_no_matrix_is_refused(kernel, target, message):
    with pytest.raises(ValueError, match=message):
        theory.transition_matrix(kernel, target)
