"""Gibbs sampling: what adaptive selection gains, and sweeps against a Numba loop."""

import resource
import time

import numba
import numpy as np

import hastings as hs
from timing import best_seconds


def covariances():
    pair, star = np.eye(50), np.eye(50)
    pair[0, 1] = pair[1, 0] = 0.99
    star[0, 1:] = star[1:, 0] = 1 / 7.01
    return {"pair": pair, "star": star, "independent": np.eye(50)}


def efficiency(cov, probabilities, thin, seed):
    """The least ESS per kept update, and per second of the whole call."""
    scan = hs.RandomScan([hs.Gibbs(on=i) for i in range(len(cov))], probabilities)
    start = time.process_time()
    result = hs.sample(
        hs.targets.Gaussian(np.zeros(len(cov)), cov),
        kernel=scan,
        chains=16,
        draws=2000,
        thin=thin,
        threads=1,
        rng=seed,
    )
    seconds = time.process_time() - start
    ess = hs.diagnostics.mixing(result["x"]).ess_bulk.min()
    return ess / (16 * 2000 * thin), ess / seconds


def selection(name, cov, thins):
    uniform, adaptive = (
        np.mean([efficiency(cov, rule, thin, seed) for seed in range(3)], axis=0)
        for rule, thin in zip([None, "adaptive"], thins, strict=True)
    )
    per_update, per_second = adaptive / uniform
    print(f"adaptive scan, {name}: {per_update:.2f}x per update, {per_second:.2f}x per second")


@numba.njit(fastmath=True)
def numba_sweeps(y, sweeps, rng):
    groups, theta, kept = len(y), y.copy(), np.empty((sweeps, 2))
    for sweep in range(sweeps):
        total = squares = 0.0
        for value in theta:
            total += value
            squares += value * value
        mean = total / groups
        spread = (2 + 0.5 * (squares - total * mean)) / rng.standard_gamma(2 + (groups - 1) / 2)
        mu = mean + np.sqrt(spread / groups) * rng.standard_normal()
        shrink = 1 / (1 + spread)
        sd = np.sqrt(1 - shrink)
        for i in range(groups):
            theta[i] = shrink * mu + (1 - shrink) * y[i] + sd * rng.standard_normal()
        kept[sweep] = mu, spread
    return kept


def sweeps(groups):
    rng = np.random.default_rng(1)
    y, draws = rng.normal(0, 2**0.5, groups), max(20, 8_000_000 // groups)

    def ours():
        hs.sample(
            hs.targets.HierarchicalNormal(y),
            chains=16,
            draws=draws,
            warmup=0,
            keep=["mu", "A"],
            threads=1,
            rng=1,
        )

    (mine,) = best_seconds(ours, rounds=2)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    (theirs,) = best_seconds(lambda: numba_sweeps(y, 4 * draws, rng), rounds=2)
    mine, theirs = (
        seconds / (chains * draws * groups) * 1e9 for seconds, chains in [(mine, 16), (theirs, 4)]
    )
    print(
        f"K = {groups:,}: {mine:.2f} ns a site, Numba {theirs:.2f}: {theirs / mine:.2f}x; peak "
        f"{memory:.0f} MB"
    )


if __name__ == "__main__":
    for groups in 1000, 100_000, 1_000_000:
        sweeps(groups)
    thins = {"pair": (2000, 150), "star": (4000, 400), "independent": (40, 40)}
    for name, cov in covariances().items():
        selection(name, cov, thins[name])
