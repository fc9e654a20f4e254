"""Rules for what SciPy does outside NumPy's dispatch. Nothing here imports a part of SciPy that
the user has not."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.graph import Graph, algebra, composites, interpolation, reductions
from hastings.graph.dispatch import POINTWISE, concrete, is_known, lift, name_of
from hastings.graph.distributions import FAMILIES, multivariate_normal
from hastings.graph.elementwise import pointwise
from hastings.graph.symbol import FLOAT

Rule = Callable[..., Any]

_DENSITIES = ("logpdf", "logpmf", "pdf", "pmf")
_NORMAL_TAILS = {"cdf": ("ndtr", 1), "sf": ("ndtr", -1), "logcdf": ("log_ndtr", 1)} | {
    "logsf": ("log_ndtr", -1)
}


class Made:
    """An object of SciPy's that was made from variables."""


class _Law(Made):
    def __init__(self, g: Graph, law: Any, args: Any, kwargs: Any) -> None:
        self._parts = g, law, args, kwargs

    def __getattr__(self, name: str) -> Any:
        g, law, args, kwargs = self._parts
        if (rule := _of_law(law, name)) is None:
            g.refuse(f"it passes a variable to {name} of a distribution")
        return lambda x: rule(g, x, *args, **kwargs)


class _Curve(Made):
    def __init__(self, evaluate: Callable[[Any], Any]) -> None:
        self._evaluate = evaluate

    def __call__(self, x: Any) -> Any:
        return self._evaluate(x)


def _is(value: Any, module: str, name: str) -> bool:
    return value is getattr(sys.modules.get(f"scipy.{module}"), name, np)


def _family_name(law: Any) -> str | None:
    """The name of one of SciPy's own laws. A frozen law holds a copy of it."""
    name = type(law).__name__.removesuffix("_gen")
    original = getattr(sys.modules.get("scipy.stats"), name, None)
    same = type(original) is type(law) and all(
        getattr(law, end, None) == getattr(original, end, None) for end in "ab"
    )
    return {"reciprocal": "loguniform"}.get(name, name) if same else None


def _is_law(value: Any) -> bool:
    return _family_name(getattr(value, "dist", value)) is not None or (
        type(value).__name__ == "multivariate_normal_frozen"
    )


def is_of_a_law(function: Any) -> bool:
    """Whether it freezes a law, or is a method of one that draws no random numbers."""
    owner = getattr(function, "__self__", None)
    if owner is None:
        return _is_law(function)
    others = (*_NORMAL_TAILS, "ppf", "isf") if hasattr(getattr(owner, "dist", owner), "a") else ()
    return _is_law(owner) and name_of(function) in (*_DENSITIES, *others)


def _univariate(name: str, method: str, g: Graph, x: Any, *args: Any, **kwargs: Any) -> Any:
    family = FAMILIES[name]
    given = dict(zip((*family.shapes, "loc", "scale"), args, strict=False), **kwargs)
    if method in _NORMAL_TAILS:
        function, sign = _NORMAL_TAILS[method]
        scale = lift(g, given.get("scale", 1.0)).astype(FLOAT)
        z = (lift(g, x) - lift(g, given.get("loc", 0.0))) / np.where(scale > 0, scale, np.nan)
        return pointwise(g, function, sign * z)
    value = family.log_density(g, x, *[given.pop(shape) for shape in family.shapes], **given)
    return value if method.startswith("log") else np.exp(value)


def _multivariate(method: str, g: Graph, x: Any, mean: Any = None, cov: Any = 1) -> Any:
    x, cov = lift(g, x), lift(g, cov)
    dim = lift(g, mean).size if mean is not None else len(cov) if cov.ndim else 1
    if dim == 1 or x.shape[-1:] != (dim,):
        g.refuse("it calls multivariate_normal in one dimension")
    cov = cov if cov.ndim == 2 else np.diag(cov * np.ones(dim))
    if cov.known() is None:  # SciPy raises if the eigenvalues span ten orders of magnitude.
        inverse = algebra.inv(g, algebra.cholesky(g, cov))
        g.doubt((~(np.sum(inverse**2) * np.trace(cov) < 4e9)).node)
    value = multivariate_normal(g, x, 0.0 if mean is None else lift(g, mean), cov)
    return np.squeeze(value if method == "logpdf" else np.exp(value))[()]


