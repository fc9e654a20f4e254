"""Traces that would differ from the function only where no audit need look."""

import dataclasses
import math
import typing

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from astropy.table import Table
from scipy import interpolate, stats

import hastings as hs
from hastings.graph.numpy_rules.elementwise import UFUNCS
from hastings.targets.function.traced import Original
from holdings import GAPPY, PINT, VALUES
from tracing_checks import assert_faithful, refusal, short_run, traced

START = [0.5, 0.2, 1.0]
KNOTS, HEIGHTS = np.array([-1.0, 0.0, 0.5, 1.0]), np.array([1.0, -2.0, 0.5, 3.0])
FRAME = pd.DataFrame(np.arange(9.0).reshape(3, 3) ** 2, index=[2, 0, 1])
SERIES = pd.Series([1.0, np.nan, 2.0])
COUNTS = np.array([4.0, 0.0, 7.0])
STEPS = [
    interpolate.make_interp_spline(KNOTS, HEIGHTS, k=0),
    interpolate.interp1d(KNOTS, HEIGHTS, "zero", fill_value="extrapolate"),
]
FROZEN = stats.norm(pd.Series(VALUES, [2, 0, 1]), 2)


class Pair(typing.NamedTuple):
    slope: float
    offset: float = 1.0


@dataclasses.dataclass
class Total:
    value: float

    def __add__(self, other):
        return Total(self.value + 2 * other)

    def __iadd__(self, other):
        self.value = self.value + other
        return self


def in_place_on_an_object(x):
    total = alias = Total(0.0)
    total += x[0]
    return alias.value + (total + x[1]).value


def array_becomes_a_series(x):
    mean = np.zeros(3)
    mean += x[0] * SERIES
    return mean.sum()


def where_gives_an_array(x):
    total = first = np.where(x[0] > 0, x[1], x[2])
    total += 1
    return first


FAITHFUL = {
    "steps": lambda x: STEPS[0](x).sum(),
    "interp1d of steps": lambda x: STEPS[1](x).sum(),
    "convolved booleans": lambda x: 1.0 * np.convolve(x > 1, [True, True]).sum(),
    "take with booleans": lambda x: np.take(x, [True, False, True]) @ COUNTS,
    "take with variable booleans": lambda x: np.take(COUNTS, x > 1).sum(),
    "take with a tuple": lambda x: np.take(x, (0, 2)).sum(),
    "frame times series": lambda x: (FRAME @ (x * FRAME.loc[0])).sum(),
    "in an index": lambda x: x[0] * (3.0 in SERIES) + x[1] * (0 in SERIES),
    "out and where": lambda x: np.divide(1.0, COUNTS, out=np.zeros(3), where=COUNTS > 0) @ x,
    "variable where": lambda x: np.log(x, out=np.full(3, -7.0), where=x > 0).sum(),
    "hypot": lambda x: math.hypot(*x) + math.hypot(x[0]),
    "inner with a number": lambda x: np.inner(x[0], np.outer(x, COUNTS))[0, 1],
    "sum of bytes": lambda x: x[0] * sum(np.full(3, 100, np.int8)),
    "an integer has no -0": lambda x: np.arctan(1 / np.int64(x[0] / 9)),
    "frozen with a series": lambda x: FROZEN.logpdf(x).sum(),
    "NamedTuple": lambda x: Pair(x[0]).slope * Pair(*x[1:]).offset,
    "in place on an object": in_place_on_an_object,
    "array becomes a series": array_becomes_a_series,
    "where gives an array": where_gives_an_array,
}


@pytest.mark.parametrize("name", FAITHFUL)
def test_it_is_traced_faithfully(name):
    assert_faithful(FAITHFUL[name], START)


MATRIX = np.arange(9.0).reshape(3, 3).view(np.matrix)
MASKED, TABLE = GAPPY["masked"][0], Table({"y": GAPPY["masked"][0], "t": VALUES}, masked=True)
OTHERS = [VALUES * u.percent, VALUES * PINT.percent, xr.DataArray(VALUES), pl.Series(VALUES)]


def view_by_einsum(x):
    matrix = np.outer(x, x)
    np.einsum("ii->i", matrix)[:] += 1
    return matrix.sum()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: (MATRIX * x[:, None]).sum(), "a matrix"),
        (lambda x: (x * MATRIX).sum(), "a matrix"),
        (lambda x: (FRAME @ (x * FRAME[0])).sum(), "labels differ"),
        (lambda x: np.sum(x * MASKED), "MaskedArray that can have a mask"),
        (lambda x: np.sum(2 * MASKED * x), "MaskedArray that can have a mask"),
        (lambda x: np.sum(np.stack([x, MASKED])), "MaskedArray that can have a mask"),
        (lambda x: np.sum(x * GAPPY["Masked"][0]), "that can have a mask"),
        (lambda x: np.sum((TABLE["y"] - x[0] * TABLE["t"]) ** 2), "MaskedColumn that can have a"),
        (lambda x: np.sum(x * GAPPY["Int64"][0]), "pandas' own types"),
        (lambda x: np.sum(x * GAPPY["object Series"][0]), "holds objects"),
        (lambda x: np.sum(x * OTHERS[0]), "Quantity that has a unit"),
        (lambda x: np.sum(OTHERS[1] * x), "Quantity that has a unit"),
        (lambda x: np.sum(OTHERS[2] * x), "DataArray"),
        (lambda x: np.sum(x * OTHERS[3]), "Series"),
        (lambda x: np.sum([1.0] * np.int64(x[0])), "with a list"),
        (lambda x: np.log(x, where=x > 0).sum(), "where= and no out="),
        (lambda x: np.take(x, [5], mode="wrap").sum(), "take with mode="),
        (lambda x: np.sum(x, None, None, None, False, 1.0), "sum with initial="),
        (lambda x: np.outer(x, x).T.ravel("K")[1], "order"),
        (lambda x: stats.poisson.logpmf(1, x[0], 0, 2), "arguments that are not supported"),
        (view_by_einsum, "writes to an array"),
    ],
)
def test_it_is_refused_with_the_cause(function, reason):
    assert reason in refusal(function, START)


