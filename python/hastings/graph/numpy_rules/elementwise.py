"""Rules for ufuncs and operators: broadcasting, result types, and when Python would raise."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hastings.graph.dispatch import POINTWISE, RULES, call, lift, rule
from hastings.graph.nodes import Graph, Node
from hastings.graph.operations import OPERATIONS
from hastings.graph.symbol import BOOL, EXACT_TYPES, FLOAT, INTEGER, Symbol

_PYTHON_TYPES: dict[Any, Any] = {FLOAT: float, INTEGER: int, BOOL: BOOL}
_NUMBERS: dict[type, Any] = {float: float, int: int, bool: BOOL, np.float64: FLOAT}
_COMPARISONS = frozenset(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"])
_SEEING_SIGNED_ZEROS = frozenset(
    ["divide", "floor_divide", "power", "float_power", "arctan2", "gamma", "psi"]
)
_LOGICAL = {"add": "or", "multiply": "and", "bitwise_and": "and", "bitwise_or": "or"}


def truth(g: Graph, x: Node) -> Node:
    return g("not", g("equal", x, 0.0))


def is_nan(g: Graph, x: Node) -> Node:
    return g("not", g("equal", x, x))


def is_finite(g: Graph, x: Node) -> Node:
    return g("less", g("absolute", x), math.inf)


def _power(g: Graph, base: Node, exponent: Node) -> Node:
    n = exponent.fill
    if n == 0.5:
        return g("sqrt", base)
    if n is None or not (abs(n) <= 8 and n == int(n)):
        return g("power", base, exponent)
    if n < 0:
        return g("divide", 1.0, _power(g, base, g.scalar(-n)))
    if n < 2:
        return base if n else g.scalar(1.0)
    half = _power(g, base, g.scalar(n // 2))
    return g("multiply", g("multiply", half, half), base if n % 2 else 1.0)


def _logaddexp(g: Graph, a: Node, b: Node) -> Node:
    return g("logaddexp", a, b, g("decay", b if a.fill == 0 else g("gap", a, b)))


def _weighted(g: Graph, x: Node, y: Node, logarithm: str) -> Node:
    product = g("multiply", x, g(logarithm, y))
    if x.constant and x.data.all():
        return product
    return g("where", g("and", g("equal", x, 0.0), g("equal", y, y)), 0.0, product)


def _is_pole(g: Graph, x: Node) -> Node:
    return g("and", g("less_equal", x, 0.0), g("equal", x, g("floor", x)))


def _betaln(g: Graph, a: Node, b: Node) -> Node:
    """By Stirling's formula and its errors, since three log gammas cancel at large arguments."""
    total = g("add", a, b)
    value = g("add", g("log", total), g("log_poisson_peak", total))
    for own, other in (a, b), (b, a):
        g.doubt(g("not", g("and", g("less", 0.0, own), g("less", own, math.inf))))
        entropy = g("multiply", own, g("log1p", g("divide", other, own)))
        peak = g("add", g("log", own), g("log_poisson_peak", own))
        value = g("subtract", value, g("add", entropy, peak))
    return value


def _gamma(g: Graph, x: Node) -> Node:
    g.doubt(_is_pole(g, x))
    return g("gamma", x)


def _floor(g: Graph, x: Node) -> Node:
    g.threshold(x, g("rint", x))
    return g("floor", x)


def _ignoring_nan(op: str) -> Callable[..., Node]:
    return lambda g, a, b: g("where", is_nan(g, a), b, g("where", is_nan(g, b), a, g(op, a, b)))


def _primitive(op: str) -> Callable[..., Node]:
    return lambda g, *args: g(op, *args)


