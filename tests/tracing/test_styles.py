"""The ways in which people write log densities. Each must be traced, and faithfully."""

import collections
import dataclasses
import functools
import math
import types
from math import exp, log

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.special
from scipy import integrate, interpolate, stats

from hastings.graph.families.densities import FAMILIES
from tracing_checks import assert_faithful

RNG = np.random.default_rng(0)
T = np.linspace(0, 1, 12)
Y = 2 * T + RNG.normal(size=12)
SETTINGS = {"limits": [(-3, 3), (-4, 4), (0, 5)], "data": types.SimpleNamespace(t=T, y=Y)}
FRAME = pd.DataFrame(
    {"t": T, "y": Y, "gappy": np.where(T > 0.8, np.nan, Y)}, index=np.arange(12)[::-1]
)
Parameters = collections.namedtuple("Parameters", ["slope", "offset", "noise"])
START = [0.5, 0.2, 1.0]
STYLES = []


def style(function):
    STYLES.append(function)
    return function


def log_prior(theta):
    m, b, s = theta
    if -5 < m < 1.5 and -2.0 < b < 10 and s > 0:
        return 0.0
    return -np.inf


@style
def prior_then_likelihood(theta):
    lp = log_prior(theta)
    if not np.isfinite(lp):
        return -np.inf
    m, b, s = theta
    return lp - 0.5 * np.sum((Y - m * T - b) ** 2 / s**2 + np.log(s**2))


@style
def prior_added_unchecked(theta):
    return log_prior(theta) + stats.norm(theta[0], theta[2]).logpdf(Y).sum()


@style
def guards_in_a_loop(x):
    for value, (low, high) in zip(x, SETTINGS["limits"], strict=True):
        if value < low or value > high:
            return float("-inf")
    return -sum((y - x[0] * t) ** 2 for t, y in zip(SETTINGS["data"].t, Y, strict=True))


@style
def two_way_branches(x):
    scale = 2.0 if x[0] > 0 else 0.5
    if x[1] > x[2]:
        return -abs(x[1]) / scale
    return -max(x[0], x[2], 0.3) + min(x)


@style
def with_math(x):
    a, b, s = map(float, x)
    if s <= 0:
        return -math.inf
    return -log(s) - exp(-a) - math.sqrt(s) * b**2 + math.lgamma(s + 1) / math.hypot(a, 1)


@style
def preallocated(x):
    model = np.zeros(len(T))
    for i, t in enumerate(T):
        model[i] = x[0] * t + (model[i - 1] if i else x[1])
    residual = Y.copy()
    residual -= model
    return -residual.dot(residual)


@style
def matrix_from_parameters(x):
    covariance = np.array([[1 + x[0] ** 2, np.tanh(x[1])], [np.tanh(x[1]), 2]])
    return stats.multivariate_normal.logpdf(Y.reshape(6, 2), [x[2], 0], covariance).sum()


@style
def with_masks(x):
    residual = Y - x[0] * T
    loss = np.empty_like(residual)
    small = np.abs(residual) < 1
    loss[small] = 0.5 * residual[small] ** 2
    loss[~small] = np.abs(residual[~small]) - 0.5
    return -loss.sum() - np.sum(Y[x[1] < T]) - np.sum((Y[T > 0.5] - x[2]) ** 2)


@style
def mixture(x):
    weights = scipy.special.softmax(np.r_[x[:2], 0])
    terms = stats.t.logpdf(Y[:, None], 4, loc=x) + np.log(weights)
    return scipy.special.logsumexp(terms, axis=1).sum()


@style
def gaussian_process(x):
    covariance = np.exp(x[0] - np.subtract.outer(T, T) ** 2)
    covariance[np.diag_indices_from(covariance)] += np.exp(x[1])
    factor = scipy.linalg.cho_factor(covariance)
    return -Y @ scipy.linalg.cho_solve(factor, Y) - np.log(np.diag(factor[0])).sum()


@style
def distance_modulus(x):
    distance = integrate.cumulative_trapezoid(1 / np.sqrt(1 + x[0] ** 2 * T), T, initial=0)
    return -np.sum((interpolate.interp1d(T, distance)(T[1:] ** 2) - Y[1:]) ** 2)


@style
def pandas_columns(x):
    residual = FRAME["y"] - x[0] * FRAME.t
    residual /= 1 + x[2] ** 2
    skipped = np.sum(np.log(FRAME.gappy + x[1])) + (FRAME["gappy"] * x[2]).mean()
    linear = FRAME[["t", "y"]] @ x[:2]
    return skipped - (residual**2).sum() + stats.norm.logpdf(FRAME.y, linear).sum()


