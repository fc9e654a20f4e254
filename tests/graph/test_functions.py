"""Each function against NumPy's or SciPy's, alone."""

import itertools

import numpy as np
import pytest
from scipy import special

from hastings.graph.numpy_rules.elementwise import UFUNCS
from symbolic import assert_gradient_is_right, assert_matches_numpy, compiled

EDGES = [0.0, 1.0, 2.0, 0.5, 3.0, 7.5, 40.0, 1e-9, 1e-310, 709.5, 730.0, 1e6, 1e200, np.inf]
VALUES = np.array([*EDGES, *np.negative(EDGES[1:]), np.nan])
# The tracer leaves the poles and the far tails of these to the real function.
ORDINARY_ONLY = ("betaln", "gamma")


def ufunc_named(name):
    return getattr(np, name, None) or getattr(special, name)


@pytest.mark.parametrize("name", sorted(UFUNCS))
def test_ufunc_matches(name):
    ufunc = ufunc_named(name)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, ufunc.nin)) * 10.0 ** rng.uniform(-3, 1.5, (200, 1))
    if name in ORDINARY_ONLY:
        points = np.abs(points)
    else:
        points = np.vstack([points, list(itertools.product(VALUES, repeat=ufunc.nin))])
    if name in (
        "gammaln",
        "loggamma",
    ):  # SciPy overflows at subnormal numbers, where the value is about 714.
        points = points[np.abs(points[:, 0]) != 1e-310]
    if name == "power":  # NumPy gives inf or NaN for this one, by the shape of the exponent.
        points = points[(points != [-np.inf, 0.5]).any(axis=1)]
    assert_matches_numpy(lambda x: ufunc(*x), points, rtol=1e-12, atol=2e-14)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "expm1", "sin", "tanh"])
def test_relative_accuracy_near_zero_and_one(name):
    small = 10.0 ** np.linspace(-15, 0, 200)
    points = np.concatenate([small, 1 + small, 1 - small / 2])[:, None]
    assert_matches_numpy(lambda x: ufunc_named(name)(x[0]), points, rtol=4e-15, atol=0)


@pytest.mark.parametrize("exponent", [-3, -1, 0, 0.5, 1, 2, 5, 8, 9, 2.5])
def test_constant_powers(exponent):
    assert_matches_numpy(lambda x: x**exponent, VALUES[:, None], atol=1e-300)


SMOOTH = sorted(
    name
    for name in UFUNCS
    if ufunc_named(name)(*[np.array([])] * ufunc_named(name).nin).dtype == float
    and name not in ("digamma", "psi")
)


@pytest.mark.parametrize("name", SMOOTH)
def test_ufunc_gradient(name):
    ufunc = ufunc_named(name)
    points = np.random.default_rng(1).uniform(0.1, 0.9, (5, ufunc.nin)) + (name == "arccosh")
    assert_gradient_is_right(lambda x: ufunc(*x), points)


RNG = np.random.default_rng(2)
A, B, TALL = RNG.normal(size=(3, 4)), RNG.normal(size=(4, 4)), RNG.normal(size=(333, 12))
KNOTS = np.array([-2.0, -0.5, 0.0, 0.25, 1.0])
GROUPS = RNG.integers(12, size=333)


def matrix(x):
    return x[:9].reshape(3, 3)


def covariance(x):
    return matrix(x) @ matrix(x).T + np.eye(3)


def written_through_a_view(x):
    z = x.reshape(3, 4) * 1.0
    row, alias = z[1], z
    row[::2] = x[:2] ** 2
    alias += x[0]
    z[:, -1] *= z[:, 0]
    copy = z[[0, 2]]
    copy[0] = 0
    return z + row


def written_through_masks(x):
    z = np.exp(x)
    z[x < 0] = 2.0
    z[x > 1] += np.log(x[x > 1])
    return z * np.sum(np.sqrt(x[x > 0]))


