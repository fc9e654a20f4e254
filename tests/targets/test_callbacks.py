"""The kinds of function that a target can be, and what they may return or raise."""

import ctypes
import math
import os
import signal
import threading

import numba
import numpy as np
import pytest
from numba import types
from scipy import LowLevelCallable, stats

import hastings as hs
from invariance import unchecked
from posteriors import assert_marginals, standard_normal
from runs import black_box

DOUBLES = ctypes.POINTER(ctypes.c_double)
PLAIN = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, DOUBLES, ctypes.c_void_p)
WITH_STATUS = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, DOUBLES, DOUBLES, ctypes.c_void_p)
NUMBA_PLAIN = types.double(types.intc, types.CPointer(types.double), types.voidptr)


def shifted(x, shift=1.0):
    return -0.5 * (x[0] - shift) * (x[0] - shift) - x[1] * x[1]


def with_status(size, x, out, data):
    out[0] = shifted(x)
    return 0


def with_data():
    function = numba.cfunc(NUMBA_PLAIN)(
        lambda n, x, data: -0.5 * (x[0] - numba.carray(data, 1, np.float64)[0]) ** 2 - x[1] * x[1]
    )
    shift = ctypes.pointer(ctypes.c_double(1.0))
    return LowLevelCallable(function.ctypes, ctypes.cast(shift, ctypes.c_void_p))


FORMS = {
    "args": lambda: black_box(lambda x, a, b: shifted(x, a - b), args=(3.0, 2.0)),
    "kwargs": lambda: black_box(lambda x, *, a: shifted(x, a), kwargs={"a": 1.0}),
    "vectorized": lambda: black_box(lambda x: shifted(x.T), vectorized=True),
    "size-1 array": lambda: black_box(lambda x: np.array([shifted(x)])),
    "njit": lambda: hs.Target(numba.njit(shifted), args=(1.0,)),
    "njit with extras": lambda: numba.njit(lambda x: (-0.5 * (x[0] - 1) ** 2 - x[1] * x[1], 1.0)),
    "cfunc": lambda: numba.cfunc(NUMBA_PLAIN)(lambda n, x, _: -0.5 * (x[0] - 1) ** 2 - x[1] * x[1]),
    "ctypes": lambda: PLAIN(lambda n, x, _: shifted(x)),
    "status": lambda: LowLevelCallable(WITH_STATUS(with_status)),
    "user data": with_data,
}


