"""Runs a function of one vector both in NumPy and through the graph."""

import numpy as np

from hastings.graph import Graph, Program, Symbol, gradient
from hastings.graph.dispatch import lift


def compiled(function, dim, differentiate=False):
    """A program whose outputs are the function's value, flattened, and its gradient if wanted."""
    graph = Graph()
    point = graph.input(dim)
    value = lift(graph, function(Symbol.of(graph, point, (dim,))))
    outputs = [value.node, gradient(graph, value.node, point)] if differentiate else [value.node]
    return Program(outputs, dim), value


def assert_matches_numpy(function, points, rtol=1e-11, atol=1e-12):
    program, symbol = compiled(function, points.shape[1])
    with np.errstate(all="ignore"):
        expected = np.array([function(point.copy()) for point in points])
    assert symbol.shape == expected.shape[1:]
    assert symbol.dtype == expected.dtype
    np.testing.assert_allclose(program(points).reshape(expected.shape), expected, rtol, atol)


def central_differences(function, point, step=1e-6):
    shifts = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in shifts]) / (2 * step)


def assert_gradient_is_right(function, points):
    program, _ = compiled(function, points.shape[1], differentiate=True)
    with np.errstate(all="ignore"):
        values = np.array([function(point.copy()) for point in points])
        expected = np.array([central_differences(function, point) for point in points])
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(program(points)[:, 0], values, 1e-10, 1e-10)
    noise = 1e-7 * max(1, np.abs(values).max(), np.abs(expected).max())
    np.testing.assert_allclose(program(points, 1), expected, 1e-5, noise)
