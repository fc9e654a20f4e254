"""Rules for what SciPy does outside NumPy's dispatch. Nothing here imports a part of SciPy that
the user has not."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.graph import Graph
from hastings.graph.dispatch import POINTWISE, apply, call, concrete, is_known, lift, name_of
from hastings.graph.families.densities import FAMILIES, multivariate_normal
from hastings.graph.numpy_rules import algebra, composites, interpolation, reductions
from hastings.graph.numpy_rules.elementwise import pointwise
from hastings.graph.numpy_rules.structure import as_array
from hastings.graph.symbol import FLOAT, INTEGER

Rule = Callable[..., Any]

_DENSITIES = ("logpdf", "logpmf", "pdf", "pmf")
_NORMAL_TAILS = {"cdf": ("ndtr", 1), "sf": ("ndtr", -1), "logcdf": ("log_ndtr", 1)} | {
    "logsf": ("log_ndtr", -1)
}


class Made:
    """An object of SciPy's that was made from variables."""


class _Law(Made):
    """Its arguments are checked by the rule of the method that is called."""

    def __init__(self, law: Any, g: Graph, /, *args: Any, **kwargs: Any) -> None:
        self._parts = g, law, args, kwargs

    def __getattr__(self, name: str) -> Any:
        g, law, args, kwargs = self._parts
        if not hasattr(law, name) or (rule := _of_law(law, name)) is None:
            g.refuse(f"it passes a variable to {name} of a distribution")
        return lambda x, /: call(g, getattr(law, name), (x, *args), kwargs, rule)


