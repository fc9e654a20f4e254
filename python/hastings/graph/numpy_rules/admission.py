"""How users' data enter a graph.

A traced function has to do just what the real one does, so it computes only with plain arrays, and
is called as it is otherwise. A model reads any array, and refuses one whose meaning it would lose.
"""

import array
import collections
import numbers
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from hastings._common import axis_labels, reading
from hastings.graph.dispatch import Disguised, Operand, concrete, lift, operands_in, rule
from hastings.graph.nodes import Graph
from hastings.graph.numpy_rules import labelled
from hastings.graph.symbol import FLOAT, Symbol

_NAME = "an array in the expression"
_BARE = frozenset([Symbol, np.ndarray, float, int, bool, np.float64, slice, type(None), str])
# These have no arithmetic of their own with an array, so NumPy takes them for one.
_SEQUENCES = (np.ndarray, np.memmap, range, array.array, collections.deque)
_MISSING_CODE = -1


def refuse_type(g: Graph, value: Any) -> NoReturn:
    g.refuse(f"it computes with {describe(value)}")


def describe(value: Any) -> str:
    """What sets it apart from a plain array."""
    kind = type(value).__name__
    if type(value) is np.ndarray:
        return f"an array of {value.dtype}"
    if type(value).__module__.startswith("hastings."):  # A stand-in of the tracer's.
        return "an object that is not an array"
    if reading.has_unit(value):
        return f"a {kind} that has a unit"
    masked = any(getattr(type(value), name, None) for name in ("mask", "has_masked_columns"))
    return f"a {kind} that can have a mask" if masked else f"a {kind}"


def plain_copy(g: Graph, value: Any) -> NDArray[Any]:
    """Of something known."""
    if g.mimics_numpy:
        _require_plain(g, value)
        return np.array(concrete(g, value))
    _refuse_matrix(value)
    values = reading.complete(_NAME, concrete(g, value)).values
    return np.array(values, FLOAT if values.dtype.kind == "f" else None)


def _require_plain(g: Graph, value: Any) -> None:
    if isinstance(value, list | tuple):
        for item in value:
            if type(item) not in _BARE:
                _require_plain(g, item)
    elif not isinstance(value, Operand):
        real = value.original if isinstance(value, Disguised) else value
        if type(real) not in _SEQUENCES and not isinstance(real, np.generic | numbers.Number):
            refuse_type(g, real)


def _refuse_matrix(value: Any) -> None:
    if isinstance(value, np.matrix):
        raise TypeError(
            f"{_NAME} is an np.matrix, for which * and ** are matrix products. Use np.asarray on "
            "it, and @ for products."
        )


@rule("admit")
def admit(g: Graph, value: Any) -> Any:
    """For a model: plain arrays, or labelled symbols, in place of any other kind of array."""
    kind = type(value)
    if kind in _BARE or isinstance(value, Operand | np.generic):
        return value
    if kind is list or kind is tuple:
        return kind([admit(g, item) for item in value])
    if not (hasattr(kind, "__array__") or hasattr(kind, "__array_ufunc__")):
        return value
    labels = axis_labels.of(value)
    if variable_in(value) is not None:
        inside = admit(g, _unwrapped(value))
        labels = axis_labels.common(labelled.OPERANDS, labels, axis_labels.of(inside))
        return labelled.with_labels(lift(g, inside), labels)
    values = plain_copy(g, value)
    return labelled.with_labels(lift(g, values), labels) if any(labels) else values


def variable_in(value: Any) -> Operand | None:
    """The first symbol in an expression. With one on their right, the operators of xarray and pint
    wrap the result in an array of their own."""
    if type(value) in (np.ndarray, float, int):
        return None
    if (found := next(operands_in(value), None)) is not None:
        return found
    if axis_labels.is_instance(value, "xarray", "DataArray", "Variable"):
        return variable_in(value.data)
    return variable_in(value.magnitude) if hasattr(type(value), "magnitude") else None


def _unwrapped(value: Any) -> Any:
    return reading.without_unit(_NAME, value) if reading.has_unit(value) else value.data


def index(g: Graph, key: Any) -> Any:
    """For a model: like `admit`, and refuses the code of a missing category."""
    key = admit(g, key)
    for part in key if type(key) is tuple else (key,):
        if isinstance(part, Operand) and part.known() is None:
            _check_table(lift(g, part))
        elif not isinstance(part, int | slice) and all(
            operand.known() is not None for operand in operands_in(part)
        ):
            require_no_missing_code(concrete(g, part))
    return key


def require_no_missing_code(key: Any) -> None:
    """NumPy counts -1 from the end, and pandas marks a missing category with it. An array of
    indices is taken for codes unless it cannot be."""
    indices = np.asarray(key)
    if indices.dtype.kind != "i" or not indices.size or indices.min() != _MISSING_CODE:
        return
    if indices.itemsize == np.dtype(np.intp).itemsize:  # pandas keeps its codes narrower.
        steps = np.diff(indices.ravel())
        if steps.size and ((steps == 1).all() or (steps == -1).all()):  # As in np.arange(n) - 1.
            return
        written_out = isinstance(key, list | tuple) and all(type(k) is int for k in key)
        if written_out and len(set(key)) == len(key):  # As in [0, -1].
            return
    _refuse_code(np.unravel_index(indices.argmin(), indices.shape))


def _check_table(variable: Symbol) -> None:
    """Of codes that a variable looks up, as in `effects[constant(codes)[k]]`."""
    node = variable.node
    while node.op in ("slice", "gather", "copy"):
        node = node.args[0]
    if node.op == "take" and node.args[0].constant and node.args[0].data.min() == _MISSING_CODE:
        _refuse_code((node.args[0].data.argmin(),))


def _refuse_code(position: tuple[Any, ...]) -> NoReturn:
    where = f" at [{', '.join(map(str, position))}]" if position else ""
    raise ValueError(
        f"An index is -1{where}, which is pandas' code for a missing category, but would pick the "
        "last element. Leave those rows out, or give them a category of their own. To count from "
        "the end, write index % length."
    )
