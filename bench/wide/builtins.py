"""The builtin targets with their default kernels, at three sizes."""

from functools import partial

import numpy as np
from scipy import stats

from bench.report import Table
from bench.wide.attempt import attempt, milliseconds
from bench.workloads.functions import Logistic, autocorrelation
from bench.workloads.models import JamesStein
from hastings import targets


def logistic(rows: int) -> targets.LogisticRegression:
    workload = Logistic(rows)
    return targets.LogisticRegression(workload.design, workload.y)


DIMENSIONS, ROWS = (3, 30, 300), (100, 1000, 10_000)
BUILTINS = [
    ("dimensions", DIMENSIONS, lambda d: targets.Gaussian(np.zeros(d), autocorrelation(d, 0.9))),
    ("dimensions", DIMENSIONS, lambda d: targets.StudentT(np.zeros(d), df=5)),
    ("dimensions", DIMENSIONS, lambda d: targets.TruncatedGaussian(np.zeros(d), low=0)),
    ("dimensions", (10, 100, 1000), lambda d: targets.Product(stats.loggamma(2), d)),
    ("dimensions", (2, 5, 50), lambda d: targets.GaussianMixture([[-2] * d, [2] * d])),
    ("dimensions", (2, 10, 100), targets.Banana),
    ("dimensions", (2, 10, 100), targets.Funnel),
    ("rows", ROWS, logistic),
    ("means", ROWS, lambda groups: targets.HierarchicalNormal(JamesStein(groups).y)),
    ("states", ROWS, lambda states: targets.Finite(np.arange(1, states + 1))),
    ("spins", (100, 1000, 10_000), lambda spins: targets.Ising((10, spins // 10), 0.3)),
]


def tables() -> list[Table]:
    rows = []
    for unit, sizes, define in BUILTINS:
        cells = [milliseconds(attempt(partial(define, size))) for size in sizes]
        name = type(define(sizes[0])).__name__
        rows.append([f"`{name}`", " / ".join(f"{size:,}" for size in sizes) + f" {unit}", *cells])
    return [Table("builtins", ["Builtin", "Sizes", "Small", "Usual", "Large"], rows)]
