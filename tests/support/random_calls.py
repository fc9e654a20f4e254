"""Random calls of everything that has a rule, as source text, with the real function's own
parameters: right and wrong, by position and by name."""

import inspect
import math

import numpy as np
import pandas as pd
import scipy.integrate
import scipy.linalg
import scipy.special
import scipy.stats
from scipy import interpolate

from hastings.graph import dispatch, symbol
from hastings.graph.families.densities import FAMILIES
from hastings.graph.numpy_rules.elementwise import UFUNCS
from hastings.tracing import python_rules, scipy_rules

DIM = 9
KNOTS, HEIGHTS = np.array([-1.0, 0.0, 0.5, 1.0, 2.0]), np.array([1.0, -2.0, 0.5, 3.0, 7.0])
NAMES = {
    **{"np": np, "math": math, "scipy": scipy, "stats": scipy.stats, "interpolate": interpolate},
    "V": np.array([0.5, -1.0, 2.0]),
    "M": np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.25], [0.0, -0.25, 3.0]]),
    "SINGLE": np.float32([0.5, 1.5, 2.0]),
    "BYTES": np.int8([100, -3, 90]),
    "UNSIGNED": np.uint8([200, 1, 0]),
    "FLAGS": np.array([True, False, True]),
    "INDEX": np.array([2, 0, 0]),
    "GAPPY": np.array([np.nan, 1.0, np.inf]),
    "MASKED": np.ma.array([1.0, -999.0, 2.0], mask=[0, 1, 0]),
    "MATRIX": np.arange(9.0).reshape(3, 3).view(np.matrix),
    "SERIES": pd.Series([1.0, np.nan, 3.0]),
    "SHUFFLED": pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1]),
    "FRAME": pd.DataFrame(np.arange(9.0).reshape(3, 3), index=[2, 0, 1]),
    "KNOTS": KNOTS,
}