def short_run(target, **options):
    options = {"kernel": hs.RandomWalk(1.0), "chains": 5, "draws": 200, "warmup": 10} | options
    return unchecked(target, [0.5, 0.5], rng=1, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_draws(form):
    np.testing.assert_array_equal(short_run(FORMS[form]())["x"], short_run(black_box(shifted))["x"])


def test_jitted_function_runs_compiled_on_any_threads():
    function = numba.njit(lambda x, data, scale: -0.5 * np.sum((x - data) ** 2) * scale)
    target = hs.Target(function, args=(np.array([-1.0, 1.0]), 0.5))
    one, two = (hs.sample(target, [0], threads=threads, rng=1) for threads in (1, 2))
    assert "compiled" in str(one.plan)
    assert_marginals(one, {0: stats.norm})
    np.testing.assert_array_equal(one["x"], two["x"])


def reciprocal(x):
    return -0.5 * x[0] ** 2 + 1 / (x[0] < 2)


RAISING = {
    "njit": lambda: numba.njit(reciprocal),
    "cfunc": lambda: numba.cfunc(NUMBA_PLAIN)(lambda n, x, _: -0.5 * x[0] ** 2 + 1 / (x[0] < 2)),
    "ctypes": lambda: PLAIN(lambda n, x, _: reciprocal(x)),
}


@pytest.mark.parametrize("form", RAISING)
def test_compiled_function_that_raises_is_not_taken_for_zero(form):
    with pytest.raises(ZeroDivisionError) as caught:
        short_run(RAISING[form](), threads=1)
    assert caught.value.point[0] >= 2
    assert np.all(caught.value.result["x"][..., 0] < 2)
    with pytest.raises(ZeroDivisionError):
        short_run(RAISING[form](), threads=2)


def test_failing_status_is_an_error():
    with pytest.raises(RuntimeError, match="status 7") as caught:
        short_run(WITH_STATUS(lambda n, x, out, _: 7))
    assert caught.value.point.tolist() == [0.5, 0.5]


def test_wrong_signature_is_refused():
    with pytest.raises(TypeError, match=r"signature double \(double\)"):
        short_run(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(math.sin))


def test_function_may_keep_and_change_its_argument():
    seen = []

    def careless(x):
        value = shifted(x)
        x[:] = len(seen)
        seen.append(x)
        return value

    result = short_run(black_box(careless))
    np.testing.assert_array_equal(result["x"], short_run(black_box(shifted))["x"])
    assert [x[0] for x in seen] == list(range(result.evaluations))


def test_default_kernel_counts_every_evaluation():
    calls = []
    result = hs.sample(lambda x: calls.append(1) or standard_normal(x), [1, 2], rng=1)
    assert result.evaluations <= len(calls) <= result.evaluations + 10


@pytest.mark.parametrize("vectorized", [False, True])
def test_exception_carries_its_point_and_the_draws_so_far(vectorized):
    calls = iter(range(10**6))

    def fragile(x):
        if next(calls) == 150:
            raise LookupError("table")
        return shifted(x.T)

    with pytest.raises(LookupError, match="table") as caught:
        short_run(black_box(fragile, vectorized=vectorized))
    assert caught.value.point.shape[-1] == 2
    partial = caught.value.result
    assert not partial.converged
    assert partial["x"].shape[1] > 10
    np.testing.assert_array_equal(
        partial["x"], short_run(black_box(shifted))["x"][:, : partial["x"].shape[1]]
    )


def test_nan_rejects_and_is_reported():
    with pytest.warns(hs.ConvergenceWarning, match=r"NaN at \d+ proposals.* at \[\d"):
        result = hs.sample(
            lambda x: np.nan if x[0] > 3 else -0.125 * x[0] ** 2,
            [0],
            kernel=hs.RandomWalk(3),
            rng=1,
        )
    assert result["x"].max() <= 3
    assert len(result.problems) == 1


def test_nan_in_warm_up_alone_is_forgiven():
    calls = iter(range(10**6))
    target = black_box(lambda x: np.nan if 50 < next(calls) < 60 else standard_normal(x))
    assert hs.sample(target, [0], kernel=hs.RandomWalk(2), warmup=100, rng=1).converged


def test_plus_infinity_is_an_error_that_shows_the_point():
    with pytest.raises(ValueError, match=r"\+inf at \[\d") as caught:
        short_run(lambda x: np.inf if x[0] > 2 else shifted(x))
    assert caught.value.point[0] > 2


@pytest.mark.parametrize("value", [-np.inf, np.nan, np.inf])
@pytest.mark.parametrize("init", [[1.25, 7], [[0, 0], [1.25, 7]]])
def test_start_that_is_not_finite_is_refused(init, value):
    with pytest.raises(ValueError, match=r"\[1.25, 7\]"):
        hs.sample(lambda x: value if x[1] > 1 else 0.0, init)


def test_extra_values_are_stored_with_their_draws():
    buffer = np.empty(2)

    def log_density(x):
        if x[0] < 0:
            return -np.inf
        buffer[:] = x * 2
        return shifted(x), buffer

    result = short_run(log_density, draws=3000, thin=3)
    np.testing.assert_array_equal(result.extras, 2 * result["x"])
    assert short_run(shifted).extras is None


def test_extra_values_of_any_kind():
    result = short_run(lambda x: (shifted(x), x[0], "label"))
    assert result.extras[2, 7] == (result["x"][2, 7, 0], "label")
    result = short_run(hs.Target(lambda x: (shifted(x.T), x[:, 1]), vectorized=True))
    np.testing.assert_array_equal(result.extras, result["x"][..., 1])


def test_interrupt_in_native_code_returns_the_draws_so_far():
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(
            hs.targets.Gaussian([0, 0]), kernel=hs.RandomWalk(1), draws=10**5, thin=10**4, warmup=0
        )
    timer.join()
    assert 0 < caught.value.result["x"].shape[1] < 10**5


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
def test_numba_arguments_of_every_kind_reach_the_function_without_compiling_again(monkeypatch):
    def log_density(x, matrix, counts, scale, flag):
        return -scale * flag * np.sum((matrix[:, 1] + counts - x[0]) ** 2)

    def compare(function, *args):
        options = {"kernel": hs.RandomWalk(0.3), "chains": 4, "warmup": 0, "draws": 50, "rng": 1}
        native = hs.sample(hs.Target(function, args=args), [0.0], **options)
        assert native.plan.target == "a compiled function"
        expected = [function.py_func(x, *args) for x in native["x"][0]]
        np.testing.assert_allclose(native.log_density[0], expected, rtol=1e-12)

    rng, jitted = np.random.default_rng(0), numba.njit(log_density)
    compare(numba.njit(lambda x, pair, y: -((x[0] - pair[1] - y[0]) ** 2)), (1.0, 2.0), np.ones(1))
    compare(jitted, rng.normal(size=(5, 2)), np.arange(5, dtype=np.int32), 0.5, True)
    monkeypatch.delattr(numba, "cfunc")
    compare(jitted, rng.normal(size=(3, 9)).T, np.arange(18, dtype=np.int32)[::2], 2.0, True)


def test_a_numba_function_that_writes_to_its_arguments_stays_on_one_thread():
    @numba.njit
    def log_density(x, scratch):
        scratch[:] = x * x
        return -0.5 * scratch.sum()

    result = hs.sample(hs.Target(log_density, args=(np.empty(2),)), [0, 0], rng=1)
    assert result.plan.target == "a Python function"
