"""Sends NumPy's functions and operators to their rules, or to NumPy if nothing is variable."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import FrameType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from hastings.graph.nodes import Graph

if TYPE_CHECKING:
    from hastings.graph.symbol import Symbol

Rule = TypeVar("Rule", bound=Callable[..., Any])

# From a function, or the name of a protocol, to its rule. A function's rule takes the graph first.
RULES: dict[Any, Callable[..., Any]] = {}
# Functions that return or write to their first argument's memory, so that even an array of known
# values must go to the rule.
ALIASING: set[Any] = set()
# Functions that treat each element on its own.
POINTWISE: set[Any] = set()

# Memory that was never set would make a graph differ from one run to the next.
_SETTLED = {id(np.empty): np.zeros, id(np.empty_like): np.zeros_like}
# Libraries whose operators take no variable on their right, with what to call them.
_CONVERTERS = {
    "numpy.ma": "a masked array",
    "astropy.utils.masked": "a masked array",
    "scipy.sparse": "a sparse matrix",
    "pandas": "a pandas object",
    "xarray": "an xarray object",
    "polars": "a polars object",
}


def rule(*functions: Any, among: set[Any] | None = None) -> Callable[[Rule], Rule]:
    """A rule's parameters without defaults are the function's first ones. The others have the
    function's names and defaults. A call that gives any argument besides is refused."""

    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        if among is not None:
            among.update(functions)
        return implementation

    return register


def forwarding(*options: str) -> Callable[[Rule], Rule]:
    """For a rule that takes `**options` and hands them on: it gets these names and no others."""

    def mark(implementation: Rule) -> Rule:
        implementation.options = options  # type: ignore[attr-defined]
        return implementation

    return mark


class Operand:
    """Anything that takes part in symbolic arithmetic."""

    __slots__ = ()
    __pandas_priority__ = 5000  # So that a Series or a DataFrame leaves its operators to us.
    graph: Graph

    def known(self) -> Any:
        """The real value, read-only, or None if it depends on a variable."""

    def freeze(self) -> None:
        """Refuses writes from now on, because something unseen shares the memory."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if (known := self.known()) is None:
            self.graph.refuse(f"it passes a variable to {_converter()} that needs real numbers")
        return np.array(known, dtype) if copy else np.asarray(known, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return call(self.graph, function, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call(self.graph, function, args, kwargs)

    if TYPE_CHECKING:  # The operators are set below.

        def __add__(self, other: Any) -> Any: ...
        def __neg__(self) -> Any: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __pow__ = __matmul__ = __rmatmul__ = __and__ = __or__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __add__
        __invert__ = __abs__ = __neg__


def _converter() -> str:
    """Who asks for a variable's numbers."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        for library, owner in _CONVERTERS.items():
            if f"{module}.".startswith(f"{library}."):
                return f"a method of {owner}"
        frame = frame.f_back if module.startswith(("hastings.graph", "numpy")) else None
    return "code"


class Tagged(Operand):
    """An array with rules of its own, which it applies before those of the plain array inside."""

    __slots__ = ()

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        """Takes over from `call`."""
        raise NotImplementedError

    def replace(self, value: Any) -> Any:
        """Takes on the result of an operator in place."""
        self.graph.refuse(f"it changes {self} in place")

    def written_to(self, array: "Symbol") -> Any:
        """What `array += ...` leaves in the name, when this is the result."""
        return array

    def plain(self) -> "Symbol":
        """The array that NumPy would convert it to."""
        self.graph.refuse(f"it uses {self} as a plain array")


class Disguised:
    """Stands for `original` wherever it is passed to NumPy."""

    __slots__ = ()
    original: Any


def operands_in(value: Any) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from operands_in(item)


def is_known(value: Any) -> bool:
    return all(operand.known() is not None for operand in operands_in(value))


