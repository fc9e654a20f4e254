"""Compares a traced function with the real one, without running a chain."""

import numpy as np
import pytest

import hastings as hs
from hastings._common.errors import NotTraced


def traced(function, start, **options):
    target, start = hs.Target(function, **options), np.array(start, float)
    return target._trace(target._layout(len(start)), start)


def refusal(function, start, **options):
    with pytest.raises(NotTraced) as caught:
        traced(function, start, **options)
    return str(caught.value)


def assert_faithful(function, start, spread=1.5, most_left=0.0, **options):
    """Wherever the trace answers for itself, the function raises nothing and gives the same. At
    most the share `most_left` of the points may be left to the function."""
    found = traced(function, start, **options)
    points = start + spread * np.random.default_rng(0).normal(size=(60, len(start)))
    points = np.where(found.layout.integer, np.round(points), points)
    values, left = found.value(points)[:, 0], found.value(points, 1)[:, 0] != 0
    assert left.mean() <= most_left
    call = hs.Target(function, **options)._with_arguments(function, found.layout.integer.all())
    with np.errstate(all="ignore"):
        given = points[~left][:, None] if options.get("vectorized") else points[~left]
        real = np.array([np.ravel(call(x.copy()))[0] for x in given], float)
    assert np.isfinite(real).any()
    rejected = ~(real > -np.inf)
    np.testing.assert_array_equal(~(values[~left] > -np.inf), rejected)
    np.testing.assert_allclose(values[~left][~rejected], real[~rejected], 1e-9, 1e-10)
    outside = ((points < found.layout.low) | (points > found.layout.high)).any(axis=1)
    assert rejected[outside[~left]].all()
    return found


def short_run(function, start, **options):
    """Too short to converge, which the warning says."""
    with pytest.warns(hs.ConvergenceWarning):
        return hs.sample(function, start, **{"rng": 1, "draws": 20, "warmup": 30} | options)
