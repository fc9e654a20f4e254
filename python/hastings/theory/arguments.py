"""Checks on arguments that only the theory has, and the shape of the answer to one."""

from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats


def fraction(name: str, value: object) -> float:
    if not 0 < (number := check.finite(name, value)) < 1:
        raise ValueError(f"{name} must be between 0 and 1, both excluded; got {number}.")
    return number


def not_negative(name: str, value: object) -> float:
    if (number := check.finite(name, value)) < 0:
        raise ValueError(f"{name} must be 0 or more; got {number}.")
    return number


def step_counts(name: str, value: object) -> Floats:
    """One count or an array of them, as reals, since a bound may be asked about 1e30 steps."""
    counts = check.finite_array(name, value)
    check.require(name, counts, (counts >= 0) & (counts % 1 == 0), "whole and not negative")
    return counts


def scalar_or_array(values: Any) -> Any:
    """An array as it is, or a Python number if it has no axes."""
    return values if np.ndim(values) else np.asarray(values).item()
