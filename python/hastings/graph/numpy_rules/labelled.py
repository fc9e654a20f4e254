"""A model's expressions over pandas and xarray data.

They are computed by position, like any others. They also carry their data's labels along, and
refuse whatever would pair elements that have different ones.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hastings._common import axis_labels
from hastings._common.axis_labels import Axis, Labels
from hastings.graph.dispatch import (
    POINTWISE,
    RULES,
    Tagged,
    call,
    concrete,
    is_known,
    name_of,
    operands_in,
)
from hastings.graph.symbol import BOOL, Symbol

OPERANDS = "Two arrays in the expression"

_REDUCTIONS = frozenset(
    [
        *("sum", "nansum", "prod", "mean", "average", "var", "std", "norm"),
        *("min", "amin", "max", "amax", "any", "all", "count_nonzero", "reduce"),
    ]
)
_SCANS = frozenset(["cumsum", "cumprod"])
_MOVES = frozenset(
    [
        *("reshape", "ravel", "squeeze", "transpose", "swapaxes", "moveaxis", "expand_dims"),
        *("atleast_1d", "atleast_2d", "flip", "flipud", "fliplr", "broadcast_to", "diagonal"),
    ]
)
_STACKS = frozenset(["stack", "vstack", "column_stack"])
_SAME_SHAPE = frozenset(
    ["array", "asarray", "copy", "real", "sinc", "select", "zeros_like", "ones_like", "full_like"]
)


class Labelled(Symbol, Tagged):
    """Shares its memory with the plain symbol."""

    __slots__ = ("_plain", "axis_labels")

    def __init__(self, plain: Symbol, labels: Labels) -> None:
        assert plain.storage is not None
        super().__init__(plain.graph, plain.storage, plain.shape, plain.dtype, plain.index)
        self._plain, self.axis_labels = plain, labels

    def plain(self) -> Symbol:
        return self._plain

    def to_numpy(self) -> Symbol:
        return self._plain

    values = iloc = property(plain)

    def intercept(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], implementation: Any
    ) -> Any:
        options = {name: _plain(value) for name, value in kwargs.items()}
        result = call(self.graph, function, _plain(args), options, implementation)
        return with_labels(result, _after(function, result, args, kwargs))

    def replace(self, value: Any) -> Any:
        return RULES["update"](self._plain, value)

    def written_to(self, array: Symbol) -> Any:
        return with_labels(array, self.axis_labels)

    def rearranged(self, function: Callable[[Any], Any]) -> Any:
        return with_labels(self._plain.rearranged(function), _moved(self, function))

    def __getattr__(self, name: str) -> Any:
        method = super().__getattr__(name)
        if not any(map(axis_labels.is_pandas, self.axis_labels)):
            return method

        def checked(*args: Any, **kwargs: Any) -> Any:
            needed = ["ddof"] * (name in ("std", "var") and "ddof" not in kwargs)
            along = self.ndim > 1 and name in _REDUCTIONS | _SCANS
            needed += ["axis"] * (along and not args and "axis" not in kwargs)
            if needed:
                raise TypeError(
                    f"pandas and NumPy have different defaults for {needed[0]} in .{name}(). Give "
                    f"{needed[0]}=, or use np.{name}."
                )
            return method(*args, **kwargs)

        return checked

    def __iter__(self) -> Iterator[Any]:
        rest = self.axis_labels[1:]
        return (with_labels(row, rest) for row in self._plain)

    def __getitem__(self, key: Any) -> Any:
        return pick(self, RULES["admit"](self.graph, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        axis_labels.common(OPERANDS, _of(self[key]), _of(value))
        self._plain[key] = value


def with_labels(value: Any, labels: Labels) -> Any:
    """`value` itself, unless it is a symbol that they fit."""
    if not any(labels) or not isinstance(value, Symbol) or len(labels) > value.ndim:
        return value
    labels = tuple(
        axis if axis and (axis.index is None or len(axis.index) == length) else None
        for axis, length in zip(axis_labels.padded(labels, value.ndim), value.shape, strict=True)
    )
    return Labelled(_plain(value), labels) if any(labels) else value


def pick(array: Symbol, key: Any) -> Any:
    """`array[key]`, where either is labelled."""
    g, own = array.graph, _of(array)
    parts = key if type(key) is tuple else (key,)
    result = _plain(array)[_plain(key)]
    indices = [part for part in parts if type(part) is Labelled and part.dtype != BOOL]
    if type(parts[0]) is Labelled and parts[0].dtype == BOOL:
        axis_labels.common(OPERANDS, own[: parts[0].ndim], _of(parts[0]))
    if type(key) is not tuple and isinstance(key, int | np.integer | list | np.ndarray | Symbol):
        keys = np.asarray(concrete(g, key)) if is_known(key) else np.arange(len(array))
        if keys.dtype.kind in "iu" and getattr(key, "dtype", None) != BOOL:
            axis_labels.require_positional(own, keys)
    if not isinstance(result, Symbol) or not result.shape:
        return result
    known = is_known(key)
    labels = _moved(array, lambda a: a[concrete(g, key)]) if known else ()
    given = axis_labels.borrowed(axis_labels.common(OPERANDS, *map(_of, indices)))
    if given and any(parts[0] is part for part in indices):
        given += (None,) * (result.ndim - len(given))
    elif not all(isinstance(part, slice) or part is ... for part in parts[: -len(indices) or None]):
        given = ()
    pairs = zip(*(axis_labels.padded(side, result.ndim) for side in (labels, given)), strict=True)
    return with_labels(result, tuple(a if a and a.index is not None else b or a for a, b in pairs))


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.plain() if type(value) is Labelled else value


def _of(value: Any) -> Labels:
    return axis_labels.of(value)


def _moved(array: Symbol, function: Callable[[Any], Any]) -> Labels:
    """Follows each labelled axis through a function that only moves elements."""
    found: dict[int, Axis] = {}
    ndim = 0
    for k, axis in enumerate(_of(array)):
        if axis is None:
            continue
        length = array.shape[k]
        steps = np.arange(length).reshape(-1, *[1] * (array.ndim - 1 - k))
        grid = np.asarray(function(np.broadcast_to(steps, array.shape)))
        ndim = grid.ndim
        varying = [j for j in range(ndim) if grid.size and (grid != grid.take([0], j)).any()]
        if len(varying) != 1:
            continue
        line = grid[tuple(slice(None) if j in varying else 0 for j in range(ndim))]
        if np.array_equal(line, np.arange(length)):
            found[varying[0]] = axis
        elif not axis.borrowed and axis.index is not None and len(np.unique(line)) == len(line):
            found[varying[0]] = axis._replace(index=axis.index.take(line))
    return tuple(found.get(j) for j in range(ndim))


def _after(function: Any, result: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Labels:
    """The labels of a function's result. Raises if its arguments' do not agree."""
    name, g = name_of(function), next(operands_in([args, tuple(kwargs.values())])).graph
    flattened = name in _SCANS and np.ndim(result) < len(_of(args[0] if args else None))
    if flattened and any(map(axis_labels.is_pandas, _of(args[0]))):
        raise TypeError(f"pandas and NumPy have different defaults for axis in {name}. Give axis=.")
    pointwise = isinstance(function, np.ufunc) and function.signature is None
    if pointwise or function in POINTWISE or name in _SAME_SHAPE | _SCANS:
        operands = operands_in([args, tuple(kwargs.values())])
        return axis_labels.common(OPERANDS, *map(_of, operands))
    if name in _PARTICULAR:
        return _PARTICULAR[name](*args, **kwargs)
    if not args or not isinstance(result, Symbol | np.generic):
        return ()
    first, rest = args[0], concrete(g, args[1:]) if name in _MOVES | _STACKS else args[1:]
    if name in _MOVES and type(first) is Labelled:
        return _moved(first, lambda a: function(a, *rest, **kwargs))
    if name in _STACKS and len({(np.shape(part), type(part)) for part in first}) == 1:
        try:
            shared = with_labels(first[0], axis_labels.common(OPERANDS, *map(_of, first)))
        except ValueError:  # Such as the rows of several groups, side by side.
            return ()
        return _moved(shared, lambda a: function([a] * len(first), *rest, **kwargs))
    if name in _REDUCTIONS:
        labels = axis_labels.common(OPERANDS, _of(first), _of(kwargs.get("weights")))
        positional = (*rest[name == "norm" :], 0 if name == "reduce" else None)
        if (axis := kwargs.get("axis", positional[0])) is None:
            return ()
        gone = {range(len(labels))[k] for k in np.atleast_1d(axis)}
        kept = [None if k in gone else labels[k] for k in range(len(labels))]
        keepdims = np.ndim(result) == len(labels)
        return tuple(a for k, a in enumerate(kept) if keepdims or k not in gone)
    return ()


def _whole(value: Any) -> Labels:
    """One for each axis."""
    return (
        axis_labels.padded(_of(value), np.ndim(value))
        if isinstance(value, Symbol | np.ndarray)
        else (None,)
    )


def _product(a: Any, b: Any, *_: Any, **__: Any) -> Labels:
    left, right = _whole(a), _whole(b)
    if not (left and right) or np.isscalar(a) or np.isscalar(b):
        return _of(a) or _of(b)
    axis_labels.common(OPERANDS, left[-1:], right[-2:][:1])
    return left[:-1] + right[1:] if len(right) <= 2 else ()


def _paired(a: Any, b: Any = None, *_: Any, **options: Any) -> Labels:
    """Two vectors whose elements go together, with a result that has other axes."""
    vectors = map(_of, (a, b, options.get("weights"), options.get("x")))
    axis_labels.common(OPERANDS, *(labels for labels in vectors if len(labels) == 1))
    return ()


def _solve(a: Any, b: Any) -> Labels:
    axis_labels.common(OPERANDS, _whole(a)[:1], _whole(b)[:1])
    return _whole(a)[1:] + _whole(b)[1:]


def _taken(a: Any, indices: Any, axis: Any = None, *_: Any, **__: Any) -> Labels:
    if type(indices) is Labelled:
        after = 0 if axis is None else np.ndim(a) - 1 - range(np.ndim(a))[axis]
        return axis_labels.borrowed(_of(indices)) + (None,) * after
    if not is_known(indices):
        return ()
    return _moved(a, lambda grid: np.take(grid, concrete(a.graph, indices), axis))


def _interp(x: Any = None, xp: Any = None, fp: Any = None, *_: Any, **__: Any) -> Labels:
    _paired(xp, fp)
    return _of(x)


def _einsum(subscripts: Any, *operands: Any, **_: Any) -> Labels:
    if not isinstance(subscripts, str) or "." in subscripts:
        return ()
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    found: dict[str, Labels] = {}
    for letters, operand in zip(inputs.split(","), operands, strict=True):
        for letter, axis in zip(
            letters, axis_labels.padded(_of(operand), len(letters)), strict=True
        ):
            found[letter] = axis_labels.common(OPERANDS, found.get(letter, ()), (axis,))
    if not arrow:
        output = "".join(sorted(letter for letter in found if inputs.count(letter) == 1))
    return tuple(found[letter][0] for letter in output)


_PARTICULAR: dict[str, Callable[..., Labels]] = {
    **dict.fromkeys(["matmul", "dot"], _product),
    **dict.fromkeys(["inner", "vdot", "bincount", "trapezoid", "trapz"], _paired),
    "outer": lambda a, b, *_, **__: _whole(a) + _whole(b),
    "polyval": lambda p, x: _of(x),
    "searchsorted": lambda a, v, *_, **__: _of(v),
    "take": _taken,
    "solve": _solve,
    "interp": _interp,
    "einsum": _einsum,
}