def concrete(graph: Graph, value: Any) -> Any:
    """`value` with real arrays in place of symbols, which must be known."""
    if isinstance(value, Operand):
        if (known := value.known()) is None:
            graph.refuse("a shape, an index or an option depends on a variable")
        return known
    if isinstance(value, list | tuple):
        items = [concrete(graph, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if not isinstance(value, Disguised):
        return value
    if not isinstance(original := value.original, np.ndarray):
        return original
    view = original.view()  # So that neither NumPy nor a view of it can change the user's.
    view.flags.writeable = False
    return view


def adopt(graph: Graph, value: Any) -> Any:
    """What NumPy returned, with symbols in place of arrays, so that variables can be put in."""
    if isinstance(value, np.ndarray):
        return RULES["hold"](graph, value)
    if isinstance(value, list | tuple):
        items = [adopt(graph, item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return value


def lift(graph: Graph, value: Any) -> "Symbol":
    """Any array-like as a symbol."""
    symbol: Symbol = RULES["lift"](graph, value)
    return symbol


def is_standard(ufunc: np.ufunc) -> bool:
    """Whether it is NumPy's or SciPy's, and not just named like one."""
    libraries = np, sys.modules.get("scipy.special")
    return any(getattr(library, ufunc.__name__, None) is ufunc for library in libraries)


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def call(
    graph: Graph,
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    implementation: Callable[..., Any] | None = None,
) -> Any:
    """Calls a function without side effects, by its rule if an argument is variable."""
    if not graph.mimics_numpy:
        args = RULES["admit"](graph, args)
        kwargs = {name: RULES["admit"](graph, value) for name, value in kwargs.items()}
    if kwargs.get("where", True) is not True and kwargs.get("out") is None:
        _require_all_set(graph, function)
    operands = list(operands_in([args, tuple(kwargs.values())]))
    for operand in operands:
        if isinstance(operand, Tagged):
            return operand.intercept(function, args, kwargs, implementation)
    if kwargs.get("out") is not None:
        return _call_into(graph, function, args, dict(kwargs), implementation)
    function = _SETTLED.get(id(function), function)
    owner = getattr(function, "__self__", function)
    of_ufunc = isinstance(owner, np.ufunc)
    listed = not of_ufunc and getattr(function, "__hash__", None) and function in RULES
    aliasing = listed and function in ALIASING and args and isinstance(args[0], Operand)
    if not aliasing and all(operand.known() is not None for operand in operands):
        options = {name: concrete(graph, value) for name, value in kwargs.items()}
        result = adopt(graph, function(*concrete(graph, tuple(args)), **options))
        if any(part.storage.frozen for part in operands_in(result)):  # type: ignore[attr-defined]
            for operand in operands:  # The result may be a view of them.
                operand.freeze()
        return result
    if implementation is None and listed:
        implementation = RULES[function]
    if implementation is None and of_ufunc and is_standard(owner):
        method = "ufunc" if owner is function else f"ufunc.{function.__name__}"
        implementation, args = RULES.get(method), (owner, *args)
        if kwargs and method != "ufunc.reduce":
            _refuse_options(graph, function, kwargs)
    if implementation is None:
        graph.refuse(f"it passes a variable to {name_of(function)}")
    if not of_ufunc and type(implementation) is FunctionType:
        args, kwargs = _for_rule(graph, function, implementation, args, kwargs)
    return apply(graph, function, implementation, (graph, *args), kwargs)


def _require_all_set(graph: Graph, function: Any) -> None:
    """A ufunc does not set the elements that `where=` leaves out. A reduction skips them."""
    if (
        isinstance(getattr(function, "__self__", function), np.ufunc)
        and name_of(function) != "reduce"
    ):
        graph.refuse(f"it calls {name_of(function)} with where= and no out=")


def apply(
    graph: Graph,
    function: Any,
    implementation: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Refuses the call if the rule has no place for one of the arguments."""
    try:
        return implementation(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(implementation).bind(*args, **kwargs)
        except TypeError:
            _refuse_options(graph, function, ())
        raise


def _refuse_options(graph: Graph, function: Any, names: Iterable[str]) -> NoReturn:
    options = ", ".join(f"{name}=" for name in names)
    what = f"{options}, which is" if options else "arguments that are"
    graph.refuse(f"it calls {name_of(function)} with {what} not supported")


class Parameters(NamedTuple):
    positional: tuple[str, ...]
    positional_only: frozenset[str]
    defaults: dict[str, Any]


@functools.cache
def parameters_of(function: Any) -> Parameters | None:
    """None if it does not say, as the C functions of an older NumPy, or takes any number."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return None
    return Parameters(
        tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD),
        frozenset(p.name for p in parameters if p.kind == p.POSITIONAL_ONLY),
        {p.name: p.default for p in parameters if p.default is not p.empty},
    )


def _for_rule(
    graph: Graph, function: Any, rule: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """The arguments as the real function would read them, with the options by name."""
    code = rule.__code__
    required = code.co_argcount - len(rule.__defaults__ or ()) - 1
    if len(args) == required and not kwargs:
        return args, kwargs
    # The cache must not hold on to a user's object, such as a spline with its data.
    shared = hasattr(function, "__qualname__") and type(function) is not MethodType
    if shared and (real := parameters_of(function)) is not None:
        names, unnamed, defaults = real
        given = dict(zip(names, args, strict=False)) | dict(kwargs)
        misplaced = len(given) != len(args) + len(kwargs) or not unnamed.isdisjoint(kwargs)
        if misplaced or not set(names[:required]) <= set(given):
            _refuse_options(graph, function, ())
        args = [given.pop(name) for name in names[:required]]
        kwargs = {
            name: value
            for name, value in given.items()
            if name not in defaults or not _is_default(value, defaults[name])
        }
    own = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    if unknown := [name for name in kwargs if name not in getattr(rule, "options", own)]:
        _refuse_options(graph, function, unknown)
    return args, kwargs


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def _call_into(
    graph: Graph, function: Any, args: Sequence[Any], kwargs: dict[str, Any], implementation: Any
) -> Any:
    """With `out=`, whose other elements a ufunc's `where=` leaves as they are."""
    out = kwargs.pop("out")
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if not isinstance(out, Operand):
        graph.refuse("it writes a variable into an array that cannot hold one")
    elementwise = isinstance(function, np.ufunc) and function.signature is None
    mask = kwargs.pop("where", True) if elementwise else True
    value, target = call(graph, function, args, kwargs, implementation), lift(graph, out)
    result, chosen = lift(graph, value), lift(graph, mask)
    if elementwise:
        shape = np.broadcast_shapes(result.shape, chosen.shape, target.shape)
        fits = shape == target.shape and chosen.dtype == bool
    else:  # The type of `out` may be the one that it computes in.
        fits = bool(target.shape) and (result.shape, result.dtype) == (target.shape, target.dtype)
    if not fits:
        graph.refuse(f"it calls {name_of(function)} with an out= of another shape or type")
    return RULES["assign"](graph, out, value if mask is True else np.where(chosen, result, target))


def _define_operators() -> None:
    def define(name: str, ufunc: np.ufunc, swapped: bool = False) -> None:
        def method(self: Operand, *other: Any) -> Any:
            if other and isinstance(other[0], list | tuple | range):
                RULES["with a sequence"](self, ufunc)
            return RULES["operator"](
                self.graph, ufunc, (*other, self) if swapped else (self, *other)
            )

        setattr(Operand, f"__{name}__", method)

    def define_in_place(name: str) -> None:
        plain = getattr(operator, f"__{name}__")

        def method(self: Operand, other: Any) -> Any:
            return RULES["update"](self, plain(self, other))

        setattr(Operand, f"__i{name}__", method)

    arithmetic: dict[str, np.ufunc] = {
        **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
        **{"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "matmul": np.matmul},
        **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    }
    others: dict[str, np.ufunc] = {
        **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
        **{"eq": np.equal, "ne": np.not_equal},
        **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert},
    }
    for name, ufunc in (arithmetic | others).items():
        define(name, ufunc)
    for name, ufunc in arithmetic.items():
        define(f"r{name}", ufunc, swapped=True)
        define_in_place(name)


_define_operators()
