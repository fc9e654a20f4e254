import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hastings import theory

METROPOLIS = [[0, 1 / 2, 1 / 2], [1 / 4, 1 / 2, 1 / 4], [1 / 6, 1 / 6, 2 / 3]]
BARKER = np.array([[4, 6, 6], [3, 10, 3], [2, 2, 12]]) / 16
G1 = np.array([[2 / 3, 0, 1 / 3, 0], [0, 1 / 4, 0, 3 / 4]] * 2)
G2 = np.repeat([[4 / 5, 1 / 5, 0, 0], [0, 0, 2 / 5, 3 / 5]], 2, axis=0)
THREE, FOUR = ([1, 2, 3], [0, 1, 2]), ([4, 1, 2, 3], [0, 1, 1, 2])
PAIR = np.array([1, -1])


@pytest.mark.parametrize(
    ("P", "case", "defect", "others", "variance", "distances"),
    [
        (METROPOLIS, THREE, 0, (1 + PAIR * 13**0.5) / 12, 67 / 81, [1 / 6, 1 / 24, 1 / 72]),
        (BARKER, THREE, 0, (5 + PAIR * 13**0.5) / 16, 313 / 243, [1 / 8, 7 / 128, 29 / 1024]),
        (G1 @ G2, FOUR, 4 / 75, [1 / 6, 0, 0], 583 / 500, [1 / 6, 1 / 36, 1 / 216]),
        ((G1 + G2) / 2, FOUR, 0, [*0.5 + PAIR / 24**0.5, 0], 3.974, [1 / 3, 7 / 30, 59 / 360]),
        (G1 @ G2 @ G1, FOUR, 0, [1 / 6, 0, 0], 331 / 375, [1 / 15, 1 / 90, 1 / 540]),
    ],
)
def test_small_chains_match_exact_arithmetic(P, case, defect, others, variance, distances):
    weights, h = case
    law = np.divide(weights, sum(weights))
    chain = theory.analyse(P, weights)
    assert (chain.invariant, chain.irreducible, chain.harris_recurrent) == (True, True, True)
    assert (chain.reversible, chain.period) == (defect == 0, 1)
    assert chain.stationary == pytest.approx(law)
    assert chain.balance_defect == pytest.approx(defect, abs=1e-15)
    assert chain.eigenvalues == pytest.approx([1, *others], abs=1e-7)
    assert chain.spectral_gap == pytest.approx(1 - others[0])
    assert chain.asymptotic_variance(h) == pytest.approx(variance)
    assert chain.autocorrelation_time(h) == pytest.approx(
        variance / np.cov(h, aweights=law, ddof=0)
    )
    assert chain.total_variation(3, start=0)[1:] == pytest.approx(distances)
    assert chain.mixing_time(distances[1] * 1.001, start=0) == 2


def test_another_target_is_not_invariant():
    chain = theory.analyse(METROPOLIS, [1, 1, 1])
    assert (chain.invariant, chain.reversible) == (False, False)
    assert chain.invariance_defect == pytest.approx(7 / 36)


def test_a_flip_is_periodic():
    chain = theory.analyse([[0, 1], [1, 0]])
    assert (chain.period, chain.absolute_gap, chain.mixing_time()) == (2, 0, math.inf)
    assert chain.spectral_gap == pytest.approx(2)
    assert chain.asymptotic_variance([0, 1]) == pytest.approx(0)
    assert (chain.mixing_time(start=0), chain.mixing_time(start=[1, 1])) == (math.inf, 0)


def test_period_is_the_common_divisor_of_cycle_lengths():
    P = np.roll(np.eye(9), 1, axis=1)
    P[5, [0, 6]] = 0.5
    assert theory.analyse(P).period == 3


def test_harmonic_functions_are_the_gamblers_chances():
    P = (np.eye(5, k=1) + np.eye(5, k=-1)) / 2
    P[[0, 4]] = np.eye(5)[[0, 4]]
    chain = theory.analyse(P)
    assert [c.tolist() for c in chain.closed_classes] == [[0], [4]]
    assert chain.transient_states.tolist() == [1, 2, 3]
    assert chain.harmonic_functions == pytest.approx(np.linspace([1, 0], [0, 1], 5).T)
    assert (chain.harris_recurrent, chain.spectral_gap, chain.mixing_time()) == (False, 0, math.inf)
    with pytest.raises(ValueError, match="2 closed classes"):
        chain.asymptotic_variance(np.arange(5))


