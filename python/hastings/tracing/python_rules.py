"""Builtins, `math`, and the other functions that ask Python for a real number or a real type."""

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.graph import Graph, Symbol
from hastings.graph.dispatch import Disguised, Operand, is_known, lift
from hastings.graph.numpy_rules.elementwise import pointwise
from hastings.graph.symbol import EXACT_TYPES, FLOAT, INTEGER
from hastings.tracing.sandbox import containers
from hastings.tracing.sandbox.functions import Function
from hastings.tracing.sandbox.objects import Instance, bind, state_of

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

_MATH_NAMES = {
    **{
        name: name
        for name in [
            "exp",
            "expm1",
            "log1p",
            "log2",
            "log10",
            "sqrt",
            "cbrt",
            "fabs",
            "erf",
            "erfc",
        ]
    },
    **{
        name: name
        for name in [
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "gamma",
            "degrees",
            "radians",
            "exp2",
        ]
    },
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{"lgamma": "gammaln"},
}


def _number(g: Graph, value: Any, dtype: np.dtype[Any] = FLOAT) -> Any:
    """As a builtin float or int."""
    if lift(g, value).shape:
        g.refuse("it converts an array to a number")
    return lift(g, value).astype(dtype).item()


def _math(name: str, g: Graph, *values: Any) -> Any:
    """`math` raises where NumPy gives an infinity or a NaN."""
    result = lift(g, pointwise(g, name, *(_number(g, value) for value in values)))
    g.doubt(lift(g, ~np.isfinite(result)).node)
    return result.item()


def _unary(name: str) -> Callable[..., Any]:
    return lambda g, x, /: _math(name, g, x)


def _binary(name: str) -> Callable[..., Any]:
    return lambda g, x, y, /: _math(name, g, x, y)


def _hypot(g: Graph, x: Any, /, *others: Any) -> Any:
    return functools.reduce(functools.partial(_math, "hypot", g), others, _math("fabs", g, x))


def _log(g: Graph, x: Any, /, *base: Any) -> Any:
    if len(base) > 1:
        g.refuse("it calls log with arguments that are not supported")
    return _math("log", g, x) / _math("log", g, *base) if base else _math("log", g, x)


