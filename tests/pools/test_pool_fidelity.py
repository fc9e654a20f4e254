"""A pool changes no density, and its workers share no noise. These need only the standard pools."""

import importlib
import multiprocessing
import os
import site
import subprocess
import sys
import sysconfig
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import hastings as hs
from runs import assert_equal, assert_same_draws, black_box, quiet
from scripts import run_script

pytestmark = quiet
BRIEF = {"init": [0.0, 1.0], "kernel": hs.RandomWalk(1.0), "warmup": 0, "draws": 30, "rng": 1}

RANDOM_NUMBERS = """
import contextlib, copy, multiprocessing, os, random, sys, time, warnings
from numpy.random import rand
import numpy as np
import hastings as hs
import simulator

warnings.simplefilter("ignore")
np.random.seed(0)
random.seed(0)
held, legacy, plain = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
seeds, (fixed, template) = np.random.SeedSequence(0), np.random.default_rng(1).spawn(2)
state, uniform, cache = fixed.bit_generator.state, random.random, {}


def noisy(x):
    time.sleep(0.001)
    draws = [np.random.rand(), rand(), random.random(), held.random(), legacy.normal()]
    draws += [plain.random(), np.random.default_rng(seeds.spawn(1)[0]).random(), simulator.noise()]
    return 0.0, os.getpid(), *draws


def seeded(x):
    np.random.seed(1)
    random.seed(1)
    fixed.bit_generator.state = state
    if not cache:
        cache["offset"] = copy.deepcopy(template).random()
    draws = rand(), uniform(), fixed.random(), copy.deepcopy(template).random(), cache["offset"]
    return -0.5 * np.sum((x - sum(draws)) ** 2)


def sample(function, pool):
    options = {"kernel": hs.RandomWalk(1), "warmup": 0, "draws": 40, "rng": 1, "pool": pool}
    return hs.sample(hs.Target(function, trace=False), [0], **options)


if __name__ == "__main__":
    with POOL as pool:
        noise = np.concatenate([sample(noisy, pool).extras for _ in range(2)]).reshape(-1, 9)
        assert len(set(noise[:, 0])) > 1
        assert len(np.unique(noise[:, 1:])) == noise[:, 1:].size
        np.testing.assert_array_equal(sample(seeded, pool)["x"], sample(seeded, None)["x"])
"""
SIMULATOR = """
import numpy as np

rng = np.random.default_rng(7)
noise = lambda: rng.random()
"""


def check_random_numbers(folder, pool, **options):
    (folder / "simulator.py").write_text(SIMULATOR)
    run_script(folder, RANDOM_NUMBERS.replace("POOL", pool), **options)


@pytest.mark.parametrize("method", [None, "fork", "forkserver", "spawn"])
def test_workers_repeat_the_numbers_that_are_seeded_and_no_others(method, tmp_path):
    pool = f"multiprocessing.get_context({method!r}).Pool(2)"
    check_random_numbers(tmp_path, pool if method else "contextlib.nullcontext(2)")


def test_a_density_that_seeds_the_generator_of_scipy_s_laws_is_unchanged():
    from scipy.stats import logistic

    def log_density(x):
        np.random.seed(3)  # noqa: NPY002
        return -0.5 * np.sum((x - logistic.rvs(size=2)) ** 2)

    target = black_box(log_density)
    assert_equal(hs.sample(target, **BRIEF, pool=2), hs.sample(target, **BRIEF))