class _Curve(Made):
    def __init__(self, g: Graph, evaluate: Callable[[Any], Any]) -> None:
        self._graph, self._evaluate = g, evaluate

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return apply(self._graph, self._evaluate, self._evaluate, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        self._graph.refuse(f"it uses .{name} of a curve through variables")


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


def _univariate(name: str, method: str, g: Graph, /, *args: Any, **kwargs: Any) -> Any:
    family = FAMILIES[name]
    needed = ("k" if family.discrete else "x", *family.shapes)
    names = (*needed, "loc", *(() if family.discrete else ("scale",)))
    given = dict(zip(names, args, strict=False)) | kwargs
    if len(given) != len(args) + len(kwargs) or not {*needed} <= {*given} <= {*names}:
        g.refuse(f"it calls {name}.{method} with arguments that are not supported")
    x = given.pop(needed[0])
    kinds = {key: lift(g, value).dtype for key, value in given.items()}
    kinds["loc"] = np.result_type(lift(g, x).dtype, kinds.get("loc", INTEGER))
    for dtype in kinds.values():
        if dtype.itemsize < 4:  # SciPy would take logarithms and differences in as few bits.
            g.refuse(f"it computes in {dtype}")
    if method in _NORMAL_TAILS:
        function, sign = _NORMAL_TAILS[method]
        x, loc, scale = (
            lift(g, value).astype(FLOAT)
            for value in (x, given.get("loc", 0), given.get("scale", 1))
        )
        return pointwise(g, function, sign * (x - loc) / np.where(scale > 0, scale, np.nan))
    value = family.log_density(g, x, *[given.pop(shape) for shape in family.shapes], **given)
    return value if method.startswith("log") else np.exp(value)


def _multivariate(method: str, g: Graph, x: Any, mean: Any = None, cov: Any = 1) -> Any:
    x, cov = lift(g, x), lift(g, cov)
    dim = lift(g, mean).size if mean is not None else len(cov) if cov.ndim == 2 else 1
    if dim == 1 or x.shape[-1:] != (dim,):
        g.refuse("it calls multivariate_normal in one dimension")
    if cov.shape not in ((), (dim,), (dim, dim)) or (mean is not None and lift(g, mean).ndim != 1):
        g.refuse("it calls multivariate_normal with parameters of other shapes")
    x, cov = x.astype(FLOAT), lift(g, cov.astype(FLOAT))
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
    # SciPy takes the bare numbers of what a law was frozen with.
    args = list(map(np.asarray, law.args))
    kwargs = {name: np.asarray(value) for name, value in law.kwds.items()}
    return lambda g, x: rule(g, x, *args, **kwargs)


def _finite(g: Graph, *arrays: Any) -> None:
    """SciPy's linear algebra raises at an infinity or a NaN."""
    for array in arrays:
        g.doubt(lift(g, ~np.isfinite(lift(g, array))).node)


def _cholesky(g: Graph, a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    _finite(g, a)
    return algebra.cholesky(g, a) if lower else algebra.cholesky(g, lift(g, a).T).T


def _cho_factor(g: Graph, a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    factor, a = _cholesky(g, a, lower), lift(g, a)
    # The version of SciPy decides whether the other triangle is cleared.
    if sys.modules["scipy.linalg"].cho_factor(np.eye(2) + 1)[0].all():
        factor = factor + (np.triu(a, 1) if lower else np.tril(a, -1))
    return factor, lower


def _solve_triangular(
    g: Graph, a: Any, b: Any, trans: Any = 0, lower: bool = False, *, check_finite: bool = True
) -> Any:
    if trans not in (0, 1, 2, "N", "T", "C"):
        g.refuse("it calls solve_triangular with a trans= that is not supported")
    if lift(g, a).ndim != 2:
        g.refuse("it solves with something other than one matrix")
    _finite(g, a, b)
    triangle = np.tril(lift(g, a)) if lower else np.triu(lift(g, a))
    return algebra.solve(g, triangle if trans in (0, "N") else triangle.T, b)


def _cho_solve(g: Graph, c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    factor, lower = c_and_lower
    half = _solve_triangular(g, factor, b, int(not lower), lower)
    return _solve_triangular(g, factor, half, int(lower), lower)


def _solve(g: Graph, a: Any, b: Any, *, check_finite: bool = True) -> Any:
    _finite(g, a, b)
    return algebra.solve(g, a, b)


def _of_a_matrix(rule: Rule) -> Rule:
    def checked(g: Graph, a: Any, *, check_finite: bool = True) -> Any:
        _finite(g, a)
        return rule(g, a)

    return checked


def _log_softmax(g: Graph, x: Any, axis: Any = None) -> Any:
    if not lift(g, x).ndim:
        g.refuse("it takes the softmax of one number")
    total = reductions.logsumexp(g, x, axis, keepdims=True)
    _finite(g, total)
    return lift(g, x) - total


def _trapezoid(g: Graph, y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    reductions.as_real(g, y)  # Unlike NumPy's, it may sum in the type of y.
    return reductions.trapezoid(g, y, x, dx, axis)


def _cumulative_trapezoid(
    g: Graph, y: Any, x: Any = None, dx: Any = 1.0, *, initial: Any = None
) -> Any:
    y = lift(g, y)
    spacing = lift(g, dx if x is None else x).shape
    if y.ndim != 1 or initial not in (None, 0) or spacing != (() if x is None else y.shape):
        g.refuse("it calls cumulative_trapezoid with options that are not supported")
    sums = np.cumsum((dx if x is None else np.diff(lift(g, x))) * (y[1:] + y[:-1]) / 2.0)
    return sums if initial is None else np.append(0.0, sums)


def _within(g: Graph, x: Any, low: float, high: float) -> None:
    """Leaves what happens beyond the knots to SciPy."""
    g.doubt(lift(g, ~((x >= low) & (x <= high))).node)


def _pieces(g: Graph, spline: Any, x: Any) -> Any:
    """A `PPoly` or a `BSpline`."""
    x = lift(g, lift(g, x).astype(FLOAT))
    if hasattr(spline, "t"):
        knots = spline.t[spline.k : len(spline.t) - spline.k]
        # The last piece may have no length, and still give the values from the last knot on.
        orders = range(spline.k, -1, -1)
        coefficients = np.array([spline(knots[:-1], n, True) / math.factorial(n) for n in orders])
    else:
        knots, coefficients = spline.x, spline.c
    if coefficients.ndim != 2 or not knots[0] < knots[-1]:
        g.refuse("it interpolates several curves, or between knots that do not ascend")
    if spline.extrapolate == "periodic":
        _within(g, x, knots[0], np.nextafter(knots[-1], -np.inf))
    elif not spline.extrapolate:
        _within(g, x, knots[0], knots[-1])
    elif knots[0] == knots[1]:
        _within(g, x, knots[0], np.inf)
    g.doubt(lift(g, np.isinf(x)).node)
    return interpolation.piecewise_polynomial(g, knots, coefficients, x)


def _univariate_spline(g: Graph, spline: Any, x: Any) -> Any:
    interpolate = sys.modules["scipy.interpolate"]
    return _pieces(g, interpolate.BSpline(*spline._eval_args, extrapolate=spline.ext == 0), x)


def _fill_values(g: Graph, fill: Any) -> tuple[Any, Any]:
    below, above = fill if isinstance(fill, tuple) else (fill, fill)
    if lift(g, below).shape or lift(g, above).shape:
        g.refuse("it calls interp1d with an array for fill_value")
    return below, above


def _filled(g: Graph, x: Any, value: Any, knots: Any, raises: bool, fill: Any) -> Any:
    if raises:
        _within(g, x, knots[0], knots[-1])
    if raises or isinstance(fill, str):
        return value
    below, above = _fill_values(g, fill)
    x = x.astype(FLOAT)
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
    knots, heights = np.array(concrete(g, x), float), lift(g, y).copy()
    if isinstance(fill_value, str) and (bounds_error or fill_value != "extrapolate"):
        g.refuse("it calls interp1d with a fill_value that is not supported")
    if not isinstance(fill_value, str):
        _fill_values(g, fill_value)
    raises = not isinstance(fill_value, str) if bounds_error is None else bounds_error

    def interp1d(x: Any) -> Any:
        value = interpolation.piecewise_linear(g, knots, heights, x)
        return as_array(g, _filled(g, lift(g, x), value, knots, raises, fill_value))

    return _Curve(g, interp1d)


def _ascending_polyval(g: Graph, x: Any, c: Any) -> Any:
    if lift(g, c).ndim != 1 or not lift(g, c).size:
        g.refuse("it evaluates something other than one polynomial")
    if lift(g, x).python:  # It would take on the type of the coefficients.
        reductions.as_real(g, c)
    return composites.polyval(g, lift(g, c)[::-1].astype(FLOAT), x)


_FUNCTIONS: dict[str, tuple[str, Rule]] = {
    "logsumexp": ("special", reductions.logsumexp),
    "log_softmax": ("special", _log_softmax),
    "softmax": ("special", lambda g, x, axis=None: np.exp(_log_softmax(g, x, axis))),
    "cholesky": ("linalg", _cholesky),
    "cho_factor": ("linalg", _cho_factor),
    "cho_solve": ("linalg", _cho_solve),
    "solve_triangular": ("linalg", _solve_triangular),
    "solve": ("linalg", _solve),
    "inv": ("linalg", _of_a_matrix(algebra.inv)),
    "det": ("linalg", _of_a_matrix(algebra.det)),
    "trapezoid": ("integrate", _trapezoid),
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
        return lambda g, x, /: composites.polyval(g, function.coeffs, x)
    if function is getattr(sys.modules.get("numpy.polynomial.polynomial"), "polyval", np):
        return _ascending_polyval
    if name in _CURVES and _is(kind, "interpolate", name):
        return lambda g, x: as_array(g, _CURVES[name](g, function, x))
    if not kind.__module__.startswith(("scipy", "builtins")) or not is_of_a_law(function):
        return None
    if hasattr(function, "__self__"):
        return _of_law(function.__self__, name)
    return functools.partial(_Law, function)
