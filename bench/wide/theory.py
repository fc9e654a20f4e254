"""`hs.theory`: couplings, the stairway, exact analysis and bounds."""

from functools import partial

import numpy as np

import hastings as hs
from bench.harness import best_seconds
from bench.report import Table, figure
from hastings import theory

# The batting averages of Efron and Morris (1975).
AVERAGES = [0.395, 0.375, 0.355, 0.334, 0.313, 0.313, 0.291, 0.269, 0.247, 0.247]
AVERAGES += [0.224] * 5 + [0.200, 0.175, 0.148]


def baseball_pairs(a: float, b: float, lag: int, pairs: int) -> None:
    target = hs.targets.HierarchicalNormal(AVERAGES, variance=0.00434, a=a, b=b)
    theory.coupling_bound(target, {"theta": np.mean(AVERAGES)}, lag=lag, pairs=pairs, rng=1)


def walk_pairs(pairs: int) -> None:
    theory.coupling_bound(hs.targets.Gaussian(0), 10, hs.RandomWalk(0.5), 150, pairs, rng=1)


def analyse(shape: tuple[int, ...], kernel: object) -> object:
    target = hs.targets.Finite(np.random.default_rng(1).lognormal(size=shape))
    chain = theory.analyse(theory.transition_matrix(kernel, target, sparse=True), target)
    first = theory.states(target)[:, 0]
    return chain.reversible, chain.period, chain.spectral_gap, chain.asymptotic_variance(first)


def analyse_scan(states: int) -> object:
    sites = round(np.log10(states))
    return analyse((10,) * sites, hs.RandomScan([hs.Gibbs(on=i) for i in range(sites)]))


def drift_bound(groups: int) -> object:
    y = np.resize(AVERAGES, groups)
    return theory.drift_bound(hs.targets.HierarchicalNormal(y, variance=0.00434, a=-1, b=2))


def scan_probabilities(dim: int) -> object:
    return theory.scan_probabilities(np.cov(np.random.default_rng(1).normal(size=(dim, 2 * dim))))


# Each is timed at a tenth of its usual size, at that size, and at ten times it.
CASES = [
    ("Coupled baseball pairs, prior (−1, 2), lag 1", 10**4, partial(baseball_pairs, -1, 2, 1)),
    ("The same, prior (2, 0.005), lag 50", 10**4, partial(baseball_pairs, 2, 0.005, 50)),
    ("Coupled random-walk pairs, lag 150", 10**4, walk_pairs),
    ("Stairway steps of each of 1000 chains", 10**4, lambda n: theory.stairway(n, 1000, rng=1)),
    ("Stairway steps of one chain", 10**6, lambda n: theory.stairway(n, 1, rng=1)),
    ("Steps of the stairway's exact law", 10**4, theory.stairway_law),
    ("States of a random scan, analysed", 1000, analyse_scan),
    ("States of a walk on a line, analysed", 1000, lambda n: analyse((n,), hs.RandomWalk(2))),
    ("Means in the best drift bound", 180, drift_bound),
    ("Dimensions of the best scan probabilities", 30, scan_probabilities),
]


def tables() -> list[Table]:
    rows = []
    for name, usual, work in CASES:
        sizes = (partial(work, size) for size in (usual // 10, usual, 10 * usual))
        rows.append(
            [name, f"{usual:,}", *(figure(1e3 * s) for s in best_seconds(*sizes, rounds=2))]
        )
    return [Table("theory", ["Work", "Usual size", "A tenth", "Usual", "Ten times"], rows)]