UFUNCS: dict[str, Callable[..., Node]] = {
    **{op: _primitive(op) for op, operation in OPERATIONS.items() if operation.ufunc},
    "power": _power,
    "float_power": _power,
    "floor": _floor,
    "gamma": _gamma,
    "betaln": _betaln,
    "logaddexp": _logaddexp,
    "isnan": is_nan,
    "isfinite": is_finite,
    "fabs": _primitive("absolute"),
    "psi": _primitive("digamma"),
    "fmax": _ignoring_nan("maximum"),
    "fmin": _ignoring_nan("minimum"),
    "positive": lambda g, x: x,
    "conjugate": lambda g, x: x,
    "square": lambda g, x: g("multiply", x, x),
    "reciprocal": lambda g, x: g("divide", 1.0, x),
    "exp2": lambda g, x: g("power", 2.0, x),
    "exp10": lambda g, x: g("power", 10.0, x),
    "ceil": lambda g, x: g("negative", _floor(g, g("negative", x))),
    "trunc": lambda g, x: g("multiply", g("sign", x), _floor(g, g("absolute", x))),
    **dict.fromkeys(["deg2rad", "radians"], lambda g, x: g("multiply", x, math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda g, x: g("multiply", x, 180 / math.pi)),
    "greater": lambda g, a, b: g("less", b, a),
    "greater_equal": lambda g, a, b: g("less_equal", b, a),
    "not_equal": lambda g, a, b: g("not", g("equal", a, b)),
    "isinf": lambda g, x: g("equal", g("absolute", x), math.inf),
    "logical_not": lambda g, x: g("not", x),
    "logical_and": lambda g, a, b: g("and", a, b),
    "logical_or": lambda g, a, b: g("or", a, b),
    "logical_xor": lambda g, a, b: g("not", g("equal", a, b)),
    "heaviside": lambda g, x, at_0: g(
        "where", g("equal", x, 0.0), at_0, g("maximum", g("sign", x), 0.0)
    ),
    "expit": lambda g, x: g("logistic", x, g("decay", x)),
    "log_expit": lambda g, x: g("negative", _logaddexp(g, g.scalar(0.0), g("negative", x))),
    "logit": lambda g, p: g("log", g("divide", p, g("subtract", 1.0, p))),
    "xlogy": lambda g, x, y: _weighted(g, x, y, "log"),
    "xlog1py": lambda g, x, y: _weighted(g, x, y, "log1p"),
    "loggamma": lambda g, x: g("where", g("less", x, 0.0), math.nan, g("gammaln", x)),
    "ndtr": lambda g, x: g("multiply", 0.5, g("erfc", g("multiply", x, -math.sqrt(0.5)))),
}
_OF_BOOLEANS = {
    **{name: _primitive(op) for name, op in _LOGICAL.items()},
    "invert": _primitive("not"),
    "bitwise_xor": UFUNCS["logical_xor"],
}


def _nearest_multiple(g: Graph, a: Node, b: Node) -> Node:
    return g("multiply", g("rint", g("divide", a, b)), b)


# The value of the first operand, nearest to its own, at which each of these jumps.
_JUMPS: dict[str, Callable[..., Node]] = {
    "rint": lambda g, x: g("add", g("floor", x), 0.5),
    "sign": lambda g, x: g.scalar(0.0),
    "heaviside": lambda g, x, at_0: g.scalar(0.0),
    "floor_divide": _nearest_multiple,
    "remainder": _nearest_multiple,
}


def spread(symbol: Symbol, shape: tuple[int, ...]) -> Node:
    """Its node, broadcast to `shape` unless it has one element."""
    node = symbol.node
    if node.size == 1 or node.size == math.prod(shape):
        return node
    positions = np.broadcast_to(np.arange(node.size).reshape(symbol.shape), shape)
    return symbol.graph.gather(node, positions)


def broadcast(g: Graph, values: Sequence[Any]) -> tuple[tuple[int, ...], list[Node]]:
    symbols = [lift(g, value) for value in values]
    shapes = {symbol.shape for symbol in symbols if symbol.shape}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return shape, [spread(symbol, shape) for symbol in symbols]


def pointwise(g: Graph, name: str, *values: Any) -> Any:
    """Applies one of `UFUNCS` to real numbers."""
    shape, nodes = broadcast(g, values)
    return Symbol.of(g, UFUNCS[name](g, *nodes), shape)


def _kind(g: Graph, value: Any) -> Any:
    """What decides the type of a result. Python's numbers give way to NumPy's."""
    if type(value) in _NUMBERS:
        return _NUMBERS[type(value)]
    symbol = lift(g, value)
    return _PYTHON_TYPES[symbol.dtype] if symbol.python else symbol.dtype


@functools.cache
def _resolve(ufunc: np.ufunc, kinds: tuple[Any, ...], _: str) -> tuple[np.dtype[Any], ...]:
    return tuple(ufunc.resolve_dtypes((*kinds, None)))


@rule("ufunc")
def _ufunc(g: Graph, ufunc: np.ufunc, *values: Any, python: bool = False) -> Any:
    name = ufunc.__name__
    if ufunc is np.matmul:
        return RULES[np.matmul](g, *values)
    if (name not in UFUNCS and name not in _OF_BOOLEANS) or len(values) != ufunc.nin:
        g.refuse(f"it passes a variable to {name}")
    kinds = [_kind(g, value) for value in values]
    if python and name not in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        kinds = [int if kind is BOOL else kind for kind in kinds]
    # A dtype equals its Python type, so the key of the cache must tell them apart.
    *inputs, dtype = types = _resolve(
        ufunc, tuple(kinds), "".join([type(k).__name__ for k in kinds])
    )
    if python and name in _COMPARISONS:
        inputs, types = [FLOAT], (BOOL,)
    for needed in types:
        if needed not in EXACT_TYPES:
            g.refuse(f"it computes in {needed}")
    shape, nodes = broadcast(g, values)
    if name.startswith("logical"):
        nodes = [n if kind is BOOL else truth(g, n) for n, kind in zip(nodes, kinds, strict=True)]
    if name in _SEEING_SIGNED_ZEROS and g.mimics_numpy:
        for k in range(name in ("divide", "floor_divide"), len(nodes)):
            if np.dtype(kinds[k]).kind == "i":
                nodes[k] = _without_negative_zero(g, nodes[k])
    build = _OF_BOOLEANS.get(name) if dtype == BOOL else None
    if (build := build or UFUNCS.get(name)) is None or (name, dtype) == ("reciprocal", INTEGER):
        g.refuse(f"it applies {name} to integers")
    result = build(g, *nodes)
    if name in _COMPARISONS and inputs[0] == FLOAT:
        g.threshold(*nodes)
    if name in _JUMPS and dtype == FLOAT and g.mimics_numpy:
        g.threshold(nodes[0], _JUMPS[name](g, *nodes))
    if python or dtype == INTEGER:
        _note_hazards(g, name, nodes, result, dtype)
    return Symbol.of(g, result, shape, dtype, python)


def _without_negative_zero(g: Graph, whole: Node) -> Node:
    """An integer has none, but the double that holds it may, as after 0 * -1."""
    return g("where", g("equal", whole, 0.0), 0.0, whole)


def _note_hazards(g: Graph, name: str, nodes: list[Node], result: Node, dtype: Any) -> None:
    if name in ("divide", "floor_divide", "remainder"):
        g.doubt(g("equal", nodes[1], 0.0))
    if name == "power":
        g.doubt(g("less", nodes[1], 0.0) if dtype == INTEGER else g("not", is_finite(g, result)))
    if dtype == INTEGER and name in ("multiply", "power", "square"):
        g.doubt(g("less", 2.0**52, g("absolute", result)))


@rule("operator")
def _operator(g: Graph, ufunc: np.ufunc, values: tuple[Any, ...]) -> Any:
    python, variable = True, False
    for value in values:
        if type(value) is Symbol:
            python = python and value.python
            variable = variable or value.storage is None or value.known() is None
        elif type(value) in _NUMBERS:
            python = python and type(value) is not np.float64
        else:
            return call(g, ufunc, values, {})
    return _ufunc(g, ufunc, *values, python=python) if variable else call(g, ufunc, values, {})


@rule("ufunc.outer")
def _outer(g: Graph, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    a, b = lift(g, a), lift(g, b)
    return _ufunc(g, ufunc, a.reshape(a.shape + (1,) * b.ndim), b)


def convert(symbol: Symbol, dtype: np.dtype[Any]) -> Node:
    """Its node, as values of another type."""
    g, node = symbol.graph, symbol.node
    if dtype not in EXACT_TYPES:
        g.refuse(f"it computes in {dtype}")
    if dtype == BOOL and symbol.dtype != BOOL:
        return truth(g, node)
    if dtype == INTEGER and symbol.dtype.kind == "f":
        g.doubt(g("not", g("less", g("absolute", node), 2.0**53)))
        whole = UFUNCS["trunc"](g, node)
        return _without_negative_zero(g, whole) if g.mimics_numpy else whole
    return node


@rule(np.where, among=POINTWISE)
def where(g: Graph, condition: Any, yes: Any, no: Any) -> Any:
    kinds = [_kind(g, value) for value in (yes, no)]
    dtype = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))
    if dtype not in EXACT_TYPES:
        g.refuse(f"it computes in {dtype}")
    shape, nodes = broadcast(g, [condition, yes, no])
    return Symbol.of(g, g("where", *nodes), shape, dtype)


