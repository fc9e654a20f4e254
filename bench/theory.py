"""The speed of couplings, the stairway and exact analysis, in processor seconds."""

import numpy as np

import hastings as hs
from timing import best_seconds

AVERAGES = [0.395, 0.375, 0.355, 0.334, 0.313, 0.313, 0.291, 0.269, 0.247, 0.247]
AVERAGES += [0.224] * 5 + [0.200, 0.175, 0.148]


def baseball_pairs(a, b, lag):
    target = hs.targets.HierarchicalNormal(AVERAGES, variance=0.00434, a=a, b=b)
    hs.theory.coupling_bound(target, {"theta": np.mean(AVERAGES)}, lag=lag, pairs=10**5, rng=1)


def walk_pairs():
    hs.theory.coupling_bound(hs.targets.Gaussian(0), 10, hs.RandomWalk(0.5), 150, 10**5, rng=1)


def analysis(shape, kernel):
    target = hs.targets.Finite(np.random.default_rng(1).lognormal(size=shape))
    chain = hs.theory.analyse(hs.theory.transition_matrix(kernel, target, sparse=True), target)
    first = hs.theory.states(target)[:, 0]
    return chain.reversible, chain.period, chain.spectral_gap, chain.asymptotic_variance(first)


SITES = [hs.Gibbs(on=i) for i in range(4)]
CASES = {
    "1e5 baseball pairs, prior (-1, 2), lag 1": lambda: baseball_pairs(-1, 2, 1),
    "1e5 baseball pairs, prior (2, 0.005), lag 50": lambda: baseball_pairs(2, 0.005, 50),
    "1e5 random-walk pairs, lag 150": walk_pairs,
    "1e8 stairway steps, 1000 chains": lambda: hs.theory.stairway(10**5, 1000, rng=1),
    "1e8 stairway steps, one chain": lambda: hs.theory.stairway(10**8, 1, rng=1),
    "the stairway's law after 1e5 steps": lambda: hs.theory.stairway_law(10**5),
    "1e4 states, random scan": lambda: analysis((10,) * 4, hs.RandomScan(SITES)),
    "1e4 states, random walk on a line": lambda: analysis(10**4, hs.RandomWalk(2)),
}

if __name__ == "__main__":
    print(f"instruction set: {hs.instruction_set}")
    for name, case in CASES.items():
        print(f"{name}: {best_seconds(case, rounds=3)[0]:.2f} s")
