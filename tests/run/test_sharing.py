"""Objects travel between processes, threads share them, and fits leave nothing behind."""

import concurrent.futures
import copy
import gc
import pickle
import sys
import threading
import weakref

import numpy as np
import psutil
import pytest

import hastings as hs
from runs import RUNS, assert_equal, black_box, mixture, quiet, short

pytestmark = quiet


@pytest.mark.parametrize("name", RUNS)
def test_targets_kernels_and_results_pickle(name):
    result = hs.sample(**short(name))
    assert_equal(hs.sample(**pickle.loads(pickle.dumps(short(name)))), result)
    for twin in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert_equal(twin, result)
        assert_equal(twin.extend(draws=5), result.extend(draws=5))


def test_a_long_chain_of_variables_pickles():
    m, previous = hs.Model(), 0.0
    for t in range(1500):
        previous = 0.5 * previous + m.latent(f"e{t}", hs.Normal(0, sd=1))
    m.derive("last", previous)
    assert repr(pickle.loads(pickle.dumps(m))) == repr(m)


def test_a_result_pickles_whatever_its_target_is():
    lock = threading.Lock()
    stuck = black_box(lambda x: lock.locked() - x @ x)
    result = hs.sample(stuck, [0], draws=10, rng=1)
    twin = pickle.loads(pickle.dumps(result))
    assert_equal(twin, result)
    assert_equal(twin.extend(draws=5, target=stuck), result.extend(draws=5))


def test_threads_share_targets_models_and_kernels():
    def runs(model):
        kinds = [{}, {"keep": ["gap"]}, {"kernel": {"mu": hs.RandomWalk()}}]
        own = [{"target": model(), "draws": 50, "rng": 1, **kind} for kind in kinds * 2]
        return own + [short(name, rng=seed) for name in RUNS for seed in (1, 2)]

    shared, interval = mixture(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            results = list(pool.map(lambda options: hs.sample(**options), runs(lambda: shared)))
    finally:
        sys.setswitchinterval(interval)
    for result, options in zip(results, runs(mixture), strict=True):
        assert_equal(result, hs.sample(**options))


def as_function(y):
    return {"target": lambda x: -0.5 * np.sum((y - x) ** 2), "init": [0.0]}


def as_black_box(y):
    mean = y.mean()
    kernel = hs.Proposal(lambda x, rng: x + rng.normal(0, 0.1), symmetric=True)
    target = black_box(lambda x, y: (-0.5 * len(y) * (x[0] - mean) ** 2, 1), args=(y,))
    return {"target": target, "init": [mean], "kernel": kernel, "chains": 1}


def as_model(y):
    m = hs.Model()
    m.observe("y", hs.Normal(m.latent("x", hs.Flat(), shape=1), sd=1), y)
    return {"target": m}


@pytest.mark.slow
@pytest.mark.parametrize("form", [as_function, as_black_box, as_model])
def test_a_thousand_fits_leak_nothing(form):
    def fit(seed):
        y = np.random.default_rng(seed).normal(seed, 1, 1000)
        result = hs.sample(**form(y), warmup=20, draws=10, rng=seed, threads=1)
        assert abs(result["x"].mean() - y.mean()) < 0.4  # The posterior's deviation is 0.03.

    def use():
        gc.collect()
        process = psutil.Process()
        return np.array([process.memory_info().rss, sys.getallocatedblocks(), process.num_fds()])

    for seed in range(100):
        fit(seed)
    before = use()
    for seed in range(100, 1100):
        fit(seed)
    assert np.all(use() - before < [3e6, 900, 1])  # The data alone would leak 8 MB.


def test_an_object_that_holds_its_own_result_is_freed():
    class Fit:
        def log_density(self, x):
            return -x @ x

    fit = Fit()
    fit.result = hs.sample(black_box(fit.log_density), [0], draws=10)
    reference = weakref.ref(fit)
    del fit
    gc.collect()
    assert reference() is None


def test_a_default_run_thins_to_stay_within_its_bound():
    slow = hs.sample(hs.targets.Gaussian(np.zeros(2), 1), kernel=hs.RandomWalk(0.03), rng=1)
    assert slow.converged
    assert slow.plan.thin > 100
    assert slow.log_density.size <= 12 * 1000 + 2 * 32


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("5:memory:/job/step\n1:cpu,cpuacct:/", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_memory_limit_of_a_batch_job_is_heeded(groups, file, tmp_path, monkeypatch):
    (tmp_path / "groups").write_text(groups)
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("100000000\n")
    monkeypatch.setattr("hastings.run.memory._GROUPS", tmp_path / "groups")
    monkeypatch.setattr("hastings.run.memory._LIMITS", tmp_path)
    with pytest.raises(MemoryError, match=r"may use 0\.1"):
        hs.sample(hs.targets.Gaussian([0, 0]), chains=4, draws=2_000_000)
