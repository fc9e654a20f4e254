"""However a run is cut short, it goes on to the draws of an unbroken one."""

import itertools
import pickle
import time

import numpy as np
import pytest

import hastings as hs
from runs import (
    RUNS,
    assert_equal,
    assert_same_draws,
    banana,
    bell,
    black_box,
    ctrl_c_after,
    from_another_build,
    is_cut_short,
    quiet,
    short,
    with_extras,
    with_numbers,
)

pytestmark = quiet
NO_TIME = 1e-9  # A run then gains one step, or one call of a search.


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumed_at_every_step_equals_an_unbroken_one(name):
    result, pieces = hs.sample(**short(name), max_time=NO_TIME), 1
    while is_cut_short(result):
        result, pieces = result.extend(max_time=NO_TIME), pieces + 1
    assert pieces >= result.plan.warmup + 20
    assert_equal(result, hs.sample(**short(name)))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_its_own_length_is_resumed_through_a_checkpoint(name, tmp_path):
    options = short(name, draws=None, ess=150) | {"warmup": RUNS[name].get("warmup")}
    for seconds in itertools.chain([NO_TIME], 1e-4 * 1.6 ** np.arange(40)):
        result = hs.sample(**options, checkpoint=tmp_path / "run", max_time=seconds)
        assert_equal(hs.load(tmp_path / "run"), result)
        if not is_cut_short(result):
            break
    assert_equal(result, hs.sample(**options))


class Fragile:
    def __init__(self, function, fails_at, error=RuntimeError, pause=0.0):
        self.function, self.fails_at, self.error, self.pause = function, fails_at, error, pause
        self.calls = 0

    def __call__(self, x):
        self.calls += 1
        time.sleep(self.pause * (self.calls % 50 == 0))
        if self.calls in self.fails_at:
            raise self.error
        return self.function(x)


@pytest.mark.parametrize("function", [banana, pytest.param(with_extras, marks=pytest.mark.slow)])
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_exceptions_in_the_midst_of_steps_and_searches_change_no_draw(function, error, tmp_path):
    fails_at = set(np.cumsum(np.random.default_rng(0).integers(100, 900, 12)).tolist()) | {1, 9}
    fragile = Fragile(function, fails_at, error, pause=0.005)
    options, failures, reached = {"init": [0, 1], "ess": 1000, "rng": 2}, 0, 0
    while True:
        try:
            result = hs.sample(black_box(fragile), **options, checkpoint=tmp_path / "run")
            break
        except error as caught:
            failures += 1
            if hasattr(caught, "result"):  # Not if it was raised while the target was recognised.
                reached = max(reached, caught.result._resumption.last_step)
        assert hs.load(tmp_path / "run")._resumption.last_step == reached
    assert failures > 4
    assert_equal(result, hs.sample(black_box(function), **options))


def test_the_result_that_an_exception_carries_is_resumed():
    options = {"init": [0, 1], "draws": 500, "warmup": 50, "rng": 2}
    with pytest.raises(RuntimeError) as caught:
        hs.sample(black_box(Fragile(banana, {1500})), **options)
    partial, whole = caught.value.result, hs.sample(black_box(banana), **options)
    assert 0 < partial["x"].shape[1] < 500
    np.testing.assert_array_equal(partial["x"], whole["x"][:, : partial["x"].shape[1]])
    assert_equal(partial.extend(), whole)
    assert_equal(pickle.loads(pickle.dumps(partial)).extend(target=black_box(banana)), whole)


def test_a_slow_search_is_not_repeated(monkeypatch):
    monkeypatch.setattr("hastings.run.identity.recognition.recognised", lambda job, _: job.earlier)
    counted = Fragile(bell, ())
    options = {"init": np.ones(6), "warmup": 5, "draws": 5, "rng": 1}
    result, pieces = hs.sample(black_box(counted), **options, max_time=NO_TIME), 1
    while is_cut_short(result):
        result, pieces = result.extend(max_time=NO_TIME), pieces + 1
    assert pieces > 100
    assert counted.calls == result.evaluations


