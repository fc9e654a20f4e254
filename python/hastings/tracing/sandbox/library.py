"""Modules, and the functions and objects of NumPy, SciPy and the standard library."""

import sys
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.graph import Symbol, dispatch
from hastings.graph.numpy_rules import admission
from hastings.graph.numpy_rules.structure import as_array
from hastings.graph.symbol import EXACT_TYPES
from hastings.tracing import python_rules, scipy_rules
from hastings.tracing.sandbox import objects

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

# What may be called on known values: it reads and changes no state, and draws no random numbers.
_PURE_NAMESPACES = ("math", "numpy", "numpy.linalg", "numpy.fft", "scipy.special", "scipy.linalg")
_PURE_PACKAGES = (
    "numpy.polynomial",
    "scipy.interpolate",
    "scipy.integrate._quadrature",
    "scipy.spatial.distance",
)
_IMPURE_PREFIXES = ("save", "load", "from", "gen", "set_", "seterr", "setbuf", "get", "show", "qmc")
_IMPURE = frozenset(
    [
        "memmap",
        "info",
        "test",
        "nditer",
        "nested_iters",
        "printoptions",
        "errstate",
        "at",
        "ndarray",
        "recarray",
        "bmat",
        "matrix",
        "shares_memory",
        "may_share_memory",
        "set_smoothing_factor",
        "set_yi",
        "add_xi",
        "extend",
        "insert_knot",
    ]
)


def package_of(value: Any) -> str:
    """The top-level package whose code `value` runs."""
    return _module_of(value).partition(".")[0].lstrip("_") or "builtins"


def _module_of(value: Any) -> str:
    if isinstance(value, types.MethodType):
        value = value.__func__
    if isinstance(value, types.FunctionType):  # A decorator can overwrite __module__.
        return str(value.__globals__.get("__name__") or "user")
    if isinstance(value, types.BuiltinFunctionType):
        return value.__module__ or type(value.__self__).__module__
    return str((value if isinstance(value, type) else type(value)).__module__)


def _is_pure(function: Any) -> bool:
    name = dispatch.name_of(function)
    owner = getattr(function, "__self__", None)
    if name in _IMPURE or name.startswith(_IMPURE_PREFIXES):
        return False
    if isinstance(ufunc := owner or function, np.ufunc):
        return dispatch.is_standard(ufunc)
    namespaces = (vars(sys.modules[key]) for key in _PURE_NAMESPACES if key in sys.modules)
    return (
        any(namespace.get(name) is function for namespace in namespaces)
        or _module_of(function).startswith(_PURE_PACKAGES)
        or type(function) is np.poly1d
        or scipy_rules.is_of_a_law(function)
    )


def _overwrites(function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """LAPACK does so even to an array that is read-only."""
    of_lapack = len(args) > 1 and _module_of(function).startswith("scipy.linalg")
    if of_lapack and (real := dispatch.parameters_of(function)):
        kwargs = dict(zip(real.positional, args, strict=False)) | kwargs
    return any(name.startswith("overwrite") and value for name, value in kwargs.items())


class Library(dispatch.Disguised):
    __slots__ = ("_sandbox", "original")
    _sandbox: "Sandbox"

    def __init__(self, sandbox: "Sandbox", original: Any) -> None:
        object.__setattr__(self, "_sandbox", sandbox)
        object.__setattr__(self, "original", original)

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and isinstance(self.original, type):  # NumPy asks this of a dtype=.
            return np.dtype(self.original)
        if name.startswith("__array"):
            self._refuse()
        return self._sandbox(getattr(self.original, name))

    def __setattr__(self, *args: Any) -> None:
        if self.original is not object or type(args[0]) is not objects.Instance:
            self._sandbox.tracer.refuse(f"it sets an attribute of {self._name()}")
        objects.assign(*args)  # A frozen dataclass calls object.__setattr__(self, name, value).

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        sandbox, function = self._sandbox, self.original
        if (substitute := python_rules.SUBSTITUTES.get(id(function))) is not None:
            return dispatch.apply(sandbox.tracer, function, substitute, (sandbox, *args), kwargs)
        if not _is_pure(function):
            sandbox.tracer.refuse(f"it calls {self._name()}")
        if _overwrites(function, args, kwargs):
            sandbox.tracer.refuse(f"it lets {self._name()} overwrite an array")
        rule = python_rules.RULES.get(id(function)) or scipy_rules.rule_for(function)
        result = dispatch.call(sandbox.tracer, function, args, kwargs, rule)
        if function is np.where and isinstance(
            result, Symbol | np.generic
        ):  # Even for numbers it makes an array.
            return as_array(sandbox.tracer, result)
        return self._guarded(result)

    def _guarded(self, result: Any) -> Any:
        if type(result) in (list, tuple):
            return type(result)(map(self._guarded, result))
        return result if isinstance(result, scipy_rules.Made) else self._sandbox(result)

    def __getitem__(self, key: Any) -> Any:
        tracer, parts = self._sandbox.tracer, key if isinstance(key, tuple) else (key,)
        if self.original is np.r_ and not dispatch.is_known(key):
            symbols = [dispatch.lift(tracer, part) for part in parts]
            if any(symbol.dtype not in EXACT_TYPES for symbol in symbols):
                tracer.refuse("it joins arrays of a narrow type with np.r_")
            return np.concatenate([np.atleast_1d(symbol) for symbol in symbols])
        if not any(self.original is grid for grid in (np.r_, np.c_, np.s_, np.mgrid)):
            self._refuse()
        return dispatch.call(tracer, self.original.__getitem__, (key,), {})

    def __eq__(self, other: object) -> bool:
        if not (callable(self.original) or isinstance(self.original, types.ModuleType)):
            self._refuse()
        return bool(self.original == getattr(other, "original", other))

    def __or__(self, other: Any) -> Any:
        """A union of types, for `isinstance`."""
        return self.original | getattr(other, "original", other)

    __ror__ = __or__

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        if hasattr(type(self.original), "__len__") or hasattr(type(self.original), "__bool__"):
            self._refuse()
        return True

    def __repr__(self) -> str:
        return repr(self.original)

    def _name(self) -> str:
        return str(getattr(self.original, "__qualname__", dispatch.name_of(self.original)))

    def _refuse(self, *_: Any) -> Any:
        self._sandbox.tracer.refuse(f"it uses {admission.describe(self.original)}")

    __setitem__ = __iter__ = __next__ = __len__ = __contains__ = __delattr__ = _refuse
    __float__ = __int__ = __index__ = _refuse


for _name in set(objects.OPERATORS) - {"or", "ror"}:
    setattr(Library, f"__{_name}__", Library._refuse)


class Foreign(Library):
    """An array or a table of another library, such as astropy, whose arithmetic is its own. The
    plain arrays inside can be read."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array") or callable(getattr(self.original, name)):
            self._refuse()
        return super().__getattr__(name)

    def __getitem__(self, key: Any) -> Any:
        return self._sandbox(self.original[key]) if type(key) is str else self._refuse()

    __call__ = __or__ = __ror__ = Library._refuse