@rule(np.clip, among=POINTWISE)
def _clip(
    g: Graph, a: Any, a_min: Any = ..., a_max: Any = ..., *, min: Any = ..., max: Any = ...
) -> Any:
    given = [limit is not ... for limit in (a_min, a_max, min, max)]
    if given[0] != given[1] or (given[0] and any(given[2:])):
        g.refuse("it calls clip with neither both of a_min and a_max, nor min and max alone")
    a = lift(g, a).copy()[()]
    for limit, ufunc in zip((a_min, a_max, min, max), (np.maximum, np.minimum) * 2, strict=True):
        a = a if limit is None or limit is ... else ufunc(a, limit)
    return a


@rule(np.nan_to_num, among=POINTWISE)
def _nan_to_num(g: Graph, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if (x := lift(g, x)).dtype.kind != "f":
        return x.copy()
    if any(v is not None and lift(g, v).shape not in ((), x.shape) for v in (nan, posinf, neginf)):
        g.refuse("it calls nan_to_num with an array of another shape")
    most = np.finfo(float).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    return where(g, np.isnan(x), nan, where(g, x == np.inf, high, where(g, x == -np.inf, low, x)))


@rule(np.round, np.around, among=POINTWISE)
def _round(g: Graph, a: Any, decimals: int = 0) -> Any:
    if lift(g, a).dtype != FLOAT or decimals < 0:
        g.refuse("it rounds an integer, or to tens")
    return np.rint(lift(g, a) * 10.0**decimals) / 10.0**decimals


@rule(np.select)
def _select(g: Graph, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        narrow = g.mimics_numpy and lift(g, choice).dtype not in EXACT_TYPES
        if narrow or lift(g, condition).dtype != BOOL:
            g.refuse("it calls select in a narrow type, or with a condition that is not boolean")
        default = where(g, condition, choice, default)
    return default


rule(np.isneginf, among=POINTWISE)(lambda g, x: lift(g, x) == np.float64(-np.inf))
rule(np.isposinf, among=POINTWISE)(lambda g, x: lift(g, x) == np.float64(np.inf))
