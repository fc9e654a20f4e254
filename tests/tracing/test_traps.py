"""Functions that a careless tracer would get wrong."""

import functools
import io
import itertools
import logging
import math
import random
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
import scipy.special
from scipy import integrate, interpolate, stats

import hastings as hs
from tracing_checks import assert_faithful, refusal, short_run, traced

CALLS = 0
CENTRE = 0.0
NOTES = []
DATA = np.arange(3.0)


def test_a_swallowed_refusal_still_counts():
    def function(x):
        if x[0] > 3:
            try:
                return -integrate.quad(lambda t: t * x[0], 0, 1)[0]
            except BaseException:
                return -np.inf
        return -(x[0] ** 2)

    line = function.__code__.co_firstlineno + 3
    assert refusal(function, [0.0]) == f"it calls quad (test_traps.py, line {line}, in function)"


def test_a_swallowed_error_that_only_tracing_causes_still_counts():
    def function(x):
        try:
            return -(x[0] ** 2) if x[0] < 3 else -divmod(x[0], 2)[0]
        except TypeError:
            return -np.inf

    before = sys.gettrace()
    assert "TypeError" in refusal(function, [0.0])
    assert sys.gettrace() is before


def test_a_handler_for_a_real_error_gets_its_say():
    def function(x):
        try:
            np.linalg.cholesky(np.array([[1, x[0]], [x[0], 1]]))
        except np.linalg.LinAlgError:
            return -3.0 - x[0] ** 2
        return 0.0 if x[0] > -0.5 else -np.inf

    result = short_run(
        function, [0.0], draws=200, thin=1, ess=1e9, warmup=0, kernel=hs.RandomWalk(9.0)
    )
    assert result.plan.traced
    assert (result["x"] < -1).any()
    expected = np.apply_along_axis(function, -1, result["x"])
    np.testing.assert_allclose(result.log_density, expected)


def types_are_as_they_would_be(x):
    facts = [
        isinstance(x[0], float),
        isinstance(x, np.ndarray | list),
        type(x[0]) is float,
        type(float(x[0])) is float,
        type(x) is np.ndarray,
        np.isscalar(x[0]),
        hasattr(x[0], "__len__"),
        x.dtype == float,
        isinstance(DATA, np.ndarray),
        isinstance(x[0] > 0, bool),
    ]
    return sum(2.0**k for k, fact in enumerate(facts) if fact) * x[0]


def aliases_see_updates(x):
    z = np.zeros(2, dtype=float)
    other, view, number = z, z[1:], x[0]
    same = number
    z += x
    view *= 3
    number += 1
    x[1] = 7
    return other @ x + same


def types_of_results_are_kept(x):
    counts = np.zeros(2, dtype=int)
    counts[0] = 3 * x[0]
    flags = (x > 0) + (x > 1)
    return counts[0] + flags.sum() + ((float(x[0]) > 0) + (float(x[1]) > 0)) + int(x[1])


def python_max_keeps_its_first_argument_at_nan(x):
    return max(0.5, np.log(x[0])) + min(np.sqrt(x[1]), 1.0)


def far_branch(x):
    return -(x[0] ** 2) if x[0] < 2.5 else 5 - x[1]


@pytest.mark.parametrize(
    "function",
    [
        types_are_as_they_would_be,
        aliases_see_updates,
        types_of_results_are_kept,
        python_max_keeps_its_first_argument_at_nan,
        far_branch,
    ],
)
def test_same_values_as_the_real_function(function):
    assert_faithful(function, [1.0, 1.0])


def count_globally(x):
    global CALLS
    CALLS += 1
    return -(x[0] ** 2)


class Counter:
    calls = 0

    def __call__(self, x):
        self.calls += 1
        return -(x[0] ** 2)


def with_effect(effect):
    def function(x):
        effect(x)
        return -(x[0] ** 2)

    return function


def recorders():
    """Pairs of a function with an effect, and a count of the times it had it."""
    log, cache, cell, file, ticks = [], {}, np.zeros(1), io.StringIO(), itertools.count()
    counter, calls, first = Counter(), 0, CALLS

    def count(_):
        nonlocal calls
        calls += 1

    def in_attribute(_):
        in_attribute.calls += 1

    def in_default(_, seen=[]):  # noqa: B006
        seen.append(1)

    in_attribute.calls = 0
    return [
        (count_globally, lambda: CALLS - first),
        (counter, lambda: counter.calls),
        (with_effect(count), lambda: calls),
        (with_effect(in_attribute), lambda: in_attribute.calls),
        (with_effect(in_default), lambda: len(in_default.__defaults__[0])),
        (with_effect(log.append), lambda: len(log)),
        (with_effect(lambda x: cache.update({len(cache): 1})), lambda: len(cache)),
        (with_effect(lambda x: np.add(cell, 1, out=cell)), lambda: cell[0]),
        (with_effect(lambda x: print(file=file)), lambda: len(file.getvalue())),
        (with_effect(lambda x: next(ticks)), lambda: next(ticks)),
    ]


@pytest.mark.parametrize("k", range(len(recorders())))
def test_a_side_effect_happens_once_for_each_evaluation(k):
    function, count = recorders()[k]
    result = short_run(function, [0.0])
    assert not result.plan.traced
    assert count() == result.evaluations
    assert "test_traps.py, line" in str(result.plan)


