"""The pools of schwimmbad, pathos, loky and mpi4py, each for real."""

import sys
from pathlib import Path

import pytest
from test_pool_fidelity import check_random_numbers

from scripts import run_script

FORKING = ["__import__('schwimmbad').MultiPool(2)", "__import__('pathos').pools.ProcessPool(2)"]
# Forked ranks talk through shared memory alone.
FOUR_RANKS = Path(sys.executable).with_name("mpiexec.gforker"), "-n", "4"


@pytest.mark.parametrize("pool", [*FORKING, "__import__('loky').get_reusable_executor(2)"])
def test_workers_repeat_the_numbers_that_are_seeded_and_no_others(pool, tmp_path):
    check_random_numbers(tmp_path, pool)


@pytest.mark.parametrize("pool", FORKING)
def test_a_dead_worker_is_noticed(pool, tmp_path):
    source = f"""
        import os
        import hastings as hs

        target = hs.Target(lambda x: os.kill(os.getpid(), 9) if x[0] > 2 else -x @ x, trace=False)
        with {pool} as pool:
            try:
                hs.sample(target, [0], kernel=hs.RandomWalk(0.7), warmup=0, rng=1, pool=pool)
            except RuntimeError as error:
                print(error, error.result["x"].shape[1] > 0)
    """
    printed = run_script(tmp_path, source)
    assert printed.startswith("A worker died (killed)")
    assert printed.endswith("True\n")


ON_MPI = """
import os, time, warnings
import numpy as np
import hastings as hs
from mpi4py.futures import MPICommExecutor
from schwimmbad import MPIPool

warnings.simplefilter("ignore")
data, sent = np.zeros(100_000), []
target = hs.Target(lambda x: (time.sleep(0.002) or data[0] - x @ x, os.getpid()), trace=False)
options = {"kernel": hs.RandomWalk(1), "warmup": 0, "draws": 25, "rng": 1}


def counting(map):
    return lambda work, tasks: sent.extend(task for task in tasks if task[1]) or map(work, tasks)


with POOL() as pool:
    if pool:
        pool.map = counting(pool.map)
        result = hs.sample(target, [0], **options, pool=pool)
        np.testing.assert_array_equal(result["x"], hs.sample(target, [0], **options)["x"])
        print(len(np.unique(result.extras)), len(sent))
"""


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["MPIPool", "MPICommExecutor"])
def test_every_rank_gets_the_target_and_works(pool, tmp_path):
    printed = run_script(tmp_path, ON_MPI.replace("POOL", pool), launcher=FOUR_RANKS)
    workers, copies = map(int, printed.split())
    assert workers == 3
    assert copies <= 2 * workers


@pytest.mark.slow
def test_ranks_repeat_the_numbers_that_are_seeded_and_no_others(tmp_path):
    check_random_numbers(tmp_path, "__import__('schwimmbad').MPIPool()", launcher=FOUR_RANKS)