@functools.cache
def _of_family(name: str | None, method: str) -> Rule | None:
    if name == "multivariate_normal" and method in ("logpdf", "pdf"):
        return functools.partial(_multivariate, method)
    if name in FAMILIES and (method in _DENSITIES or (name == "norm" and method in _NORMAL_TAILS)):
        rule = functools.partial(_univariate, name, method)
        POINTWISE.add(rule)
        return rule
    return None


def _of_law(law: Any, method: str) -> Rule | None:
    if type(law).__name__ == "multivariate_normal_frozen":
        if law.allow_singular or method not in ("logpdf", "pdf"):
            return None
        return lambda g, x: _multivariate(method, g, x, law.mean, law.cov)
    rule = _of_family(_family_name(getattr(law, "dist", law)), method)
    if rule is None or not hasattr(law, "dist"):
        return rule
    return lambda g, x: rule(g, x, *law.args, **law.kwds)


def _finite(g: Graph, *arrays: Any) -> None:
    """SciPy's linear algebra raises at an infinity or a NaN."""
    for array in arrays:
        g.doubt(lift(g, ~np.isfinite(lift(g, array))).node)


def _cholesky(g: Graph, a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    _finite(g, a)
    return algebra.cholesky(g, a) if lower else algebra.cholesky(g, lift(g, a).T).T


def _cho_factor(g: Graph, a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    factor, other = _cholesky(g, a, lower), np.triu(a, 1) if lower else np.tril(a, -1)
    return factor + other, lower


def _solve_triangular(
    g: Graph, a: Any, b: Any, trans: Any = 0, lower: bool = False, *, check_finite: bool = True
) -> Any:
    _finite(g, a, b)
    triangle = np.tril(lift(g, a)) if lower else np.triu(lift(g, a))
    return algebra.solve(g, triangle if trans in (0, "N") else triangle.T, b)


def _cho_solve(g: Graph, c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    factor, lower = c_and_lower
    half = _solve_triangular(g, factor, b, int(not lower), lower)
    return _solve_triangular(g, factor, half, int(lower), lower)


def _checked(rule: Rule) -> Rule:
    def apply(g: Graph, *arrays: Any) -> Any:
        _finite(g, *arrays)
        return rule(g, *arrays)

    return apply


def _log_softmax(g: Graph, x: Any, axis: Any = None) -> Any:
    total = reductions.logsumexp(g, x, axis, keepdims=True)
    _finite(g, total)
    return lift(g, x) - total


def _cumulative_trapezoid(
    g: Graph, y: Any, x: Any = None, dx: Any = 1.0, *, initial: Any = None
) -> Any:
    y = lift(g, y)
    if y.ndim != 1 or initial not in (None, 0):
        g.refuse("it calls cumulative_trapezoid with options that are not supported")
    sums = np.cumsum((dx if x is None else np.diff(lift(g, x))) * (y[1:] + y[:-1]) / 2.0)
    return sums if initial is None else np.append(0.0, sums)


def _within(g: Graph, x: Any, low: float, high: float) -> None:
    """Leaves what happens beyond the knots to SciPy."""
    g.doubt(lift(g, ~((x >= low) & (x <= high))).node)


def _pieces(g: Graph, spline: Any, x: Any) -> Any:
    """A `PPoly` or a `BSpline`."""
    x = lift(g, x)
    extends = spline.extrapolate is True or spline.extrapolate is np.True_
    if hasattr(spline, "t"):
        ends = spline.t[spline.k], spline.t[-spline.k - 1]
        spline = sys.modules["scipy.interpolate"].PPoly.from_spline(spline)
    else:
        ends = spline.x[0], spline.x[-1]
    if spline.c.ndim != 2 or not ends[0] < ends[1]:
        g.refuse("it interpolates several curves, or between knots that do not ascend")
    if not extends:
        _within(g, x, *ends)
    used = (np.diff(spline.x) > 0) & (spline.x[:-1] >= ends[0]) & (spline.x[1:] <= ends[1])
    knots = np.append(spline.x[:-1][used], ends[1])
    return interpolation.piecewise_polynomial(g, knots, spline.c[:, used], x)


def _univariate_spline(g: Graph, spline: Any, x: Any) -> Any:
    interpolate = sys.modules["scipy.interpolate"]
    return _pieces(g, interpolate.BSpline(*spline._eval_args, extrapolate=spline.ext == 0), x)


def _filled(g: Graph, x: Any, value: Any, knots: Any, raises: bool, fill: Any) -> Any:
    if raises:
        _within(g, x, knots[0], knots[-1])
    if raises or isinstance(fill, str):
        return value
    below, above = fill if isinstance(fill, tuple) else (fill, fill)
    return np.where(x < knots[0], below, np.where(x > knots[-1], above, value))


def _interp1d(g: Graph, curve: Any, x: Any) -> Any:
    x = lift(g, x)
    if curve.y.ndim != 1 or curve._kind not in ("linear", "spline") or np.isnan(curve.y).any():
        g.refuse("it uses interp1d with steps, several curves or missing values")
    if curve._kind == "linear":
        value = interpolation.piecewise_linear(g, curve.x, curve.y, x)
    else:
        t, c, k = curve._spline.tck
        value = _pieces(g, type(curve._spline)(t, c.ravel(), k), x)
    return _filled(g, x, value, curve.x, curve.bounds_error, curve.fill_value)


def _new_interp1d(
    g: Graph,
    x: Any,
    y: Any,
    kind: str = "linear",
    *,
    bounds_error: Any = None,
    fill_value: Any = math.nan,
) -> _Curve:
    if kind != "linear" or not is_known(x):
        g.refuse("it fits a spline to variables")
    knots, heights = concrete(g, x), lift(g, y).copy()
    raises = not isinstance(fill_value, str) if bounds_error is None else bounds_error

    def evaluate(at: Any) -> Any:
        value = interpolation.piecewise_linear(g, knots, heights, at)
        return _filled(g, lift(g, at), value, knots, raises, fill_value)

    return _Curve(evaluate)


def _ascending_polyval(g: Graph, x: Any, c: Any) -> Any:
    if lift(g, c).ndim != 1:
        g.refuse("it evaluates several polynomials at once")
    return composites.polyval(g, lift(g, c)[::-1].astype(FLOAT), x)


_FUNCTIONS: dict[str, tuple[str, Rule]] = {
    "logsumexp": ("special", reductions.logsumexp),
    "log_softmax": ("special", _log_softmax),
    "softmax": ("special", lambda g, x, axis=None: np.exp(_log_softmax(g, x, axis))),
    "cholesky": ("linalg", _cholesky),
    "cho_factor": ("linalg", _cho_factor),
    "cho_solve": ("linalg", _cho_solve),
    "solve_triangular": ("linalg", _solve_triangular),
    "solve": ("linalg", _checked(algebra.solve)),
    "inv": ("linalg", _checked(algebra.inv)),
    "det": ("linalg", _checked(algebra.det)),
    "trapezoid": ("integrate", reductions.trapezoid),
    "cumulative_trapezoid": ("integrate", _cumulative_trapezoid),
    "interp1d": ("interpolate", _new_interp1d),
}
_CURVES: dict[str, Rule] = {
    "interp1d": _interp1d,
    **dict.fromkeys(["PPoly", "CubicSpline", "CubicHermiteSpline", "BSpline"], _pieces),
    **dict.fromkeys(["PchipInterpolator", "Akima1DInterpolator"], _pieces),
    **dict.fromkeys(["UnivariateSpline", "InterpolatedUnivariateSpline"], _univariate_spline),
    "LSQUnivariateSpline": _univariate_spline,
}


def rule_for(function: Any) -> Rule | None:
    name, kind = name_of(function), type(function)
    if name in _FUNCTIONS and _is(function, _FUNCTIONS[name][0], name):
        return _FUNCTIONS[name][1]
    if kind is np.poly1d:
        return lambda g, x: composites.polyval(g, function.coeffs, x)
    if function is getattr(sys.modules.get("numpy.polynomial.polynomial"), "polyval", np):
        return _ascending_polyval
    if name in _CURVES and _is(kind, "interpolate", name):
        return lambda g, x: _CURVES[name](g, function, x)
    if not kind.__module__.startswith(("scipy", "builtins")) or not is_of_a_law(function):
        return None
    if hasattr(function, "__self__"):
        return _of_law(function.__self__, name)
    return lambda g, *args, **kwargs: _Law(g, function, args, kwargs)