@functools.cache
def cached(value):
    return value


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "effect",
    [
        lambda x: np.random.normal(),  # noqa: NPY002
        lambda x: np.random.default_rng().normal(),
        lambda x: GENERATOR.normal(),
        lambda x: random.random(),
        lambda x: stats.norm.rvs(),
        lambda x: stats.norm(0, 1).rvs(),
        lambda x: time.time(),
        lambda x: cached(x[0]),
        lambda x: logging.getLogger().debug("called"),
        lambda x: np.loadtxt("missing.txt"),
        lambda x: DATA[1:].fill(0),
        lambda x: DATA.sort(),
        lambda x: list.append(NOTES, 1),
        lambda x: np.asarray(DATA).__setitem__(0, x[0]),
        lambda x: np.add.at(DATA, 0, 1),
        lambda x: x[0] > 50 and print("far away"),
    ],
)
def test_what_reads_or_changes_the_world_is_refused_before_it_happens(effect):
    state = GENERATOR.bit_generator.state
    assert "test_traps.py, line" in refusal(with_effect(effect), [0.0])
    assert GENERATOR.bit_generator.state == state
    assert DATA.tolist() == [0, 1, 2]


def test_extra_values_are_kept():
    result = short_run(lambda x: (-(x[0] ** 2), 2 * x[0]), [0.0])
    assert "extra values" in result.plan.why_not_traced
    np.testing.assert_array_equal(result.extras, 2 * result["x"][..., 0])


SHUFFLED = pd.Series(DATA, index=[2, 0, 1]), pd.Series(DATA)
SINGLE = DATA.astype(np.float32)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: ((SHUFFLED[0] * x[0]) * SHUFFLED[1]).sum(), "labels differ"),
        (lambda x: np.sum(SINGLE * float(x[0])), "float32"),
        (lambda x: np.sum(np.ma.masked_invalid(DATA) * x[0]), "masked_invalid"),
        (lambda x: sum(1.0 if x[0] > k else 0.0 for k in range(40)), "paths"),
        (lambda x: sum(1 for _ in itertools.takewhile(x[0].__gt__, itertools.count())), "branches"),
    ],
)
def test_what_cannot_be_matched_is_refused(function, reason):
    assert reason in refusal(function, [1.0])


def test_a_vectorized_function_that_mixes_its_rows_is_not_taken_for_its_one_row_case():
    target = hs.Target(lambda x: -(x[:, 0] ** 2) - x.std(), vectorized=True)
    assert "where its trace gave" in short_run(target, [0.0]).plan.why_not_traced


def test_globals_are_read_anew_for_each_run(monkeypatch):
    for centre in 0.0, 50.0:
        monkeypatch.setitem(globals(), "CENTRE", centre)
        result = hs.sample(lambda x: -((x[0] - CENTRE) ** 2), [0.0], rng=1)
        assert result.plan.traced
        assert result["x"].mean() == pytest.approx(centre, abs=0.15)


def test_no_module_is_changed_even_while_tracing():
    modules = [np, math, stats, scipy.special, interpolate, sys.modules["builtins"]]
    modules.append(sys.modules[__name__])
    curve = interpolate.interp1d([-9, 9], [0, 1])

    def function(x):
        z = np.zeros(2)
        z[0] = math.exp(x[0])
        return scipy.special.logsumexp(z) + stats.norm.logpdf(x[0]) + curve(x[0])

    traced(function, [0.0])  # Whatever is imported on first use, is now.
    before, changes = [dict(vars(module)) for module in modules], []

    def compare(frame, event, _):
        if event == "call" and frame.f_code is function.__code__:
            pairs = zip(modules, before, strict=True)
            changes.append([k for m, old in pairs for k, v in old.items() if vars(m)[k] is not v])

    sys.setprofile(compare)
    try:
        traced(function, [0.0])
    finally:
        sys.setprofile(threading.getprofile())
    assert changes == [[], []]  # The trace, and the audit at the start.


def raising(x):
    if x[0] < -1:
        raise KeyError(f"x is {x[0]:.2f}")
    return -(x[0] ** 2)


EDGED = interpolate.interp1d([-1, 99], [0, 0])


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (raising, KeyError),
        (lambda x: 0 * math.log(x[0] + 1) - x[0] ** 2, ValueError),
        (lambda x: 0 * math.exp(-710 * x[0]) - x[0] ** 2, OverflowError),
        (lambda x: 0 / float(x[0] > -1) - x[0] ** 2, ZeroDivisionError),
        (lambda x: DATA[int(min(x[0], 0) * 4)] - x[0] ** 2, IndexError),
        (lambda x: EDGED(x[0]) - x[0] ** 2, ValueError),
        (
            lambda x: np.linalg.inv([[max(x[0] + 1, 0.0)]])[0, 0] * 0 - x[0] ** 2,
            np.linalg.LinAlgError,
        ),
    ],
)
def test_an_exception_at_a_visited_point_reaches_the_user(function, error):
    with pytest.raises(error) as caught:
        hs.sample(function, [0.0], rng=1)
    assert caught.value.point[0] < -0.99
    assert caught.value.result.plan.traced


def test_an_exception_that_no_chain_meets_does_no_harm():
    assert hs.sample(lambda x: raising(x * 1e-9) - x[0] ** 2, [0.0], rng=1).plan.traced


def test_numpy_can_be_told_to_raise():
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        hs.sample(lambda x: np.log(x[0]) - x[0], [1.0], rng=1)
