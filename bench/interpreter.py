"""The cost of a traced function: to trace it, and for each point, against calling it."""

import resource

import numpy as np

import hastings as hs
from timing import best_seconds
from traced import gauss100, line, logistic

RNG = np.random.default_rng(0)


def long_logistic(rows=10**6):
    design, outcomes = RNG.normal(size=(rows, 25)), RNG.integers(2, size=rows).astype(float)

    def log_density(x):
        margin = design @ x
        return np.sum(outcomes * margin - np.logaddexp(0, margin)) - 0.5 * np.sum((x / 2.5) ** 2)

    return log_density, np.zeros(25)


def recursion():
    y = RNG.normal(size=200)

    def log_density(x):
        variance = np.ones(len(y))
        for t in range(1, len(y)):
            variance[t] = x[1] + x[2] * (y[t - 1] - x[0]) ** 2 + x[3] * variance[t - 1]
        return -0.5 * np.sum((y - x[0]) ** 2 / variance + np.log(variance))

    return log_density, np.array([0.0, 1.0, 0.3, 0.3])


def trace(function, start):
    target = hs.Target(function)
    return target._trace(target._layout(len(start)), start)


def measure(name, function, start, count):
    points = start + 0.03 * RNG.normal(size=(count, len(start)))
    traced, few = trace(function, start), points[:200]
    tracing, called, value, both = best_seconds(
        lambda: trace(function, start),
        lambda: [function(point) for point in few],
        lambda: traced.value(points),
        lambda: traced.with_gradient(points),
    )
    print(
        f"{name:10} tracing {1e3 * tracing:5.1f} ms; a point: NumPy {1e9 * called / len(few):7.0f}"
        f" ns, traced {1e9 * value / count:5.0f} ns, with gradient {1e9 * both / count:5.0f} ns"
    )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    print(hs.instruction_set)
    for case, count in (line, 100_000), (gauss100, 10_000), (logistic, 5000):
        workload = case()
        measure(case.__name__, workload.log_density, workload.start, count)
    measure("recursion", *recursion(), 10_000)
    before = peak_megabytes()
    function, start = long_logistic()
    with_data = peak_megabytes()
    trace(function, start).with_gradient(start)
    hs.sample(function, start, max_time=5, rng=1, threads=1)
    print(
        f"logistic, 1e6 rows: data {with_data - before:.0f} MB; "
        f"value, gradient and a short run {peak_megabytes() - with_data:.0f} MB more"
    )
