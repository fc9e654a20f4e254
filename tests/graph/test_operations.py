"""What the table claims of each elementwise operation, against the core's routine."""

import itertools

import numpy as np
import pytest

from hastings._core import core
from hastings.graph.operations import OPERATIONS

TERNARY = "where multiply_add logaddexp log_gamma_below log_gamma_above log_beta_below"
BINARY = "chain gap and or logistic square_gap or_else"
NUMBERS = [-7.0, -2.5, -1.0, -0.3, 0.0, 0.3, 1.0, 2.0, 2.5, 40.0]


def operands_of(name, numbers=NUMBERS):
    compute = OPERATIONS[name].compute
    count = 3 if name in TERNARY.split() else 2 if name in BINARY.split() else 1
    numbers = [0.0, 1.0] if name in ("and", "or") else numbers
    grid = np.array(list(itertools.product(numbers, repeat=getattr(compute, "nin", count)))).T
    if name in ("logistic", "logaddexp"):
        grid[-1] = np.exp(-abs(grid[0] - (grid[1] if name == "logaddexp" else 0)))
    return list(grid.copy())


def claiming(claim):
    names = [name for name, row in OPERATIONS.items() if row.compute and claim(row)]
    return pytest.mark.parametrize("name", names)


@claiming(lambda row: True)
def test_the_core_computes_what_the_table_means(name):
    operands, row = operands_of(name), OPERATIONS[name]
    with np.errstate(all="ignore"):
        expected = np.asarray(row.compute(*operands), float)
    defined = np.isfinite(expected)
    assert defined.any()
    found = core.applied(name, operands)[defined]
    np.testing.assert_allclose(found, expected[defined], rtol=0 if row.exact else 1e-13, atol=1e-16)


@claiming(lambda row: row.boolean)
def test_truths_are_zero_or_one(name):
    assert set(core.applied(name, operands_of(name))) == {0, 1}


@claiming(lambda row: row.whole)
def test_whole_results_are_whole(name):
    numbers = NUMBERS if OPERATIONS[name].whole == "always" else [-7.0, -1.0, 2.0, 3.0]
    assert not (core.applied(name, operands_of(name, numbers)) % 1).any()


@claiming(lambda row: row.neutral is not None)
def test_a_neutral_operand_changes_nothing(name):
    row, (first, last) = OPERATIONS[name], operands_of(name)
    assert np.array_equal(core.applied(name, [first, np.full_like(first, row.neutral)]), first)
    swapped = np.array_equal(core.applied(name, [first, last]), core.applied(name, [last, first]))
    assert swapped == row.commutes


@claiming(lambda row: row.homogeneous)
def test_a_homogeneous_operation_scales_with_its_operands(name):
    operands = operands_of(name)
    scaled = core.applied(name, [4 * operand for operand in operands])
    assert np.array_equal(scaled, 4 * core.applied(name, operands))


@claiming(lambda row: row.algebra in ("moves", "adds"))
def test_a_linear_operation_is_linear(name):
    a = operands_of(name)
    b = [x if k == OPERATIONS[name].steer else x[::-1] ** 2 for k, x in enumerate(a)]
    total = [x if x is y else x + y for x, y in zip(a, b, strict=True)]
    expected = core.applied(name, a) + core.applied(name, b)
    np.testing.assert_allclose(core.applied(name, total), expected, atol=1e-12)