TREND = np.poly1d([1.0, -2.0, 0.5])


@style
def polynomials(x):
    return TREND(x[0]) - np.sum((Y - np.polynomial.polynomial.polyval(T, x)) ** 2)


@style
def named_parameters(x):
    p, by_name = Parameters(*x), dict(zip("abc", x, strict=True))
    with np.errstate(divide="ignore"):
        return -(p.slope**2) - p.offset * by_name["c"]


@style
def imports_inside(x):
    import numpy
    from scipy.special import gammaln

    x = numpy.asarray(x, dtype=float)
    assert x.ndim == 1
    return -gammaln(1 + x**2).sum(keepdims=True)


@dataclasses.dataclass
class Line:
    slope: float
    offset: float

    def __call__(self, t):
        return self.slope * t + self.offset


class Base:
    weight = 0.5

    def __call__(self, x):
        return -self.weight * np.sum((self.y - Line(x[0], x[1])(T)) ** 2)


class Posterior(Base):
    def __init__(self):
        self.original, self.prior = Y, stats.gamma(2, scale=3)

    @property
    def y(self):
        return self.original

    def __call__(self, x):
        return super().__call__(x) + self.prior.logpdf(x[2])


def with_arguments(x, t, y=Y, *, scale):
    return -np.sum((y - x[0] * t) ** 2) / scale


STYLES += [Posterior(), Posterior().__call__, functools.partial(with_arguments, t=T, scale=2)]
STYLES += [stats.multivariate_normal([0, 1, 2], np.eye(3) + 0.5).logpdf]


@pytest.mark.parametrize("function", STYLES, ids=lambda f: getattr(f, "__name__", "object"))
def test_style_is_traced(function):
    assert assert_faithful(function, START).with_gradient is not None


def test_args_and_kwargs():
    assert_faithful(with_arguments, START, args=(T, list(Y)), kwargs={"scale": 3})


def test_vectorized_function_with_a_mask_of_rows():
    def function(x):
        values = np.full(len(x), -np.inf)
        inside = x[:, 2] > 0
        values[inside] = np.log(x[inside, 2]) - np.sum(x[inside] ** 2, axis=1)
        return values

    assert assert_faithful(function, START, vectorized=True).layout.low[2] == 0


def test_integer_target():
    weights = [0.1, 0.4, 0.2, 0.3]

    def function(k):
        if not 0 <= k[0] < 4:
            return -np.inf
        before = np.arange(12) < k[1]
        return log(weights[k[0]]) + Y[before].sum() + T[k[1] % 12] - (k[1] // 2) ** 2 + k[0] / 2

    assert_faithful(function, [1, 3], spread=3, integer=True)


def test_a_tie_between_rounded_functions_of_integers_is_left_to_the_function():
    found = assert_faithful(
        lambda k: 0.0 if np.log(k[0]) <= np.log(5) else -1.0, [4], most_left=0.4, integer=True
    )
    assert found.value([4, 5, 6], 1)[:, 0].tolist() == [0, 1, 0]


KNOTS = np.linspace(-9, 9, 12)
CURVES = [
    interpolate.interp1d(KNOTS, Y),
    interpolate.interp1d(T, Y, bounds_error=False, fill_value=(-1, 2)),
    interpolate.interp1d(T, Y, "cubic", fill_value="extrapolate"),
    interpolate.CubicSpline(T, Y),
    interpolate.PchipInterpolator(T, Y),
    interpolate.Akima1DInterpolator(KNOTS, Y),
    interpolate.make_interp_spline(T, Y, k=2),
    interpolate.UnivariateSpline(T, Y, s=2),
]


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: type(curve).__name__)
def test_interpolator(curve):
    assert_faithful(lambda x: curve(x[0]) + curve(x[1:]).sum(), START)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_matches_scipy_inside_and_outside_its_domain(name):
    family, law = FAMILIES[name], getattr(stats, name)
    count = len(family.shapes)

    def continuous(x):
        return law.logpdf(x[0], *x[3:], loc=x[1], scale=x[2])

    def discrete(x):
        shapes = [np.floor(9 * x[1]), x[2]] if count == 2 else [x[1]]
        return law.logpmf(np.floor(8 * x[0]) / 2, *shapes)

    if family.discrete:
        assert_faithful(discrete, [0.3, 0.5, 0.5], spread=0.3)
    else:
        start = [1.2 if name == "pareto" else 0.8, 0.0, 1.0, 0.5, 2.0][: 3 + count]
        assert_faithful(continuous, start, spread=0.5)