SCALARS = """
x[0]; x[1]; abs(x[2]); float(x[0]); float(x[3]); int(x[1]); x[0] > 0; float(x[1]) > 0
np.int64(2 * x[4]); np.array(x[0]); np.log(x[0]); 1 / np.floor(x[1]); 2.5; 2; 0; -1; True
np.float32(0.5); np.int8(3); SINGLE[int(x[0] > 0)]
"""
VECTORS = """
x[:3]; x[3:6]; x[::3]; abs(x[:3]); x[:3] > 0; x[3:6] < 0.5; (2 * x[:3]).astype(int); np.log(x[:3])
1 / np.floor(x[:3]); [x[0], 1, x[2]]; (float(x[0]), 2, True); V; V.copy(); [1, 2, 0]; FLAGS; INDEX
x[:3] + 0; x[6:] + 0
"""
MATRICES = """
x.reshape(3, 3); x.reshape(3, 3).T; x.reshape(3, 3) > 0; (2 * x).astype(int).reshape(3, 3); M
M + np.diag(x[:3] ** 2); M * (1 + x[0] ** 2); [[1 + x[0] ** 2, 0.5], [0.5, 2]]; x[:6].reshape(2, 3)
x[:3, None]; x[None, :3]
"""
ODD = """
SINGLE; BYTES; UNSIGNED; GAPPY; MASKED; MATRIX; SERIES; SHUFFLED; FRAME; SERIES * x[0]; x[:0]; x[:1]
SHUFFLED + x[:3]; x[:3][x[:3] > 0]; x[:5]; x[:2]; x[:8].reshape(2, 2, 2); range(3); None; "a"
np.stack([x.reshape(3, 3), M]); BYTES[(x[:3] > 0).astype(int)]; SINGLE[(x[:3] > 0).astype(int)]
UNSIGNED[(x[:3] > 0).astype(int)]; np.poly1d([1, 2]); x[:0].reshape(0, 3)
"""
SHAPES = "3; (3,); (3, 3); -1; (9,); (1, -1); (2, 3); (); [3, 1]; None"
TRUTHS = "True; False; 1; 0; None"
OPTIONS = {
    "axis axis1 axis2 source destination": "0; 0; -1; -1; 1; None; (0, 1); (0,); (); 2; (0, 0); -3",
    "axes": "None; (1, 0); (0,); [0, 1]",
    "dtype": "None; float; int; bool; np.float64; np.float32; np.int8; 'f8'; complex; object",
    "out": "None; np.zeros(3); x[6:] + 0; np.ones((3, 3)); np.ones(3, int); x[6:] > 0",
    "where": "True; FLAGS; x[:3] > 0; False; INDEX",
    "order": "'C'; 'F'; 'K'; 'A'; None",
    "mode": "'full'; 'same'; 'valid'; 'raise'; 'wrap'; 'clip'",
    "side": "'left'; 'right'; 'middle'",
    "casting": "'same_kind'; 'unsafe'; 'no'",
    "kind": "None; 'linear'; 'stable'; 'nearest'",
    "lower": "True; False; 1; 0",
    "nu": "0; 1",
    "trans": "0; 1; 2; 'N'; 'T'; 'X'",
    "ord": "None; 1; 2; np.inf; -1; 0; 'fro'",
    "shape newshape reps": SHAPES,
    "k offset n ddof decimals ndmin num minlength shift correction": "0; 1; 2; 5; -1; 1.5",
    "repeats obj indices_or_sections": "0; 1; 3; -1; [1, 2]; INDEX; FLAGS; int(x[0] > 0)",
    "indices": "0; -1; 5; INDEX; FLAGS; True; (0, 1); [[0], [2]]; x[:3] > 0; int(x[0]); [0.5]",
    "initial period dx rtol atol nan posinf neginf left right": "0; 1; 0.5; None; x[8]; V",
    "fill_value": "0; x[8]; V; (1, x[0]); 'extrapolate'; True; np.nan",
    "keepdims copy subok upper endpoint retstep equal_nan returned return_sign wrap": TRUTHS,
    "check_finite overwrite_a overwrite_b unit_diagonal optimize tensor stable": TRUTHS,
    "bounds_error assume_sorted transposed extrapolate allow_singular": TRUTHS,
    "like device sorter signature assume_a": "None",
    "xp": "KNOTS; KNOTS[:3]; [0, 1, 2]; SINGLE; V; [0, 0, 1]; [1]; SHUFFLED; [0, 1, np.inf]",
    "c_and_lower": "(M, True); (M + np.diag(x[:3] ** 2), False); (M + np.diag(x[:3] ** 2), True)",
    "condlist": "[x[:3] > 0, x[3:6] > 0]; [FLAGS, x[0] > 0]; [x[:3], FLAGS]",
    "subscripts": "'i,i'; 'ij,j'; 'ij,jk'; 'ii'; 'ii->i'; 'ij->ji'; 'i,j'; 'ij,ij->i'; 'i->ii'",
}
SEQUENCES = ("arrays", "tup", "choicelist")
# For functions that do not tell, or that take any number, and where a name says too little.
PARAMETERS = {
    "np.einsum": "subscripts a b",
    "np.atleast_1d": "a b",
    "np.atleast_2d": "a b",
    "np.array": "a dtype * copy order ndmin",
    "np.asarray": "a dtype order",
    "np.asanyarray": "a dtype order",
    "np.concatenate": "arrays axis out * dtype casting",
    "np.where": "a b c",
    "np.searchsorted": "xp v side sorter",
    "np.bincount": "indices weights minlength",
    "np.dot": "a b out",
    "np.linalg.multi_dot": "arrays",
    "np.inner": "a b",
    "np.vdot": "a b",
    "scipy.interpolate.interp1d": "xp y kind axis copy bounds_error fill_value assume_sorted",
}
METHODS = {
    **dict.fromkeys(symbol._METHODS),
    **{"copy": "order", "flatten": "order", "astype": "dtype order", "fill": "a", "item": "k"},
    **{"reshape": "shape * order", "transpose": "axes", "tolist": "", "clip": "min max out"},
}
CURVES = {
    "linear": interpolate.interp1d(KNOTS, HEIGHTS),
    "filled": interpolate.interp1d(KNOTS, HEIGHTS, bounds_error=False, fill_value=(-1, 2)),
    "zero": interpolate.interp1d(KNOTS, HEIGHTS, "zero", fill_value="extrapolate"),
    "cubic": interpolate.interp1d(KNOTS, HEIGHTS, "cubic", bounds_error=False),
    **{f"degree_{k}": interpolate.make_interp_spline(KNOTS, HEIGHTS, k) for k in range(4)},
    "repeated_ends": interpolate.BSpline([-1, -1, -1, 0, 0, 1, 1, 1], np.arange(1.0, 7), 1),
    "periodic_steps": interpolate.BSpline(KNOTS, HEIGHTS[:4], 0, extrapolate="periodic"),
    "confined": interpolate.CubicSpline(KNOTS, HEIGHTS, extrapolate=False),
    "empty_pieces": interpolate.PPoly([HEIGHTS, HEIGHTS[::-1]], [-1, -1, 0, 0, 1, 1]),
    "pchip": interpolate.PchipInterpolator(KNOTS, HEIGHTS),
    "akima": interpolate.Akima1DInterpolator(KNOTS, HEIGHTS),
    **{f"ext_{e}": interpolate.UnivariateSpline(KNOTS, HEIGHTS, s=1, ext=e) for e in range(4)},
    "polynomial": np.poly1d([1, -2, 3]),
}
NAMES |= {f"curve_{name}": curve for name, curve in CURVES.items()}
OPERATORS = "+ - * / // % ** @ & | ^ < <= > >= == !=".split()  # noqa: SIM905


