"""Pools give the draws of a serial run, survive what they can, and leave nothing behind."""

import atexit
import concurrent.futures
import multiprocessing.pool
import os
import signal
import subprocess
import sys
import threading
import time
import types
from contextlib import contextmanager

import loky
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import hastings as hs
from runs import assert_equal, banana, bell, black_box, quiet, short

pytestmark = quiet
SPAWN = multiprocessing.get_context("spawn")
BRIEF = {"init": [0.0, 1.0], "kernel": hs.RandomWalk(1.0), "warmup": 0, "draws": 30, "rng": 1}


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **options,
        ) as local,
        Client(local) as client,
    ):
        yield client


@contextmanager
def opened(kind, request):
    if kind == "processes":
        yield 2
    elif kind == "dask":
        yield request.getfixturevalue("cluster")
    else:
        with {
            "multiprocessing": lambda: SPAWN.Pool(2),
            "executor": lambda: concurrent.futures.ProcessPoolExecutor(2, SPAWN),
            "loky": lambda: loky.ProcessPoolExecutor(2),
            "threads": lambda: concurrent.futures.ThreadPoolExecutor(2),
            "thread pool": lambda: multiprocessing.pool.ThreadPool(2),
        }[kind]() as pool:
            yield pool


def local_workers():
    return [child for child in psutil.Process().children() if "-uP" in child.cmdline()]


@pytest.mark.parametrize("name", ["black box", "gradient", "extras", "integers", "traced", "sweep"])
def test_processes_give_the_serial_draws(name):
    assert_equal(hs.sample(**short(name), pool=2), hs.sample(**short(name)))
    assert not local_workers()


@pytest.mark.parametrize(
    "kind", ["processes", "multiprocessing", "executor", "loky", "threads", "dask"]
)
def test_a_pool_gets_a_lambda_once_and_passes_on_its_errors(kind, request, tmp_path):
    class Heavy:
        """Notes each time that it arrives."""

        def __init__(self):
            self.log = str(tmp_path / "arrivals")

        def __setstate__(self, state):
            vars(self).update(state)
            with open(self.log, "a") as log:
                print(os.getpid(), file=log)

    class OutOfRange(Exception):
        pass

    def fragile(x):
        if x[0] > 1.5:
            raise OutOfRange("no model here")
        return -0.5 * x @ x

    target = black_box(lambda x, heavy: (-0.5 * x @ x, x[0]), args=(Heavy(),))
    with opened(kind, request) as pool:
        assert_equal(hs.sample(target, **BRIEF, pool=pool), hs.sample(target, **BRIEF))
        with pytest.raises(OutOfRange, match="no model") as pooled:
            hs.sample(black_box(fragile), **BRIEF, pool=pool)
    with pytest.raises(OutOfRange) as serial:
        hs.sample(black_box(fragile), **BRIEF)
    np.testing.assert_array_equal(pooled.value.point, serial.value.point)
    np.testing.assert_array_equal(pooled.value.result["x"], serial.value.result["x"])
    if kind != "threads":
        arrivals = (tmp_path / "arrivals").read_text().split()
        assert 1 <= len(arrivals) == len(set(arrivals))
        assert "in fragile" in pooled.value.__notes__[0]
    assert not local_workers()


def test_map_is_sent_the_target_only_until_its_workers_have_it():
    sizes = []

    class Counting:
        def map(self, function, tasks):
            sizes.extend(len(task[1] or b"") for task in tasks)
            return pool.map(function, tasks)

    data = np.zeros(100_000)
    with SPAWN.Pool(1) as pool:
        hs.sample(black_box(lambda x: data[0] - x @ x), **BRIEF, pool=Counting())
    assert len(sizes) > 100
    assert data.nbytes < sum(sizes) < 1.1 * data.nbytes