def test_the_plain_arrays_inside_others_are_traced():
    def function(x):
        return x @ (OTHERS[0].value + OTHERS[1].magnitude + OTHERS[2].values + TABLE["t"].data.data)

    assert_faithful(function, START)


def test_tracing_changes_no_array_of_another_kind():
    def function(x):
        np.fill_diagonal(MATRIX, -1)
        return x[0]

    assert refusal(function, START)
    assert MATRIX[1, 1] == 4


def test_memory_that_was_never_set_stays_out_of_the_graph():
    def function(x):
        places = np.empty(50, int)
        for i in range(50):
            places[i] = i % 3
        return x[places].sum()

    for _ in range(5):
        [np.full(50, 2**60) for _ in range(10)]  # Freed for np.empty, and too large for a graph.
        assert traced(function, START).value(START).item() == pytest.approx(
            function(np.array(START))
        )


def test_a_guard_on_masked_data():
    y = np.ma.masked_greater([3.1, 4.7, 0.9, 4.9, 9.0], 8)
    result = hs.sample(lambda x: -np.inf if np.any(y > x[0]) else -5 * np.log(x[0]), [10.0], rng=1)
    found = result.expectation(lambda x: x[..., 0] < 6)
    assert abs(found.value - (1 - (4.9 / 6) ** 4)) < 4.5 * found.error


@pytest.mark.parametrize("shift", [1e-4, -1e-4], ids=["too tight", "too loose"])
@pytest.mark.parametrize("side", [1, -1], ids=["below", "above"])
@pytest.mark.parametrize(("dim", "wrong"), [(1, 0), (40, 23)])
def test_a_wrong_bound_is_caught_before_the_run(monkeypatch, shift, side, dim, wrong):
    def function(x):
        return -np.inf if np.any(np.greater_equal(0.0, x) if side > 0 else x >= 0) else -x @ x

    def shifted(g, a, b):
        errors = g.constant(side * shift * (np.arange(dim) == wrong))
        return g("less", b, errors) if side > 0 else g("less", errors, a)

    start = np.full(dim, float(side))
    assert (traced(function, start).layout.low == 0).all() == (side > 0)
    monkeypatch.setitem(UFUNCS, "greater_equal", shifted)
    assert "where its trace gave" in refusal(function, start)


@pytest.mark.parametrize("shift", [1, -1])
def test_a_wrong_bound_on_an_integer_is_caught(monkeypatch, shift):
    monkeypatch.setitem(UFUNCS, "greater", lambda g, a, b: g("less", b.fill + shift, a))
    reason = refusal(lambda k: -np.inf if k[0] > 5 else 0.0, [0], integer=True)
    assert "where its trace gave" in reason


def test_the_audit_of_a_bound_stays_within_those_declared(monkeypatch):
    seen, audited = [], Original.audited_value
    monkeypatch.setattr(Original, "audited_value", lambda o, x: seen.append(x) or audited(o, x))
    traced(lambda x: -np.inf if x[0] < 1e-12 else np.log(x[0]), [1.0], bounds=[(0, None)])
    assert 0 < min(seen) < 1e-12


@pytest.mark.parametrize(
    "jump",
    [
        lambda v: np.searchsorted(np.log([2.0, 5.0, 9.0]), v),
        lambda v: STEPS[0](v - np.log(5)),
        lambda v: np.round(v / np.log(25)),
        lambda v: np.sign(v - np.log(5)),
        lambda v: np.heaviside(v - np.log(5), 0.5),
        lambda v: v // np.log(5),
        lambda v: v % np.log(5),
    ],
)
def test_an_integer_at_a_jump_is_left_to_the_function(jump):
    found = traced(lambda k: 1.0 * jump(np.log(k[0])), [3], integer=True)
    assert found.value([4, 5, 6], 1)[:, 0].tolist() == [0, 1, 0]


def test_a_refused_function_runs_as_it_is():
    def function(x):
        return -np.sum((TABLE["y"] - x[0]) ** 2)

    result, plain = (short_run(hs.Target(function, trace=t), [0.0]) for t in (True, False))
    assert "mask" in result.plan.why_not_traced
    np.testing.assert_array_equal(result["x"], plain["x"])
