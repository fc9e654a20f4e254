"""Traced functions in whole runs: the audit, the bounds, and what the plan says."""

import gc
import sys
import weakref

import numpy as np
import pytest

import hastings as hs
from hastings.targets.function.traced import Original
from scripts import run_command
from tracing_checks import short_run, traced


def gamma_and_normal(x):
    if x[0] <= 0:
        return -np.inf
    return 2 * np.log(x[0]) - x[0] - 0.5 * (x[1] - x[0]) ** 2


def test_a_traced_run_is_right_and_seldom_calls_the_function(monkeypatch):
    audits, audit = [], Original.audit
    monkeypatch.setattr(Original, "audit", lambda *args: audits.append(audit(*args)))
    result = hs.sample(gamma_and_normal, [1.0, 0.0], ess=20_000, rng=1)
    assert result.plan.traced
    assert "a traced function" in str(result.plan)
    mean = result.expectation("x")
    assert (np.abs(mean.value - 3) < 4.5 * mean.error).all()
    assert 10 < len(audits) < result.evaluations / 100


def test_draws_depend_on_neither_threads_nor_progress():
    runs = [
        hs.sample(gamma_and_normal, [1.0, 0.0], ess=5000, rng=1, threads=threads, progress=bar)
        for threads, bar in [(1, False), (3, True)]
    ]
    np.testing.assert_array_equal(runs[0]["x"], runs[1]["x"])


def test_trace_false_is_obeyed():
    plan = short_run(hs.Target(gamma_and_normal, trace=False), [1.0, 0.0]).plan
    assert (plan.traced, plan.why_not_traced) == (False, None)


@pytest.mark.parametrize("start", [0.0, 1.0], ids=["during the run", "at the start"])
def test_a_wrong_trace_is_caught_and_the_run_is_that_of_the_real_function(monkeypatch, start):
    from hastings.graph.numpy_rules.elementwise import UFUNCS

    def function(x):
        return -np.square(x[0])

    monkeypatch.setitem(UFUNCS, "square", lambda g, x: g("multiply", 1.001, g("multiply", x, x)))
    result = hs.sample(function, [start], rng=1)
    assert not result.plan.traced
    assert "where its trace gave" in result.plan.why_not_traced
    plain = hs.sample(hs.Target(function, trace=False), [start], rng=1)
    np.testing.assert_array_equal(result["x"], plain["x"])


LOW, HIGH = np.array([-1.0, 0.0]), np.array([2.0, 3.0])
INF = np.inf


@pytest.mark.parametrize(
    ("inside", "low", "high"),
    [
        (lambda x: 0 < x[0] < 2 and not x[1] > 3, [0, -INF], [2, 3]),
        (lambda x: np.all((x > LOW) & (x < HIGH)), LOW, HIGH),
        (lambda x: not (np.any(x < LOW) or any(x[::-1] >= HIGH)), LOW, HIGH[::-1]),
        (lambda x: 0 < (x[0] - 0.5) / 4 < 1 and x[1] / -2 < 1, [0.5, -INF], [4.5, INF]),
        (lambda x: not np.any(x[:1] < 0), [0, -INF], [INF, INF]),
        (lambda x: abs(x[1]) <= 4, [-INF, -4], [INF, 4]),
        (lambda x: x[0] > 0 or x[1] > 0, [-INF, -INF], [INF, INF]),
        (lambda x: np.any(x > 0), [-INF, -INF], [INF, INF]),
        (lambda x: abs(x[0]) > 0.5 and x[0] + x[1] > 0, [-INF, -INF], [INF, INF]),
    ],
)
def test_guards_on_single_coordinates_become_bounds(inside, low, high):
    layout = traced(lambda x: -x @ x if inside(x) else -np.inf, [1.0, 1.0]).layout
    np.testing.assert_array_equal([layout.low, layout.high], [low, high])


def test_a_guard_written_with_where_becomes_a_bound_within_those_declared():
    layout = traced(
        lambda x: np.where(x > 0, -x, -np.inf).sum(), [2.0, 2.0], bounds=[(1, 5), (-1, None)]
    ).layout
    np.testing.assert_array_equal([layout.low, layout.high], [[1, 0], [5, INF]])


def test_a_start_outside_a_guard_is_an_error():
    with pytest.raises(ValueError, match="-inf or NaN at the start"):
        hs.sample(gamma_and_normal, [0.0, 0.0])


def test_tracing_numpy_imports_neither_scipy_nor_pandas():
    script = (
        "import sys, numpy as np, hastings as hs\n"
        "assert hs.sample(lambda x: -np.sum(x**2), [0.0], rng=1).plan.traced\n"
        "assert not {'scipy', 'pandas'} & set(sys.modules)"
    )
    run_command(sys.executable, "-c", script)


def test_a_finished_run_lets_go_of_the_data():
    data = np.arange(300.0)
    alive = weakref.ref(data)
    result = hs.sample(hs.Target(lambda x, y: -np.sum((y - x) ** 2), args=(data,)), [0.0], rng=1)
    assert result.plan.traced
    draws = result["x"]
    del data, result  # A result holds its target, for extend.
    gc.collect()
    assert draws.size
    assert alive() is None