def _testing(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda g, x, /: ufunc(_number(g, x)).item()


def _rounding(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda g, x, /: _number(g, ufunc(_number(g, x)), INTEGER)


def _casting(dtype: np.dtype[Any]) -> Callable[..., Any]:
    return lambda g, x, /: lift(g, x).astype(dtype, copy=False)[()]


# By id, since not all that can be called can be hashed. These apply if an argument is variable.
RULES: dict[int, Callable[..., Any]] = {
    **{id(getattr(math, key)): _unary(op) for key, op in _MATH_NAMES.items()},
    **{id(getattr(math, n)): _testing(getattr(np, n)) for n in ("isfinite", "isnan", "isinf")},
    **{id(getattr(math, n)): _rounding(getattr(np, n)) for n in ("floor", "ceil", "trunc")},
    id(math.atan2): _binary("arctan2"),
    id(math.pow): _binary("power"),
    id(math.hypot): _hypot,
    id(math.log): _log,
    id(np.float64): _casting(FLOAT),
    id(np.int64): _casting(INTEGER),
}


def _converting(kind: type, dtype: np.dtype[Any]) -> Callable[..., Any]:
    def convert(sandbox: "Sandbox", *args: Any) -> Any:
        if is_known(args):
            return kind(*args)
        if len(args) > 1:
            sandbox.tracer.refuse(f"it calls {kind.__name__} with arguments that are not supported")
        return _number(sandbox.tracer, args[0], dtype)

    return convert


def _extreme(builtin: Callable[..., Any], beats: np.ufunc) -> Callable[..., Any]:
    """`max` and `min` choose without branching, and treat NaN as Python does."""

    def choose(sandbox: "Sandbox", *args: Any, **options: Any) -> Any:
        if options or not args:
            return builtin(*args, **options)
        items = list(args[0] if len(args) == 1 else args)
        if is_known(items) or not _choose_alike(sandbox.tracer, items):
            return builtin(items)
        best = items[0]
        for item in items[1:]:
            best = np.where(beats(item, best), item, best)[()]
        python = any(
            item.python if type(item) is Symbol else type(item) in (int, float) for item in items
        )
        return lift(sandbox.tracer, best).item() if python else best

    return choose


def _choose_alike(g: Graph, items: list[Any]) -> bool:
    """Whether one type can stand for whichever is chosen. A boolean does not add as a number."""
    if not all(map(_is_scalar, items)):
        return False
    kinds = {lift(g, item).dtype for item in items}
    return kinds <= {FLOAT, INTEGER}


def _is_scalar(value: Any) -> bool:
    return not value.shape if type(value) is Symbol else isinstance(value, int | float | np.number)


def _is_vector(value: Any) -> bool:
    return type(value) is Symbol and value.ndim == 1 and value.size > 0


def _sum(_: "Sandbox", items: Any, /, start: Any = 0) -> Any:
    # np.sum would widen a narrow type, which one addition at a time does not.
    at_once = _is_vector(items) and items.dtype in EXACT_TYPES and type(start) in (int, float)
    return start + np.sum(items) if at_once else sum(items, start)


def _fsum(sandbox: "Sandbox", items: Any, /) -> Any:
    items = items if _is_vector(items) else list(items)
    if is_known(items):
        return math.fsum(items)
    if (terms := lift(sandbox.tracer, items)).ndim != 1:
        sandbox.tracer.refuse("it converts an array to a number")
    return _math("positive", sandbox.tracer, terms.astype(FLOAT).sum())


def _quantifier(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def quantify(_: "Sandbox", items: Any, /) -> Any:
        return getattr(np, builtin.__name__)(items).item() if _is_vector(items) else builtin(items)

    return quantify


def _real(value: Any) -> Any:
    """What `value` stands for, or something of the same type."""
    if type(value) is Instance:
        return state_of(value)[1]
    if type(value) is Function:
        return _real
    if type(value) is Symbol:
        return value.example()
    if isinstance(value, Operand):
        if (known := value.known()) is None:
            value.graph.refuse(f"it asks for the type of {value}")
        return known
    return value.original if isinstance(value, Disguised) else value


def _isinstance(_: "Sandbox", value: Any, kinds: Any) -> bool:
    if isinstance(kinds, tuple):
        return any(_isinstance(_, value, kind) for kind in kinds)
    return isinstance(_real(value), _real(kinds))


def _hasattr(_: "Sandbox", value: Any, name: str) -> bool:
    return hasattr(value if type(value) in (Instance, Function) else _real(value), name)


def _errstate(sandbox: "Sandbox", **modes: str) -> Any:
    if not set(modes.values()) <= {"ignore", "warn"}:
        sandbox.tracer.refuse("it asks NumPy to act on floating-point errors")
    return contextlib.nullcontext()


def _copy(sandbox: "Sandbox", value: Any) -> Any:
    if type(value) is not Symbol:
        sandbox.tracer.refuse("it copies an object")
    return value.copy() if value.storage else value


class _Parent:
    def __init__(self, kind: type, instance: Instance) -> None:
        order = type(_real(instance)).__mro__
        self._later = order[order.index(kind) + 1 :], instance

    def __getattribute__(self, name: str) -> Any:
        kinds, instance = object.__getattribute__(self, "_later")
        return bind(instance, next(vars(kind)[name] for kind in kinds if name in vars(kind)))


def parent(_: "Sandbox", *args: Any) -> _Parent:
    """In place of `super`, which would hand out the real methods."""
    frame = sys._getframe(1)
    kind, instance = args or (frame.f_locals[n] for n in ("__class__", frame.f_code.co_varnames[0]))
    return _Parent(_real(kind), instance)


# These replace the function whatever its arguments, and take the sandbox first.
SUBSTITUTES: dict[int, Callable[..., Any]] = {
    id(float): _converting(float, FLOAT),
    id(int): _converting(int, INTEGER),
    id(max): _extreme(max, np.greater),
    id(min): _extreme(min, np.less),
    id(any): _quantifier(any),
    id(all): _quantifier(all),
    id(sum): _sum,
    id(isinstance): _isinstance,
    id(hasattr): _hasattr,
    id(callable): lambda _, value: callable(_real(value)),
    id(type): lambda sandbox, value: sandbox(containers.real_type(_real(value))),
    id(math.fsum): _fsum,
    id(math.prod): lambda _, items, /, *, start=1: math.prod(items, start=start),
    id(np.errstate): _errstate,
    id(copy.copy): _copy,
    id(copy.deepcopy): _copy,
}
