"""Raw speed: random-walk steps against a Numba loop, threads, and the cost of a callback."""

import time

import numba
import numpy as np

import hastings as hs
from timing import best_seconds


@numba.njit(fastmath=True)
def numba_walk(dim, steps, thin, rng):
    x, y, kept = np.zeros(dim), np.zeros(dim), np.empty((steps // thin, dim))
    current, scale = 0.0, 2.38 / np.sqrt(dim)
    for draw in range(len(kept)):
        for _ in range(thin):
            proposed = 0.0
            for i in range(dim):
                y[i] = x[i] + scale * rng.standard_normal()
                proposed -= 0.5 * y[i] * y[i]
            if -rng.standard_exponential() < proposed - current:
                x, y, current = y, x, proposed
        kept[draw] = x
    return kept


def walk(dim, steps, threads=1):
    target, kernel = hs.targets.Gaussian(np.zeros(dim), np.eye(dim)), hs.RandomWalk(2.38 / dim**0.5)
    hs.sample(
        target,
        kernel=kernel,
        chains=16,
        draws=25,
        thin=steps // 400,
        warmup=0,
        threads=threads,
        rng=1,
    )


def raw_steps(dim):
    steps, rng = 80_000_000 // dim, np.random.default_rng(1)
    ours, theirs = best_seconds(
        lambda: walk(dim, steps), lambda: numba_walk(dim, steps, steps // 400, rng)
    )
    rates = f"{steps / ours / 1e6:.1f} M steps/s, Numba {steps / theirs / 1e6:.1f}"
    print(f"random walk, d = {dim}: {rates}: {theirs / ours:.2f}x")


def threads():
    one, two = best_seconds(
        lambda: walk(10, 20_000_000, 1), lambda: walk(10, 20_000_000, 2), clock=time.perf_counter
    )
    print(f"two threads: {one / two:.2f}x")


def callback_overhead(name, **options):
    def log_density(x):
        return -0.5 * x.dot(x)

    def ours():
        return hs.sample(hs.Target(log_density, trace=False), np.ones(5), rng=1, **options)

    calls, point = ours().evaluations, np.ones(5)

    def bare():
        for _ in range(calls):
            log_density(point)

    with_us, alone = best_seconds(ours, bare)
    print(f"added to each call, {name}: {(with_us - alone) / calls * 1e6:.2f} us")


if __name__ == "__main__":
    print(f"instruction set: {hs.instruction_set}")
    raw_steps(10)
    raw_steps(100)
    threads()
    callback_overhead("random walk", kernel=hs.RandomWalk(1.0), draws=25_000, warmup=0)
    callback_overhead("default kernel", draws=25_000)
