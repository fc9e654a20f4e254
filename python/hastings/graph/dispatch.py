"""Sends NumPy's functions and operators to their rules, or to NumPy if nothing is variable."""

import inspect
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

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


def rule(*functions: Any, among: set[Any] | None = None) -> Callable[[Rule], Rule]:
    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        if among is not None:
            among.update(functions)
        return implementation

    return register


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
            self.graph.refuse("it passes a variable to code that needs real numbers")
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
    return value.original if isinstance(value, Disguised) else value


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
    operands = list(operands_in([args, tuple(kwargs.values())]))
    for operand in operands:
        if isinstance(operand, Tagged):
            return operand.intercept(function, args, kwargs, implementation)
    if (out := kwargs.get("out")) is not None:
        (out,) = out if isinstance(out, tuple) else (out,)
        rest = {name: value for name, value in kwargs.items() if name != "out"}
        return RULES["assign"](graph, out, call(graph, function, args, rest, implementation))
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
    if implementation is None:
        graph.refuse(f"it passes a variable to {name_of(function)}")
    try:
        return implementation(graph, *args, **kwargs)
    except TypeError:
        try:
            inspect.signature(implementation).bind(graph, *args, **kwargs)
        except TypeError:
            graph.refuse(f"it calls {name_of(function)} with options that are not supported")
        raise


def _define_operators() -> None:
    def define(name: str, ufunc: np.ufunc, swapped: bool = False) -> None:
        def method(self: Operand, *other: Any) -> Any:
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
