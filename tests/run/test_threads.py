"""How many threads a run takes, and what must not be called from several."""

import os

import pytest

from hastings.run.request import Controls
from scripts import run_script


def test_the_default_is_the_processors_that_the_process_may_use():
    allowed = os.sched_getaffinity(0)
    assert Controls.of(*[None] * 5).threads == len(allowed)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert Controls.of(*[None] * 5).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


PARALLEL = """
import concurrent.futures, warnings
import numba
import numpy as np
from numba import types
import hastings as hs
from hastings._common.layout import Layout

warnings.simplefilter("ignore")


@numba.njit(parallel=True)
def inner(x):
    total = 0.0
    for i in numba.prange(2000):
        total -= (x[0] - i / 1000) ** 2 / 4000
    return total


@numba.cfunc(types.double(types.intc, types.CPointer(types.double), types.voidptr))
def pointer(size, x, data):
    return inner(numba.carray(x, size))


def mean(target):
    options = {"kernel": hs.RandomWalk(2), "chains": 32, "warmup": 20, "draws": 40, "threads": 4}
    return hs.sample(target, [0.0], **options, rng=1)["x"].mean()


with concurrent.futures.ThreadPoolExecutor(2) as runs:
    means = list(runs.map(mean, [inner, numba.njit(lambda x: inner(x)), pointer, pointer.ctypes]))
assert numba.threading_layer() == "workqueue"
assert np.ptp(means) < 1e-9 and abs(means[0] - 1) < 0.3
assert hs.Target(numba.njit(lambda x: -x[0] ** 2))._prepare(Layout.of(1)).reentrant
"""


@pytest.mark.slow
def test_a_parallel_numba_function_runs_under_the_workqueue(tmp_path):
    run_script(tmp_path, PARALLEL, NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS="2")