ARRAY_FUNCTIONS = {
    "sums of log1p": lambda x: (
        np.sum(x[0] * np.log1p((TALL @ x) ** 2)) + np.log1p(np.tanh(x) / 2).sum()
    ),
    "sum of log1p beyond overflow": lambda x: np.log1p(1e9 * (TALL @ x) ** 2 + 1e9).sum(),
    "function of repeated data": lambda x: special.gammaln(GROUPS + np.exp(x[0])) @ (TALL @ x),
    "matrix times vector": lambda x: TALL @ x,
    "vector times tall matrix": lambda x: np.tanh(TALL @ x) @ TALL,
    "transposed data": lambda x: TALL.T @ np.sin(TALL @ x),
    "quadratic form": lambda x: x[:4] @ B @ x[:4] + x[4:8] @ (B + B.T) @ x[4:8],
    "matrix products": lambda x: A @ x.reshape(4, 3) @ x.reshape(3, 4) @ B,
    "stacked products": lambda x: x.reshape(3, 2, 2) @ x[::-1].reshape(3, 2, 2),
    "one column": lambda x: A[:, :1] @ x[:1] + A[:1] @ x[:4],
    "outer": lambda x: np.outer(x[:3], x[3:7]) + np.subtract.outer(x[:3], A[0]),
    "einsum": lambda x: np.einsum("ij,jk,ik->i", x.reshape(3, 4), B, A),
    "einsum of one": lambda x: np.einsum("ii", matrix(x)) + np.einsum("ij->ji", matrix(x)),
    "einsum to a scalar": lambda x: np.einsum("i,ij,j", x[:4], B, x[4:8]),
    "solve": lambda x: np.linalg.solve(matrix(x), x[9:]),
    "solve with data": lambda x: np.linalg.solve(B, x.reshape(4, 3)),
    "inverse": lambda x: np.linalg.inv(covariance(x)),
    "determinant": lambda x: np.linalg.det(matrix(x)),
    "slogdet": lambda x: np.stack(np.linalg.slogdet(matrix(x))),
    "cholesky": lambda x: np.linalg.cholesky(covariance(x) + np.triu(matrix(x), 1)),
    "norms": lambda x: np.linalg.norm(x) + np.linalg.norm(matrix(x), 1, axis=0),
    "axes": lambda x: x.reshape(2, 3, 2).sum(axis=(0, 2)) * x.reshape(4, 3).mean(0),
    "extremes": lambda x: x[:7].max() + x.reshape(3, 4).min(axis=1, keepdims=True),
    "products": lambda x: x[:11].prod() + np.cumprod(x.reshape(2, 6), axis=1),
    "spread": lambda x: x.std(ddof=1) + matrix(x).var(axis=1),
    "cumsum": lambda x: np.cumsum(x.reshape(3, 4), axis=0) + np.cumsum(x)[-4:],
    "diff": lambda x: np.diff(x, 2) + np.trapezoid(x[:5], KNOTS),
    "interp": lambda x: np.interp(x, KNOTS, KNOTS**2, left=7.0),
    "interp of variables": lambda x: np.interp(TALL[:, 0] * x[5], KNOTS, x[:5]),
    "interp at data": lambda x: np.interp(A, KNOTS, x[:5]),
    "searchsorted": lambda x: x[np.searchsorted(KNOTS, x)],
    "groups": lambda x: x[GROUPS] * TALL[:, 0],
    "variable rows": lambda x: x.reshape(4, 3)[(x[:2] > 0).astype(int) - 2],
    "joining": lambda x: np.vstack([np.append(x[:3], 1), A, np.roll(x[4:8], 1)]),
    "diag": lambda x: np.diag(x[:3]) + np.tril(matrix(x)) + np.diag(matrix(x)),
    "polyval": lambda x: np.polyval(x[:4], KNOTS),
    "clip": lambda x: np.clip(x, -0.5, x[0] ** 2),
    "untaken NaN": lambda x: np.where(x > 0, np.sqrt(x) * np.log(x), x),
    "unused NaN": lambda x: np.sqrt(x * x - 99 * (np.arange(12) == 0))[1:],
    "logaddexp at a tie": lambda x: np.logaddexp(x[0], x[:2]) + np.logaddexp(0, 30 * x).sum(),
    "average": lambda x: np.average(x[:4], weights=A[0] ** 2) + np.sinc(x) * np.isclose(x, x[0]),
    "bincount": lambda x: np.bincount(GROUPS[:12], x, 14) + np.bincount([3], x[:1], 14),
    "convolve": lambda x: np.convolve(x[:4], x[4:], "same") + np.convolve(x, KNOTS, "valid"),
    "sort": lambda x: np.sort(x[:11]),
    "multi_dot": lambda x: np.linalg.multi_dot([x[:3], A, B]),
    "views": written_through_a_view,
    "masks": written_through_masks,
}


@pytest.mark.parametrize("name", ARRAY_FUNCTIONS)
def test_array_function_and_its_gradient(name):
    function, points = ARRAY_FUNCTIONS[name], np.random.default_rng(3).normal(size=(9, 12))
    assert_matches_numpy(function, points, rtol=1e-9)
    weights = np.random.default_rng(4).normal(size=compiled(function, 12)[1].shape)
    assert_gradient_is_right(lambda x: np.sum(weights * function(x)), points[:5])
