"""The fixed costs: importing, calling back into Python, and a second thread."""

import subprocess
import sys
import time
from functools import partial
from typing import Any

import numpy as np

import hastings as hs
from bench import ours
from bench.harness import best_seconds
from bench.report import Table, figure
from bench.workloads.walks import Walk

FIRST_MODEL = "m = hs.Model(); m.latent('x', hs.Gamma(2, rate=1)); hs.sample(m, rng=1)"
STARTS = {
    "`import hastings`": "",
    "The same, and a first run of a function": "hs.sample(lambda x: -x @ x, [0], rng=1)",
    "The same, and a first run of a model": FIRST_MODEL,
    "The same, and `hs.theory`": "hs.theory",
}


def start_up() -> list[list[str]]:
    scripts = ["import numpy", *(f"import hastings as hs; {code}" for code in STARTS.values())]
    numpy, *seconds = best_seconds(
        *(partial(subprocess.check_call, [sys.executable, "-c", script]) for script in scripts)
    )
    return [
        [what, f"{figure(1e3 * (s - numpy))} ms"] for what, s in zip(STARTS, seconds, strict=True)
    ]


def callback_overhead(**options: Any) -> str:
    def log_density(x: np.ndarray) -> float:
        return -0.5 * x.dot(x)

    target, point = hs.Target(log_density, trace=False), np.ones(5)
    sample = partial(hs.sample, target, point, draws=25_000, rng=1, threads=1, **options)
    calls = sample().evaluations

    def bare() -> None:
        for _ in range(calls):
            log_density(point)

    with_us, alone = best_seconds(sample, bare)
    return f"{figure(1e9 * (with_us - alone) / calls)} ns"


def two_threads() -> str:
    walks = (partial(ours.walk, Walk(10, draws=50), 1, threads) for threads in (1, 2))
    one, two = best_seconds(*walks, clock=time.perf_counter)
    return f"{one / two:.2f}×"


def tables() -> list[Table]:
    walk = callback_overhead(kernel=hs.RandomWalk(1.0), warmup=0)
    rows = [
        *start_up(),
        ["Added to each call of a Python function by a random walk", walk],
        ["The same by the default kernel", callback_overhead()],
        ["Speed of `raw10` on two threads, by the wall clock", two_threads()],
    ]
    return [Table("engine", ["Work", "Measured"], rows)]