def dying_once(marker):
    def log_density(x):
        if x[0] > 1.5 and not os.path.exists(marker):
            open(marker, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return -0.5 * x @ x

    return black_box(log_density)


@pytest.mark.parametrize("kind", ["processes", "multiprocessing", "executor", "loky"])
def test_a_dead_worker_leaves_a_result_to_resume(kind, request, tmp_path):
    target = dying_once(str(tmp_path / "died"))
    with (
        opened(kind, request) as pool,
        pytest.raises(RuntimeError, match=r"died|abruptly|terminated") as caught,
    ):
        hs.sample(target, **BRIEF, pool=pool, checkpoint=tmp_path / "run")
    assert not local_workers()
    whole = hs.sample(target, **BRIEF)
    assert_equal(caught.value.result.extend(), whole)
    assert_equal(hs.sample(target, **BRIEF, checkpoint=tmp_path / "run"), whole)


def test_dask_replaces_a_dead_worker(cluster, tmp_path):
    target = dying_once(str(tmp_path / "died"))
    result = hs.sample(target, **BRIEF, pool=cluster)
    assert (tmp_path / "died").exists()
    assert_equal(result, hs.sample(target, **BRIEF))
    cluster.wait_for_workers(2)
    held = cluster.run(lambda: len(__import__("hastings.pools.borrowed").pools.borrowed._held))
    assert set(held.values()) == {0}


def test_whole_fits_spread_over_a_cluster(cluster):
    runs = [short(name, threads=1) for name in ["marginalised", "hamiltonian"]]
    runs.append(BRIEF | {"target": lambda x: -x @ x})
    fits = cluster.gather([cluster.submit(hs.sample, **options) for options in runs])
    for fit, options in zip(fits, runs, strict=True):
        assert_equal(fit.extend(draws=5), hs.sample(**options).extend(draws=5))


SLOW_SCRIPT = """
import os, sys, time
import hastings as hs

def slow(x):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

try:
    hs.sample(hs.Target(slow, trace=False), [[0], [1]], pool=2)
except KeyboardInterrupt as error:
    sys.exit(40 + error.result["x"].shape[0])
"""


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 42), (signal.SIGKILL, -9)])
def test_workers_end_with_their_parent_even_in_mid_evaluation(sent, status):
    with subprocess.Popen([sys.executable, "-c", SLOW_SCRIPT], stdout=subprocess.PIPE) as parent:
        assert len({parent.stdout.readline(), parent.stdout.readline()}) == 2
        parent.send_signal(sent)
        # The workers share the pipe, so it ends only when they have.
        assert parent.communicate(timeout=60)[0] == b""
    assert parent.returncode == status


def test_workers_do_not_share_their_noise():
    rng = np.random.default_rng(0)

    def noisy(x):
        time.sleep(0.001)
        return 0.0, rng.random(), os.getpid()

    extras = hs.sample(black_box(noisy), **BRIEF, pool=2).extras.reshape(-1, 2)
    assert len(set(extras[:, 1])) == 2
    assert len(set(extras[:, 0])) == len(extras)


def test_idle_workers_are_pointed_out():
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        with pytest.warns(UserWarning, match="6 workers, but 4 chains.*chains=6") as caught:
            hs.sample(black_box(banana), **BRIEF, pool=pool)
        assert caught[0].filename == __file__
        with pytest.warns(UserWarning, match="pool is not used"):
            hs.sample(black_box(bell, vectorized=True), **BRIEF, pool=pool)


def test_a_target_that_cannot_travel_is_explained():
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be sent.*lock"):
        hs.sample(black_box(lambda x: lock.locked() - x @ x), **BRIEF, pool=2)
    assert not local_workers()


@pytest.mark.parametrize("pool", [0, -1, 1.5, True, 10**6, "four", multiprocessing.pool.Pool, [1]])
def test_bad_pools_are_refused(pool):
    with pytest.raises((TypeError, ValueError), match="pool must be"):
        hs.sample(bell, [0], pool=pool)


@pytest.mark.parametrize("kind", ["processes", "multiprocessing", "thread pool"])
def test_an_exit_in_the_function_propagates_as_without_a_pool(kind, request):
    target = black_box(lambda x: sys.exit() if x[0] > 1.5 else -0.5 * x @ x)
    with opened(kind, request) as pool, pytest.raises(SystemExit) as caught:
        hs.sample(target, **BRIEF, pool=pool)
    assert caught.value.point[0] > 1.5
    assert caught.value.result["x"].shape[0] == 4


def test_a_worker_that_leaves_quietly_has_died_unless_its_pool_retires_workers():
    with SPAWN.Pool(1) as pool, pytest.raises(RuntimeError, match="exit status 0"):
        hs.sample(black_box(lambda x: os._exit(0)), **BRIEF, pool=pool)
    with SPAWN.Pool(1, maxtasksperchild=100) as pool:
        target = black_box(lambda x: -0.5 * x @ x)
        assert_equal(hs.sample(target, **BRIEF, pool=pool), hs.sample(target, **BRIEF))


@pytest.mark.parametrize(
    "start", [lambda: os.system("sleep 600 &"), lambda: os.fork() or time.sleep(600)]
)
def test_a_death_shows_although_a_simulator_of_the_worker_lives_on(start):
    def log_density(x):
        start()
        os._exit(3)

    with pytest.raises(RuntimeError, match="exit status 3"):
        hs.sample(black_box(log_density), **BRIEF, pool=1)


def test_ctrl_c_while_workers_are_leaving_keeps_the_draws_and_ends_them():
    parent = os.getpid()

    def lingering(x):
        def at_exit():
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(600)

        if os.getpid() != parent:
            atexit.register(at_exit)
        return -0.5 * x @ x

    with pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(black_box(lingering), **BRIEF, pool=1)
    assert caught.value.result["x"].shape[1] == 30
    assert not local_workers()


def test_any_map_serves_that_gives_a_value_for_each_task():
    target = black_box(banana)
    lazy = types.SimpleNamespace(map=map)
    assert_equal(hs.sample(target, **BRIEF, pool=lazy), hs.sample(target, **BRIEF))
    for broken in (lambda *_: None), (lambda *_: []):
        with pytest.raises(TypeError, match="a value for each"):
            hs.sample(target, **BRIEF, pool=types.SimpleNamespace(map=broken))