def test_ctrl_c_in_native_code_is_resumed():
    options = {"kernel": hs.RandomWalk(1.0), "draws": 1000, "thin": 4000, "rng": 1}
    target = hs.targets.Gaussian(np.zeros(10), 1)
    with ctrl_c_after(0.05), pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(target, **options, chains=4)
    assert_equal(caught.value.result.extend(), hs.sample(target, **options, chains=4))


@pytest.mark.parametrize("name", RUNS)
def test_extending_adds_draws_and_leaves_the_first_result_alone(name):
    first = hs.sample(**short(name))
    longer = first.extend(draws=15)
    assert_equal(first, hs.sample(**short(name)))
    assert_equal(longer, first.extend(draws=15))
    for variable in first:
        assert longer[variable].shape[1] == 35
        np.testing.assert_array_equal(longer[variable][:, :20], first[variable])
    if "keep_adapting" not in str(first._resumption.asked):
        assert_same_draws(longer, hs.sample(**short(name, draws=35)))


@pytest.mark.parametrize("draws", [None, 20_000])
def test_extending_reaches_an_effective_size_with_more_draws(draws):
    target = hs.targets.Gaussian(np.zeros(5), 1)
    first = hs.sample(target, kernel=hs.RandomWalk(0.1), ess=400, draws=draws, chains=4, rng=1)
    longer = first.extend(ess=2000)
    assert longer.converged
    assert longer.summary()["ess_bulk"].min() >= 2000 > first.summary()["ess_bulk"].min()
    assert longer["x"].shape[1] > first["x"].shape[1]
    assert longer.plan.warmup == first.plan.warmup
    assert_same_draws(longer.extend(ess=500), longer)


@pytest.mark.parametrize(
    "name", ["black box", "extras", "marginalised", "few of many kept", "learned walk"]
)
def test_another_build_keeps_the_draws_and_adds_to_them(name, tmp_path):
    first, path = from_another_build(hs.sample(**short(name))), tmp_path / "run"
    first.save(path)
    with pytest.warns(UserWarning, match="another build"):
        stopped = first.extend(draws=30, max_time=NO_TIME, checkpoint=path)
    assert is_cut_short(stopped)
    assert_same_draws(hs.load(path), first)
    with pytest.warns(UserWarning, match="another build"):
        longer = hs.sample(**short(name), checkpoint=path)
    assert_equal(hs.load(path), longer)
    for variable in first:
        assert longer[variable].shape[1] == 50
        np.testing.assert_array_equal(longer[variable][:, :20], first[variable])
    assert_equal(first.extend(draws=30, checkpoint=path), longer)
    assert longer.extend(draws=1).log_density.shape[1] == 51


def test_draws_added_by_another_build_have_the_right_law():
    first = hs.sample(hs.targets.Gaussian([3.0, -1.0], [4.0, 1.0]), ess=400, rng=1)
    with pytest.warns(UserWarning, match="another build"):
        longer = from_another_build(first).extend(ess=20_000)
    estimate = longer.expectation(lambda x: (x - [3, -1]) ** 2)
    assert longer.converged
    assert np.all(abs(estimate.value - [4, 1]) < 4 * estimate.error)  # False alarms: 1e-4.


def test_data_changed_in_place_is_refused():
    data = np.arange(5.0)
    result = hs.sample(lambda x: -np.sum((data - x) ** 2), [0.0], draws=50, rng=1)
    data[3] += 1e-3
    with pytest.raises(ValueError, match="not that of the run: its log density at"):
        result.extend(draws=10)


