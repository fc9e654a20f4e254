"""How often the error bars cover the truth."""

import scipy.stats

import hastings as hs
from bench.report import Table

LAW, RUNS = scipy.stats.loggamma(2.0), 2000


def covered(kernel: hs.RandomWalk | None) -> str:
    target, truth = hs.targets.Product(LAW, 2), LAW.mean()
    results = (hs.sample(target, kernel=kernel, rng=seed, threads=1) for seed in range(RUNS))
    estimates = (result.expectation(lambda x: x[..., 0]) for result in results)
    share = sum(abs(e.value - truth) < 1.96 * e.error for e in estimates) / RUNS
    return f"{share:.1%} ± {(share * (1 - share) / RUNS) ** 0.5:.1%}"


def tables() -> list[Table]:
    rows = [["The default", covered(None)], ["`RandomWalk()`", covered(hs.RandomWalk())]]
    return [Table("coverage", ["Kernel", f"Of {RUNS:,} intervals of ±1.96 errors, covering"], rows)]
