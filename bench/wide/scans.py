"""What a random scan gains from adapting its selection probabilities, in 50 dimensions."""

import numpy as np

import hastings as hs
from bench.harness import timed
from bench.report import Table, figure

DIM, CHAINS, DRAWS = 50, 16, 2000


def efficiency(cov: np.ndarray, probabilities: str | None, thin: int) -> np.ndarray:
    """The least ESS per kept update, and per second of the whole call."""
    target = hs.targets.Gaussian(np.zeros(DIM), cov)
    scan = hs.RandomScan([hs.Gibbs(on=i) for i in range(DIM)], probabilities)
    result, seconds = timed(
        hs.sample, target, kernel=scan, chains=CHAINS, draws=DRAWS, thin=thin, threads=1, rng=1
    )
    ess = hs.diagnostics.mixing(result["x"]).ess_bulk.min()
    return ess / np.array([CHAINS * DRAWS * thin, seconds])


def tables() -> list[Table]:
    pair, star = np.eye(DIM), np.eye(DIM)
    pair[0, 1] = pair[1, 0] = 0.99
    star[0, 1:] = star[1:, 0] = 1 / 7.01
    # Each scan is thinned to under its autocorrelation time, so thinning hides no difference.
    cases = [
        ("One pair correlated at 0.99", pair, 2000, 150),
        ("A star", star, 4000, 400),
        ("Independent coordinates", np.eye(DIM), 40, 40),
    ]
    rows = []
    for name, cov, uniform_thin, adaptive_thin in cases:
        gains = efficiency(cov, "adaptive", adaptive_thin) / efficiency(cov, None, uniform_thin)
        rows.append([name, *(f"{figure(gain)}×" for gain in gains)])
    header = ["Adaptive over uniform scan", "Least ESS per update", "Per second, with warm-up"]
    return [Table("scans", header, rows)]