@pytest.fixture
def analysis(tmp_path, monkeypatch):
    """A module of the user's, into which a script puts its data."""
    (tmp_path / "analysis.py").write_text(
        "import numpy as np\n"
        "centre, top, scale = 0.0, np.inf, None\n"
        "def caught(x):\n"
        "    try: return -scale * x @ x\n"
        "    except Exception: return -np.inf\n"
        "def log_density(x):\n"
        "    return -0.5 * x @ x + centre * x[0] if x[0] < top else -np.inf\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("analysis")
    del sys.modules["analysis"]


def test_data_put_into_a_module_reach_our_own_workers(analysis):
    analysis.centre = 2.0  # It does not show at the start.
    target, options = black_box(analysis.log_density), BRIEF | {"init": [0.0, 0.0]}
    assert_equal(hs.sample(target, **options, pool=2), hs.sample(target, **options))
    assert not cloudpickle.list_registry_pickle_by_value()


def pool_that_sets(**values):
    setting = {
        "initializer": exec,
        "initargs": (f"import analysis as a; vars(a).update({values})",),
    }
    return multiprocessing.get_context("spawn").Pool(1, **setting if values else {})


@pytest.mark.parametrize("theirs", [{}, {"centre": 1.0}, {"top": 9.0}])
def test_a_module_that_this_process_changed_never_overrides_a_pool(analysis, theirs):
    analysis.centre = 2.0
    causes = r"Either this process has changed.*initializer.*args="
    with pool_that_sets(**theirs) as pool, pytest.raises(RuntimeError, match=causes):
        hs.sample(black_box(analysis.log_density), **BRIEF, pool=pool)


@pytest.mark.parametrize(
    ("name", "theirs"), [("log_density", {"centre": 2.0}), ("caught", {"scale": 2.0})]
)
def test_data_that_an_initializer_puts_into_a_module_are_used(analysis, name, theirs, tmp_path):
    target, path = hs.Target(getattr(analysis, name)), tmp_path / "run"
    with pool_that_sets(**theirs) as pool, pytest.warns(UserWarning, match="this process lacks"):
        pooled = [hs.sample(target, **BRIEF, pool=pool, checkpoint=path) for _ in range(2)]
    vars(analysis).update(theirs)
    for result in pooled:
        assert_equal(result, hs.sample(black_box(getattr(analysis, name)), **BRIEF))


FILLED_IN_THE_SCRIPT = """
import multiprocessing, warnings
import pytest
import hastings as hs

DATA = []
load = lambda: DATA.append(5.0)


def log_density(x):
    return -0.5 * x[0] ** 2 + sum(DATA) * x[0]


with multiprocessing.get_context("fork").Pool(1, initializer=load) as pool:
    with pytest.raises(RuntimeError, match="initializer"):
        hs.sample(log_density, [1.0], pool=pool)
    load()
    warnings.simplefilter("ignore")
    hs.sample(log_density, [1.0], pool=pool, warmup=0, draws=5)
"""


def test_a_script_s_globals_do_not_hide_those_of_its_initializer(tmp_path):
    run_script(tmp_path, FILLED_IN_THE_SCRIPT)


def test_a_module_that_cannot_travel_with_its_data_is_refused(analysis):
    analysis.centre, analysis.lock = 2.0, threading.Lock()
    with pytest.raises(RuntimeError, match=r"workers of pool have another log density.*args="):
        hs.sample(black_box(lambda x: analysis.log_density(x)), **BRIEF, pool=1)


def test_a_pool_with_other_settings_is_refused(monkeypatch):
    target = black_box(lambda x: -0.5 * x @ x if x[0] < float(os.getenv("TOP", 1)) else -np.inf)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        monkeypatch.setenv("TOP", "100")
        with pytest.raises(RuntimeError, match=r"another log density.*-inf"):
            hs.sample(target, **BRIEF, pool=pool)


def test_a_bound_that_only_this_process_has_is_noticed_and_marks_the_file(analysis, tmp_path):
    analysis.top = 1.5
    target, options = black_box(analysis.log_density), BRIEF | {"checkpoint": tmp_path / "run"}
    with pytest.raises(RuntimeError, match=r"another log density.*is now -inf") as caught:
        hs.sample(target, **options, pool=2)
    for result in caught.value.result, hs.load(tmp_path / "run"):
        assert "not of your target" in result.problems[0]


def test_a_finished_checkpoint_is_not_judged_by_the_workers_alone(analysis, tmp_path):
    target, options = black_box(analysis.log_density), BRIEF | {"checkpoint": tmp_path / "run"}
    hs.sample(target, **options)
    analysis.top = 1.5
    with pytest.raises((RuntimeError, hs.FileError), match="is now -inf"):
        hs.sample(target, **options, pool=2)


def test_threads_that_share_the_state_of_a_function_are_stopped_early():
    shared = np.zeros(2)

    def log_density(x):
        shared[:] = x
        time.sleep(1e-4)  # Another thread's turn.
        return -0.5 * shared @ shared

    with ThreadPoolExecutor(4) as pool, pytest.raises(RuntimeError, match="Threads") as caught:
        hs.sample(black_box(log_density), **BRIEF | {"draws": 20_000}, pool=pool)
    assert caught.value.result["x"].shape[1] < 20_000


def test_workers_that_agree_with_each_other_must_agree_with_this_process(monkeypatch):
    """As when a set has another order there. It does not show at the starts."""
    monkeypatch.setenv("PYTHONHASHSEED", "4321")
    ours = hash("label")
    target = black_box(lambda x: -0.5 * x @ x + (hash("label") == ours) * max(x[0] - 1, 0))
    with pytest.raises(RuntimeError, match=r"another log density.*sort sets"):
        hs.sample(target, **BRIEF, pool=2)


def test_a_density_that_differs_in_each_process_is_refused(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    target = black_box(lambda x: -0.5 * np.sum((x - hash("seed") % 10**6 / 1e5) ** 2))
    with pytest.raises(RuntimeError, match="another log density"):
        hs.sample(target, **BRIEF, pool=2)


def test_data_that_only_the_workers_have_are_used():
    target = black_box(lambda x: -0.5 * np.sum((x - float(os.environ["CENTRE"])) ** 2))
    setting = {"initializer": exec, "initargs": ("import os; os.environ['CENTRE'] = '1'",)}
    with multiprocessing.get_context("spawn").Pool(1, **setting) as pool:
        pooled = hs.sample(target, **BRIEF, pool=pool)
    assert_equal(pooled, hs.sample(black_box(lambda x: -0.5 * np.sum((x - 1) ** 2)), **BRIEF))


def test_noise_is_not_taken_for_another_density():
    rng = np.random.default_rng(0)
    target = black_box(lambda x: np.log(rng.binomial(3, 0.5) + 1.0) - 0.5 * x @ x)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for seed in range(30):
            assert hs.sample(target, **BRIEF | {"rng": seed}, pool=pool)["x"].shape == (4, 30, 2)


def test_a_difference_far_below_the_draws_stops_no_run():
    parent = os.getpid()
    target = black_box(lambda x: -0.5 * x @ x - (x @ x > 100 and os.getpid() != parent))
    options = BRIEF | {"kernel": hs.RandomWalk(5.0), "draws": 100}
    assert_same_draws(hs.sample(target, **options, pool=1), hs.sample(target, **options))


def test_warnings_that_are_errors_are_so_on_workers():
    def log_density(x):
        try:
            if x[0] > 1:
                warnings.warn("The solver did not converge.", RuntimeWarning, stacklevel=1)
            warnings.warn("This is old.", FutureWarning, stacklevel=1)
        except Warning:
            return -np.inf
        return -0.5 * x @ x

    warnings.filterwarnings("ignore", "This is old")
    pooled = hs.sample(black_box(log_density), **BRIEF, pool=2)
    assert_equal(pooled, hs.sample(black_box(log_density), **BRIEF))
    assert pooled["x"][..., 0].max() < 1


def test_workers_find_packages_through_a_changed_path(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    folders = [*site.getsitepackages(), sysconfig.get_path("purelib")]
    script = (
        f"import site; list(map(site.addsitedir, {folders!r}))\n"
        "import hastings as hs\n"
        "hs.sample(hs.Target(lambda x: -x @ x, trace=False), [0.0], draws=5, warmup=0, pool=2)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [tmp_path / "bare/bin/python", "-W", "ignore", "-c", script]
    subprocess.run(command, env=environment, check=True)


def test_a_worker_that_exits_is_not_said_to_lack_memory():
    with pytest.raises(RuntimeError, match=r"exit status 1\)\. Anything") as caught:
        hs.sample(black_box(lambda x: os._exit(1)), **BRIEF, pool=1)
    assert "memory" not in str(caught.value)
