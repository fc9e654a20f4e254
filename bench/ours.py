"""Our side of each comparison. Every time is of a whole `sample` call on one thread."""

from typing import Any

import numpy as np

import hastings as hs
from bench.harness import COLD_ESS, Run, side_by_side, timed
from bench.workloads.black_boxes import BlackBox
from bench.workloads.walks import Walk


def walk(workload: Walk, seed: int, threads: int = 1) -> Run:
    result, seconds = timed(
        hs.sample,
        hs.targets.Gaussian(np.zeros(workload.dim), np.eye(workload.dim)),
        workload.starts(seed),
        kernel=hs.RandomWalk(workload.scale),
        draws=workload.draws,
        thin=workload.thin,
        warmup=0,
        rng=seed,
        threads=threads,
    )
    return Run(result["x"], seconds, converged=result.converged)


def function(workload: Any, seed: int) -> Run:
    def sample(ess: int) -> hs.Result:
        return hs.sample(workload.log_density, workload.start, ess=ess, rng=seed, threads=1)

    (first, cold), (result, seconds) = timed(sample, COLD_ESS), timed(sample, workload.ess)
    return Run(result["x"], seconds, cold=cold, converged=first.converged and result.converged)


def model(workload: Any, seed: int) -> Run:
    """Keeps every variable, although the peers store only those that are scored."""

    def sample(ess: int) -> hs.Result:
        return hs.sample(workload.define(hs), ess=ess, rng=seed, threads=1)

    (first, cold), (result, seconds) = timed(sample, COLD_ESS), timed(sample, workload.ess)
    draws = side_by_side(workload.scored(result))
    return Run(draws, seconds, cold=cold, converged=first.converged and result.converged)


def black_box(workload: BlackBox, seed: int) -> Run:
    target = hs.Target(workload.log_density, trace=False)
    result, seconds = timed(hs.sample, target, workload.start, ess=COLD_ESS, rng=seed, threads=1)
    return Run(result["x"], seconds, evaluations=result.evaluations, converged=result.converged)
