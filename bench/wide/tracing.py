"""The cost of a traced function: to trace it, and for each point, against calling it."""

from collections.abc import Callable
from typing import Any

import numpy as np

import hastings as hs
from bench.harness import best_seconds, isolated, peak_megabytes
from bench.report import Table, figure
from bench.workloads.functions import Garch, Gauss100, Line, Logistic


def trace(function: Callable, start: np.ndarray) -> Any:
    target = hs.Target(function)
    return target._trace(target._layout(len(start)), start)


def costs(workload: Any, count: int) -> list[str]:
    function, start = workload.log_density, workload.start
    points = np.random.default_rng(1).normal(start, 0.03, (count, len(start)))
    traced, few = trace(function, start), points[:200]
    seconds = best_seconds(
        lambda: trace(function, start),
        lambda: [function(point) for point in few],
        lambda: traced.value(points),
        lambda: traced.with_gradient(points),
    )
    units = [1e3, 1e9 / len(few), 1e9 / count, 1e9 / count]
    return [figure(value) for value in np.multiply(seconds, units)]


def memory(rows: int) -> list[str]:
    """The data are made in place, so that no temporary raises the peak before tracing does."""
    rng, workload = np.random.default_rng(1), Logistic()
    before = peak_megabytes()
    workload.design, workload.y = rng.normal(size=(rows, 25)), rng.random(rows).round()
    with_data = peak_megabytes()
    trace(workload.log_density, workload.start).with_gradient(workload.start)
    return [f"{rows:,}", figure(with_data - before), figure(peak_megabytes() - with_data)]


def tables() -> list[Table]:
    rows = [
        ["`line`", *costs(Line(), 100_000)],
        ["`gauss100`", *costs(Gauss100(), 10_000)],
        ["`logistic`", *costs(Logistic(), 5000)],
        ["GARCH: a Python loop of 200 steps", *costs(Garch(), 10_000)],
    ]
    header = ["Function", "Tracing, ms", "NumPy, ns", "Traced, ns", "With gradient, ns"]
    long = isolated("bench.wide.tracing:memory", 10**6)
    long_header = ["Rows of `logistic`", "Data, MB", "Added by tracing and a gradient, MB"]
    return [Table("tracing", header, rows), Table("tracing_memory", long_header, [long])]
