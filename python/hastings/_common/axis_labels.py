"""The labels of pandas and xarray. They pair elements by label and NumPy by position, so two
labelled arrays may meet only where that comes to the same."""

import reprlib
import sys
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np


class Axis(NamedTuple):
    index: Any
    """A pandas Index, or None for a dimension of xarray that has no coordinates."""

    dimension: Any = None
    """Its name in xarray."""

    borrowed: bool = False
    """Whether a plain function would hold a bare array here, as it would for a latent variable."""


Labels = tuple[Axis | None, ...]
"""Of the last axes, as in broadcasting. Empty if there are none."""


def is_instance(value: object, module: str, *kinds: str) -> bool:
    """Without importing the module, which a user who has such a value has done."""
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, kind, ())) for kind in kinds)


def of(value: Any) -> Labels:
    if hasattr(type(value), "axis_labels"):  # An array of ours.
        return tuple(value.axis_labels)
    if not hasattr(type(value), "to_numpy"):
        return ()
    if is_instance(value, "pandas", "Series", "DataFrame"):
        return tuple(map(Axis, value.axes))
    if is_instance(value, "xarray", "DataArray", "Variable"):
        indexes = getattr(value, "indexes", {})
        return tuple(Axis(indexes.get(name), name) for name in value.dims)
    return ()


def padded(labels: Labels, ndim: int) -> Labels:
    return (None,) * (ndim - len(labels)) + labels


def borrowed(labels: Labels) -> Labels:
    return tuple(axis and axis._replace(borrowed=True) for axis in labels)


def common(what: str, *arrays: Labels) -> Labels:
    """The labels of arrays that are broadcast together. `what` names them in the error."""
    found: Labels = ()
    for labels in arrays:
        pairs = zip_longest(reversed(found), reversed(labels))
        found = tuple(_common(what, a, b) if a and b else a or b for a, b in pairs)[::-1]
    return found


def of_sides(name: str, matrix: Any) -> Labels:
    """The one axis that both sides of a square matrix stand for. xarray must name them apart."""
    sides = [(axis and axis._replace(dimension=None),) for axis in of(matrix)]
    return common(f"the rows and columns of {name}", *sides)


def in_order(argument: str, value: Any, names: list[str] | None) -> Any:
    """`value` in the order of `names`, if its first axis is labelled with them."""
    axis = next(iter(of(value)), None)
    if not names or axis is None or axis.index is None or set(axis.index).isdisjoint(names):
        return value
    if len(axis.index) != len(names) or set(axis.index) != set(names):
        raise ValueError(
            f"{argument} has the labels {reprlib.repr(list(axis.index))}, but names is "
            f"{reprlib.repr(names)}. Give the same ones, or go by position with to_numpy()."
        )
    return value.loc[names]


def _common(what: str, a: Axis, b: Axis) -> Axis:
    if None not in (a.dimension, b.dimension) and a.dimension != b.dimension:
        raise ValueError(
            f"{what} have different labels: the xarray dimension {a.dimension!r} meets "
            f"{b.dimension!r}. Give them the same dimensions in the same order, as "
            "xarray.broadcast does, or pair them by position with to_numpy()."
        )
    if not (a.index is None or b.index is None or a.index.equals(b.index)):
        raise ValueError(
            f"{what} have different labels: {_difference(a.index, b.index)}. Align them on one "
            "index, as a.loc[b.index] does, or pair them by position with to_numpy()."
        )
    return Axis(
        b.index if a.index is None else a.index,
        b.dimension if a.dimension is None else a.dimension,
        a.borrowed and b.borrowed,
    )


def _difference(first: Any, second: Any) -> str:
    for position, (a, b) in enumerate(zip(first, second, strict=False)):
        if repr(a) != repr(b):
            return f"at position {position} one index has {a!r} and the other {b!r}"
    return (
        f"one index has {len(first)} of {first.dtype} and the other {len(second)} of {second.dtype}"
    )


def is_pandas(axis: Axis | None) -> bool:
    """Whether a plain function would hold a Series or a DataFrame here."""
    return axis is not None and axis.dimension is None and not axis.borrowed


def require_positional(labels: Labels, keys: Any) -> None:
    """Refuses `array[keys]` where pandas would find the keys among its labels, somewhere else."""
    if not (labels and labels[-1] and is_pandas(labels[-1])):
        return
    index, keys = labels[-1].index, np.ravel(keys)
    if not keys.size or not all(key in index for key in keys.tolist()):
        return
    if len(labels) > 1 or keys.max() >= len(index) or list(index[keys]) != keys.tolist():
        raise ValueError(
            "pandas would take this index for labels, and an array for positions, which differ "
            "here. To index by position, use to_numpy() on the data."
        )
