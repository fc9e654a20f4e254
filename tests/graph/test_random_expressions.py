"""Random programs against NumPy, and their gradients against differences."""

import numpy as np
import pytest

from symbolic import assert_gradient_is_right, assert_matches_numpy

DIM = 6
# Lengths on both sides of the one at which arrays are cut into tiles.
SHAPES = [(), (1,), (3,), (2, 1), (2, 3), (DIM,), (100,), (131,), (200,), (70, 3), (70, 1)]

SMOOTH = [
    *(np.add, np.subtract, np.multiply, np.logaddexp, np.hypot),
    lambda a, b: a * b + a,
    lambda a, b: a / (1 + b**2),
    lambda a, b: np.sin(a) - 0.5 * b,
    lambda a, b: np.log(1 + a * a) + np.tanh(b),
    lambda a, b: np.exp(-(a**2)) * b,
    lambda a, b: a - np.mean(b),
    lambda a, b: np.sum(np.log(2 + a**2) - 0.5 * (b * b)) / (np.size(a) * np.size(b)),
    lambda a, b: np.sum(np.logaddexp(a, b)) / (np.size(a) * np.size(b)),
    lambda a, b: np.atleast_1d(a + b).mean(axis=0),
    lambda a, b: np.flip(a) * np.ravel(b)[-1],
    lambda a, b: np.cumsum(np.atleast_1d(a), axis=-1) / np.size(a),
]
ROUGH = [
    *(np.divide, np.maximum, np.minimum, np.fmax),
    lambda a, b: np.log(a) + b,
    lambda a, b: np.sqrt(a) - np.exp(np.minimum(b, 3)),
    lambda a, b: np.sum(np.log(a)),
    lambda a, b: np.sum(a * b),
    lambda a, b: np.where(a > b + 0.1, a, -np.inf),
    lambda a, b: np.where(np.isfinite(a) & ~(b <= 0.1), b, 1.5),
    lambda a, b: np.max(a) * abs(b),
    lambda a, b: np.any(np.isnan(a)) + 0.5 * np.all(b > -1.1),
]


def random_function(seed, operations, smooth):
    """Later steps draw on any earlier result, so values are shared and buffers outlive loops."""

    def function(x):
        rng = np.random.default_rng(seed)

        def leaf():
            shape = SHAPES[rng.integers(len(SHAPES))]
            kind = rng.integers(3 if smooth and len(shape) == 1 else 2)
            if kind == 0:
                return x[rng.integers(DIM, size=shape)]
            if kind == 2:
                return rng.normal(size=(*shape, DIM)) @ x
            return x[rng.integers(DIM)] + rng.normal(size=shape)

        values = [leaf() for _ in range(4)]
        while len(values) < 16:
            a, b = (values[-min(rng.geometric(0.3), len(values))] for _ in range(2))
            b = rng.normal(size=np.shape(a)) if rng.random() < 0.2 else b
            try:
                np.broadcast_shapes(np.shape(a), np.shape(b))
            except ValueError:
                b = np.ravel(b)[0]
            values.append(operations[rng.integers(len(operations))](a, b))
        if smooth:
            return sum(np.mean(value) for value in values[-5:])
        return np.concatenate([np.ravel(value) for value in values[-5:]])

    return function


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_values_match_numpy(first):
    for seed in range(first, first + 50):
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(9, DIM))
        points[:4] = np.abs(points[:4]) + 3
        points[[2, 3, 4], rng.integers(DIM, size=3)] = [np.inf, np.nan, -np.inf]
        assert_matches_numpy(random_function(seed, SMOOTH + ROUGH, False), points, 1e-8, 1e-9)


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_gradients_match_differences(first):
    for seed in range(first, first + 40):
        points = np.random.default_rng(seed).normal(size=(2, DIM))
        assert_gradient_is_right(random_function(seed, SMOOTH, True), points)