@pytest.mark.parametrize(
    "noise", [lambda rng: rng.normal(0, 0.5), lambda rng: 0.0 if rng.random() < 0.2 else -np.inf]
)
def test_a_noisy_density_is_recognised(noise):
    rng = np.random.default_rng(0)
    calls = itertools.count()
    noisy = black_box(lambda x: bell(x) + (noise(rng) if next(calls) > 3 else 0))
    result = hs.sample(noisy, np.zeros((4, 1)), kernel=hs.RandomWalk(1), draws=50, rng=1)
    assert result.extend(draws=10)["x"].shape == (4, 60, 1)
    with pytest.raises(ValueError, match="not that of the run"):
        result.extend(draws=10, target=black_box(lambda x: bell(x) + rng.normal(50, 0.5)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs draws"),
        ({"draws": 5, "ess": 100}, "not both"),
        ({"draws": 0}, "draws must be"),
        ({"ess": np.nan}, "ess must be"),
        ({"draws": 5, "target": hs.targets.Gaussian([0, 0], 1)}, "variables, bounds or integers"),
    ],
)
def test_bad_extensions_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        hs.sample(**short("fixed walk")).extend(**arguments)


def test_an_extension_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"thin.*keep"):
        hs.sample(**short("fixed walk")).extend(draws=10**12)


def test_ctrl_c_is_heard_inside_a_step_that_would_take_hours():
    design = np.random.default_rng(0).normal(size=(200_000, 5))
    target = hs.targets.LogisticRegression(design, design[:, 0] > 0)
    kernel = hs.FixedScan([hs.Hamiltonian(1e-9, 10**5)] * 20)
    with ctrl_c_after(0.8), pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(target, kernel=kernel, warmup=0, draws=5, chains=16, threads=2, rng=1)
    assert caught.value.result["x"].shape == (16, 0, 5)


def test_extras_outlast_the_fresh_warm_up_of_another_build():
    target = black_box(Fragile(with_numbers, (), pause=0.002))
    first = hs.sample(target, [0.0], kernel=hs.RandomWalk(1.0), warmup=1000, draws=5, rng=1)
    with pytest.warns(UserWarning, match="another build"):
        longer = from_another_build(first).extend(draws=5)
    np.testing.assert_array_equal(longer.extras, longer["x"] ** 2)


def test_a_trace_that_proves_wrong_after_a_resume_starts_again_and_says_so(monkeypatch, tmp_path):
    options = {"init": [0.0, 1.0], "warmup": 50, "draws": 20, "rng": 1}
    first = hs.sample(banana, **options, checkpoint=tmp_path / "run")
    recognised = [*first._resumption.reference_points[1], banana(options["init"])]
    monkeypatch.setattr(
        "hastings.targets.function.traced._agree",
        lambda value, *_: np.isclose(value, recognised).any(),
    )
    with pytest.warns(UserWarning, match="trace of the function that has proved wrong"):
        longer = first.extend(draws=500, checkpoint=tmp_path / "run")
    assert_same_draws(
        longer,
        hs.sample(black_box(banana), **options | {"draws": 520, "chains": first.plan.chains}),
    )
    assert_equal(hs.load(tmp_path / "run"), longer)


def test_a_function_that_can_no_longer_be_traced_keeps_its_draws():
    first = hs.sample(banana, [0.0, 1.0], warmup=50, draws=20, rng=1)
    with np.errstate(divide="raise"), pytest.warns(UserWarning, match="no longer be traced: np.s"):
        longer = first.extend(draws=5)
    np.testing.assert_array_equal(longer["x"][:, :-5], first["x"])


def test_a_second_ctrl_c_during_the_last_write_still_carries_the_draws(monkeypatch, tmp_path):
    def impatient(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hastings.io.storage.checkpoint.Checkpoint.finish", impatient)
    options = {"init": [0, 1], "draws": 500, "warmup": 50, "rng": 2}
    target = black_box(Fragile(banana, {1500}, KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(target, **options, checkpoint=tmp_path / "run")
    assert_equal(caught.value.result.extend(), hs.sample(black_box(banana), **options))
