"""Samplers written by hand for one problem each, and compiled by Numba."""

from typing import Any

import numba
import numpy as np

from bench.harness import Run, timed
from bench.workloads.models import JamesStein
from bench.workloads.walks import Walk


def _run(loop: Any, seed: int, *args: Any) -> Run:
    # The fastest of NumPy's generators.
    arguments = (np.random.Generator(np.random.SFC64(seed)), *args)
    _, compiling = timed(loop.compile, tuple(map(numba.typeof, arguments)))
    return Run(*timed(loop, *arguments), before=compiling)


@numba.njit(fastmath=True)
def _walk(rng, starts, scale, draws, thin):
    chains, dim = starts.shape
    kept = np.empty((chains, draws, dim))
    for chain in range(chains):
        x, y = starts[chain].copy(), np.empty(dim)
        current = -0.5 * np.sum(x * x)
        for draw in range(draws):
            for _ in range(thin):
                proposed = 0.0
                for i in range(dim):
                    y[i] = x[i] + scale * rng.standard_normal()
                    proposed -= 0.5 * y[i] * y[i]
                if -rng.standard_exponential() < proposed - current:
                    x, y, current = y, x, proposed
            kept[chain, draw] = x
    return kept


def walk(workload: Walk, seed: int) -> Run:
    return _run(_walk, seed, workload.starts(seed), workload.scale, workload.draws, workload.thin)


@numba.njit(fastmath=True)
def _gibbs(rng, y, sweeps):
    n, mu, variance, kept = len(y), y.mean(), y.var() - 1, np.empty((1, sweeps, 12))
    for sweep in range(sweeps):
        share, total, squares = variance / (variance + 1), 0.0, 0.0
        sd = np.sqrt(share)
        for i in range(n):
            theta = mu + share * (y[i] - mu) + sd * rng.standard_normal()
            total, squares = total + theta, squares + theta * theta
            if i < 10:
                kept[0, sweep, 2 + i] = theta
        mu = total / n + np.sqrt(variance / n) * rng.standard_normal()
        variance = (2 + (squares - 2 * mu * total + n * mu * mu) / 2) / rng.gamma(2 + n / 2)
        kept[0, sweep, 0], kept[0, sweep, 1] = mu, variance
    return kept


def james_stein(workload: JamesStein, seed: int, sweeps: int = 50_000) -> Run:
    return _run(_gibbs, seed, workload.y, sweeps)
