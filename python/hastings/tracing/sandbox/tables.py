"""pandas columns as data. Their arithmetic aligns labels, and their sums skip NaN."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.graph import Symbol
from hastings.graph.dispatch import (
    POINTWISE,
    Tagged,
    call,
    concrete,
    is_known,
    lift,
    name_of,
    operands_in,
)

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

_READ_ONLY = frozenset(
    [
        "values",
        "to_numpy",
        "iloc",
        "loc",
        "at",
        "iat",
        "shape",
        "size",
        "ndim",
        "index",
        "columns",
        "empty",
        "T",
        "cat",
        "codes",
        "sum",
        "mean",
        "std",
        "var",
        "min",
        "max",
        "median",
        "astype",
        "dropna",
        "isna",
        "notna",
        "abs",
        "unique",
        "nunique",
        "tolist",
        "to_list",
    ]
)
# These see a column as the plain array of its values.
_MAKING = (np.array, np.asarray, np.zeros_like, np.ones_like, np.empty_like, np.full_like)
_CONVERTING = (*_MAKING, np.where, np.dot, np.matmul, np.interp, np.column_stack)
_COMPARING = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


class _Labelled(Tagged):
    __slots__ = ("graph",)
    labels: Any

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        g = self.graph
        parts = [p for p in operands_in([args, tuple(kwargs.values())]) if isinstance(p, _Labelled)]
        if function in (np.sum, np.mean) and len(args) == 1 and not kwargs:
            total = np.nansum(values := self._column())
            return total if function is np.sum else total / np.sum(~np.isnan(values))
        plain = [_plain(arg) for arg in args]
        options = {name: _plain(value) for name, value in kwargs.items()}
        labelled = isinstance(function, np.ufunc) and function is not np.matmul
        if kwargs and isinstance(function, np.ufunc):
            g.refuse(f"it passes {self} to {name_of(function)} with options")
        if labelled or function is np.matmul:
            meeting = self.labels if labelled else self.last_labels
            for part in parts[1:]:
                if not (part.labels.equals(meeting) and part.plain().ndim == 1):
                    g.refuse("it combines pandas objects whose labels differ")
        if function in _COMPARING and len({lift(g, value).shape for value in plain} - {()}) > 1:
            g.refuse(f"it compares {self} with an array of another shape")
        if labelled or (function is np.matmul and args[0] is self and self.plain().ndim == 2):
            result = call(g, function, plain, options)
            if result.shape == (len(self.labels),) and (not labelled or self.plain().ndim == 1):
                return Column(result, self.labels)
        elif (function in _CONVERTING or implementation in POINTWISE) and (
            function is not np.matmul or all(np.ndim(value) == 1 for value in plain)
        ):
            return call(g, function, plain, options, implementation)
        g.refuse(f"it passes {self} to {name_of(function)}")

    @property
    def last_labels(self) -> Any:
        """Those that a product sums over."""
        return self.labels

    def written_to(self, array: Symbol) -> Any:
        """pandas answers with a Series, which may or may not share the array's memory."""
        array.freeze()
        return Column(self._column().astype(array.dtype), self.labels)

    def _column(self) -> Symbol:
        if self.plain().ndim != 1:
            self.graph.refuse("it sums a DataFrame")
        return self.plain()

    def dot(self, other: Any) -> Any:
        return self @ other

    def __bool__(self) -> bool:
        self.graph.refuse(f"it tests the truth of {self}")

    def __str__(self) -> str:
        return "a pandas object"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.plain() if isinstance(value, _Labelled) else value


class Column(_Labelled):
    """A Series whose values are variable."""

    __slots__ = ("_exposed", "_values", "labels")

    def __init__(self, values: Symbol, labels: Any) -> None:
        self.graph, self._values, self.labels = values.graph, values, labels
        self._exposed = False
        values.freeze()

    def plain(self) -> Symbol:
        return self._values

    def replace(self, value: Any) -> Any:
        if self._exposed:  # Whether a view sees the change depends on the version of pandas.
            return super().replace(value)
        self._values = value.plain()
        return self

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        self._exposed |= function is np.asarray
        return super().intercept(function, args, kwargs, implementation)

    def __getattr__(self, name: str) -> Any:
        if name in ("sum", "mean"):
            return functools.partial(getattr(np, name), self)
        if name in ("values", "to_numpy"):
            self._exposed = True
            return self._values if name == "values" else lambda: self._values
        if name.startswith("_"):
            raise AttributeError(name)
        self.graph.refuse(f"it uses .{name} of a Series")

    def __len__(self) -> int:
        return len(self._values)


class Table(_Labelled):
    """An object of pandas from outside the function. What needs no variable, pandas does."""

    __slots__ = ("_real", "_sandbox")

    def __init__(self, sandbox: "Sandbox", real: Any) -> None:
        self.graph, self._sandbox, self._real = sandbox.tracer, sandbox, real

    def known(self) -> Any:
        return self._real

    def plain(self) -> Symbol:
        if type(self._real).__name__ not in ("Series", "DataFrame"):
            self.graph.refuse(f"it computes with a {type(self._real).__name__} of pandas")
        if not all(isinstance(kind, np.dtype) for kind in np.atleast_1d(self._real.dtypes)):
            self.graph.refuse("it computes with a column of one of pandas' own types")
        if (values := self._real.to_numpy()).dtype.hasobject:
            self.graph.refuse("it computes with a pandas object that holds objects, or mixed types")
        symbol: Symbol = self._sandbox(values)
        return symbol

    @property
    def labels(self) -> Any:
        return self._real.index

    @property
    def last_labels(self) -> Any:
        return self._real.axes[-1]

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        if is_known([args, tuple(kwargs.values())]) and function not in _MAKING:
            return self._run(function, *args, **kwargs)
        return super().intercept(function, args, kwargs, implementation)

    def _run(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if "inplace" in kwargs or "out" in kwargs:
            self.graph.refuse(f"it changes {self} in place")
        options = {name: concrete(self.graph, value) for name, value in kwargs.items()}
        return self._sandbox(function(*concrete(self.graph, args), **options))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _READ_ONLY and hasattr(type(self._real), name):
            self.graph.refuse(f"it uses .{name} of {self}")
        found = getattr(self._real, name)
        if callable(found) and name not in ("loc", "iloc"):
            return functools.partial(self._run, found)
        return Table(self._sandbox, found) if callable(found) else self._sandbox(found)

    def __getitem__(self, key: Any) -> Any:
        return self._run(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.replace(value)

    def __len__(self) -> int:
        return len(self._real)

    def __contains__(self, label: Any) -> bool:
        return bool(self._run(operator.contains, self, label))

    def __iter__(self) -> Iterator[Any]:
        return map(self._sandbox, self._real)