def listed(text):
    return text.strip().replace("\n", "; ").split("; ")


POOLS = [listed(text) for text in (SCALARS, VECTORS, MATRICES, ODD)]
VALUES = {name: listed(text) for names, text in OPTIONS.items() for name in names.split()}


def pick(rng, items):
    return items[rng.integers(len(items))]


def argument(rng, name, taste):
    """`taste` weighs the kinds of operand, so that the shapes of one call often fit."""
    if name in VALUES:
        return pick(rng, VALUES[name])
    if name in SEQUENCES:
        return f"[{', '.join(argument(rng, 'a', taste) for _ in range(pick(rng, [2, 2, 3])))}]"
    return pick(rng, POOLS[rng.choice(len(POOLS), p=taste)])


def parameters(source, given=None):
    """The names that go by position, how many must, and those that go only by name."""
    if (given := given if given is not None else PARAMETERS.get(source)) is not None:
        positional, _, named = given.partition("*")
        return positional.split(), None, named.split()
    function = eval(source, NAMES)
    if isinstance(function, np.ufunc):
        # With where=, SciPy 1.17's own ufuncs write to the wrong memory.
        named = ["dtype", "casting", *["where"] * source.startswith("np.")]
        return [*"abc"[: function.nin], "out"], function.nin, named
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return ["a", "b", "c"], None, []
    found = [p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    positional = [p for p in found if p.kind != p.KEYWORD_ONLY]
    needed = sum(p.default is p.empty for p in positional)
    return [p.name for p in positional], needed, [p.name for p in found[len(positional) :]]


def calling(template, names):
    """Makes calls: a template with a {} for the arguments, and their sources by name."""
    positional, needed, named = names

    def make(rng):
        taste = rng.dirichlet([0.4, 0.6, 0.3, 0.15])
        count = rng.integers(len(positional) + 1) if needed is None else needed
        while count <= len(positional) and rng.random() < 0.25:  # Even one too many.
            count += 1
        by_position = [*positional, "a"][:count]
        others = [*positional[count:], *named]
        by_name = [name for name in others if rng.random() < min(0.4, 1 / len(others))]
        sources = [argument(rng, name, taste) for name in [*by_position, *by_name, "a"]]
        labels = ["" for _ in by_position] + [f"{name}=" for name in by_name]
        arguments = ", ".join(f"{label}a{k}" for k, label in enumerate(labels))
        return template.replace("{}", arguments).replace("OTHER", f"a{len(labels)}"), sources

    return make


def operating(template):
    def make(rng):
        taste = rng.dirichlet([0.6, 0.6, 0.3, 0.4])
        return template, [argument(rng, "a", taste) for _ in range(2)]

    return make


def indexing(template):
    keys = listed("""
    0; -1; 3; 1:; ::-1; None; ...; INDEX; FLAGS; [0, 0]; True; int(x[0]); x[0] > 0; x[:3] > 0; :
    (x[:3] > 0).astype(int); [int(x[0]), 1]; SHUFFLED > 1; UNSIGNED[1:]; x[0]; x.reshape(3, 3) > 0
    """)

    def make(rng):
        key = ", ".join(pick(rng, keys).strip() for _ in range(pick(rng, [1, 1, 2, 2, 3])))
        tastes = [0.05, 0.35, 0.45, 0.15], [0.5, 0.35, 0.05, 0.1]
        return template.replace("KEY", key), [argument(rng, "a", taste) for taste in tastes]

    return make


def source_of(function):
    name = function.__name__
    for module in "np", "np.linalg", "scipy.special", "math":
        if getattr(eval(module, NAMES), name, None) is function:
            return f"{module}.{name}"
    raise LookupError(name)


def everything():
    functions = [source_of(key) for key in dispatch.RULES if not isinstance(key, str)]
    functions += [source_of(getattr(np, n, None) or getattr(scipy.special, n)) for n in UFUNCS]
    functions += ["np.bitwise_and", "np.bitwise_or", "np.bitwise_xor", "np.invert"]
    functions += [f"math.{n}" for n, f in vars(math).items() if id(f) in python_rules.RULES]
    functions += [
        f"scipy.{module}.{name}"
        for name, (module, _) in scipy_rules._FUNCTIONS.items()
        if name != "interp1d"
    ]
    functions += ["np.polynomial.polynomial.polyval", "stats.multivariate_normal.logpdf"]
    found = {name: calling(f"r = {name}({{}})", parameters(name)) for name in functions}

    def add(name, names, template=None):
        found[name] = calling(template or f"r = {name}({{}})", parameters(name, names))

    for name in "float int any all abs round bool np.float64 np.int64 math.fsum".split():  # noqa: SIM905
        add(name, "a")
    for name in "max", "min", "math.hypot":
        add(name, "a b c")
    add("math.log", "a b")
    add("sum", "a start")
    add("math.prod", "a * start")
    add("scipy.interpolate.interp1d", None, "r = interpolate.interp1d({})(OTHER)")
    for name in "add", "multiply", "maximum", "minimum", "logical_and", "logical_or", "logaddexp":
        add(f"np.{name}.reduce", "a axis dtype out keepdims initial where")
        add(f"np.{name}.outer", "a b * where dtype")
    for name, names in METHODS.items():
        positional, needed, named = parameters(f"np.{name}", names)
        own = slice(int(names is None), None)
        names = positional[own], needed and needed - 1, [n for n in named if n != "correction"]
        found[f".{name}"] = calling(f"r = OTHER.{name}({{}})", names)
    for name in CURVES:
        found[f"curve_{name}"] = calling(f"r = curve_{name}({{}})", (["x", "nu"], 1, []))
    for name, family in FAMILIES.items():
        method, shapes = "pmf" if family.discrete else "pdf", [f"_{s}" for s in family.shapes]
        own, frozen = (["x", *shapes, "loc", "scale"], len(shapes) + 1, []), len(shapes)
        found[f"stats.{name}"] = calling(f"r = stats.{name}.log{method}({{}})", own)
        template = f"r = stats.{name}({{}}).log{method}(OTHER)"
        found[f"frozen {name}"] = calling(template, (own[0][1:], frozen, []))
    for name in "cdf", "sf", "logcdf", "logsf", "pdf":
        found[f"stats.norm.{name}"] = calling(
            f"r = stats.norm.{name}({{}})", (["x", "loc", "scale"], 1, [])
        )
    for sign in OPERATORS:
        found[f"a {sign} b"] = operating(f"r = a0 {sign} a1")
    for sign in "+ - * / // % ** & |".split():  # noqa: SIM905
        found[f"a {sign}= b"] = operating(f"r = a0; r {sign}= a1")
    for template in "-a0", "+a0", "~a0", "a1 in a0", "a0.T", "a0.real", "np.r_[a0, a1]":
        found[template] = operating(f"r = {template}")
    for template in "r = a0[KEY]", "r = a0; r[KEY] = a1", "r = a0; r[KEY] += a1":
        found[template] = indexing(template)
    return found