def test_one_closed_class_need_not_be_irreducible():
    chain = theory.analyse([[0.5, 0.5], [0, 1]])
    assert (chain.harris_recurrent, chain.irreducible) == (True, False)
    assert chain.mixing_time(0.01) == 7


@pytest.mark.parametrize("back", [0, 1])
def test_rare_moves_are_not_lost_to_rounding(back):
    rates = np.array([1e-30, 2e-30, 4e-30])
    moves = rates[:, None] * (np.roll(np.eye(3), 1, axis=1) + back * np.roll(np.eye(3), 2, axis=1))
    chain = theory.analyse(np.eye(3) + moves)
    assert chain.stationary == pytest.approx(np.array([4, 2, 1]) / 7)
    assert chain.reversible == bool(back)


@pytest.mark.parametrize("seed", range(20))
def test_random_chains_agree_with_matrix_powers(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 9)
    P = rng.random((size, size)) * (rng.random((size, size)) < 0.3) + np.eye(size)
    P /= P.sum(axis=1, keepdims=True)
    chain, limit = theory.analyse(P), np.linalg.matrix_power(P, 2**20)
    assert chain.harmonic_functions.T @ chain.stationary_laws == pytest.approx(limit, abs=1e-8)
    if chain.harris_recurrent:
        steps = chain.mixing_time(0.05)
        assert np.argmax(chain.total_variation(steps + 1) <= 0.05) == steps
        h = rng.normal(size=size)
        h -= limit[0] @ h
        series = np.linalg.solve(np.eye(size) - P + limit, h)
        assert chain.asymptotic_variance(h) == pytest.approx(limit[0] @ (h * (2 * series - h)))


def test_ten_thousand_states_on_a_cycle():
    size = 10_000
    turn = sparse.eye(size, k=1) + sparse.eye(size, k=1 - size)
    chain = theory.analyse(sparse.eye(size) / 2 + (turn + turn.T) / 4, np.ones(size))
    gap = np.sin(np.pi / size) ** 2
    assert (chain.invariant, chain.reversible, chain.irreducible) == (True, True, True)
    assert (chain.spectral_gap, chain.absolute_gap) == pytest.approx((gap, gap), rel=1e-5)
    slowest = np.cos(2 * np.pi * np.arange(size) / size)
    assert chain.autocorrelation_time(slowest) == pytest.approx(2 / gap - 1, rel=1e-5)
    with pytest.raises(ValueError, match="Give a start"):
        chain.total_variation(10**6)


def test_a_large_irreversible_chain_agrees_with_its_factors():
    factor = np.array([[0.5, 0.4, 0.1], [0.1, 0.6, 0.3], [0.6, 0.1, 0.3]])
    parts = [
        sparse.kron(sparse.kron(sparse.eye(3**k), factor), sparse.eye(3 ** (6 - k)))
        for k in range(7)
    ]
    chain, small = theory.analyse(sum(parts) / 7), theory.analyse(np.eye(3) * 6 / 7 + factor / 7)
    assert not chain.reversible
    assert chain.stationary.reshape(3, -1).sum(axis=1) == pytest.approx(small.stationary)
    assert chain.spectral_gap == pytest.approx(small.spectral_gap)
    assert chain.absolute_gap == pytest.approx(small.absolute_gap)
    variance = small.asymptotic_variance([0, 1, 2])
    assert chain.asymptotic_variance(np.arange(3**7) % 3) == pytest.approx(variance)
    steps = chain.mixing_time(start=5)
    assert np.argmax(chain.total_variation(steps + 1, start=5) <= 0.25) == steps


@pytest.mark.parametrize("held", [pd.DataFrame, np.float32, np.asfortranarray, sparse.coo_array])
def test_matrices_come_as_users_hold_them(held):
    chain = theory.analyse(held(np.array(METROPOLIS)))
    assert chain.stationary == pytest.approx(np.array([1, 2, 3]) / 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.analyse([[1, 0]]), "square"),
        (lambda: theory.analyse(np.transpose(METROPOLIS)), "row 0 sums to"),
        (lambda: theory.analyse([[2, -1], [0, 1]]), r"P\[0, 1\] is -1"),
        (lambda: theory.analyse([[np.nan]]), "finite"),
        (lambda: theory.analyse(sparse.eye(10**6)), "limit"),
        (lambda: theory.analyse(BARKER, [1, 2]), "target has 2 values"),
        (lambda: theory.analyse(BARKER).invariant, r"analyse\(P, target\)"),
        (lambda: theory.analyse(BARKER).total_variation(2, start=3), "start"),
        (lambda: theory.analyse(BARKER).mixing_time(0), "tolerance"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
