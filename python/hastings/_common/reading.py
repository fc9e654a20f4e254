"""Data as people hold them, turned into plain arrays.

`np.asarray` keeps the numbers and drops what says how to read them: a mask, a unit, labels, the
precision. So whatever a user passes or returns comes through `read`, which accounts for each.
"""

import reprlib
import sys
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hastings._common.axis_labels import is_instance

Floats = NDArray[np.float64]

_DOUBLE = np.dtype(np.float64).itemsize
_NUMBERS = frozenset([float, int, bool, np.float64, np.int64, np.bool_])
_SEQUENCES = frozenset([list, tuple])
_DEEPEST_SCANNED = 4
_LOOSEST_TOTAL = 0.01


class NotNumbers(TypeError):
    """For callers that have a better message."""


class Data(NamedTuple):
    values: NDArray[Any]
    """Booleans, integers or floats, with NaN where missing. It may be the user's own memory."""

    missing: Any = None
    """Where values are missing in some other way than by being NaN, if any are."""

    reason: str = ""
    """That way, in words."""

    widths: Any = None
    """The bytes of the float in which each value was held, where `values` does not tell."""

    def floats(self) -> Floats:
        """A copy."""
        return np.array(self.values, np.float64, order="C")

    def precision(self) -> Any:
        """The bytes of the float in which the values were held: one number, or one for each."""
        if self.widths is not None:
            return self.widths
        return min(self.values.itemsize, _DOUBLE) if self.values.dtype.kind == "f" else _DOUBLE


def show(value: object) -> str:
    if is_instance(value, "numpy.ma", "MaskedArray") or _unit_of(value) is not None:
        return reprlib.repr(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist() if value.size <= 1000 else f"an array of shape {value.shape}"
    return reprlib.repr(value)


def read(name: str, value: Any) -> Data:
    """Raises `NotNumbers`, or a TypeError for a unit."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return Data(value)
    try:
        if value is None:
            raise NotNumbers
        return _read(name, value)
    except (NotNumbers, OverflowError, RecursionError) as error:
        advice = error.args[0] if type(error) is NotNumbers and error.args else ""
        raise NotNumbers(
            f"{name} must hold real numbers, in rows of equal length; got {show(value)}.{advice}"
        ) from None


def complete(name: str, value: Any) -> Data:
    """Like `read`, for values that cannot be missing."""
    if (data := read(name, value)).missing is None:
        return data
    index = ", ".join(map(str, np.argwhere(data.missing)[0]))
    raise ValueError(
        f"{name} is {data.reason}{f' at [{index}]' if index else ''}, but no value may be missing "
        "there. Leave those elements out, or fill them in."
    )


def returned(name: str, value: Any) -> NDArray[Any]:
    """What a user's function gave, with NaN where it is masked or missing. If it is not numbers,
    an array of objects, for the caller to complain of."""
    try:
        data = read(f"the value of {name}", value)
    except NotNumbers:
        return np.array(None)
    return np.array(None) if data.reason == "None" else data.values  # A branch with no `return`.


def rows(name: str, value: Any) -> Any:
    """An array of any kind as a plain one, to go through row by row. What may hold other things
    than numbers, such as a list, is left for the caller to read in parts."""
    if not hasattr(value, "__array__"):
        return value
    if not has_unit(value) and (array := np.asanyarray(value)).dtype.hasobject:
        return array
    return complete(name, value).values


def without_unit(name: str, value: Any) -> Any:
    """A ratio such as m²/cm² is applied, as `float` does. Any other unit is refused."""
    if (unit := _unit_of(value)) is None:
        return value
    try:
        return value.m_as("") if hasattr(type(value), "m_as") else value.to_value("")
    except Exception:  # Each library has errors of its own.
        raise TypeError(
            f"{name} has the unit {unit}, but must be a pure number. Convert all your data to "
            "units that agree, and take the numbers: q.to_value(unit), or in pint q.m_as(unit)."
        ) from None


def has_unit(value: Any) -> bool:
    return _unit_of(value) is not None


def on_limits(data: Data, limits: list[Data]) -> Floats:
    """The values, with each that equals a limit, at the precision in which either was held, made
    equal to it exactly. float32(0.1) is above 0.1, but stands for it."""
    values, own = data.floats(), data.precision()
    for limit in limits:
        widths = np.minimum(own, limit.precision())
        for kind in np.float32, np.float16:
            if (narrow := widths == np.dtype(kind).itemsize).any():
                with np.errstate(over="ignore", under="ignore"):
                    rounded = limit.values.astype(kind)
                    equal = narrow & (values.astype(kind) == rounded) & np.isfinite(rounded)
                values = np.where(equal, limit.floats(), values)
    return values


def summing_to_one(data: Data) -> Floats:
    """The values, with each row that sums to 1 at the precision in which it was held rescaled to
    do so exactly."""
    values, width = data.floats(), int(np.min(data.precision()))
    if width == _DOUBLE or not values.ndim:
        return values
    tolerance = min(values.shape[-1] * float(np.finfo(f"f{width}").eps), _LOOSEST_TOTAL)
    with np.errstate(invalid="ignore"):
        totals = values.sum(axis=-1, keepdims=True)
    near = (abs(totals - 1) <= tolerance) & (values >= 0).all(axis=-1, keepdims=True)
    return values / np.where(near, totals, 1.0)


def _unit_of(value: Any) -> Any:
    """astropy calls it `unit`, and pint and unyt `units`. A unit that is only a note, as on a
    column of astropy or in a netCDF file, takes no part in arithmetic and does not count."""
    kind = type(value)
    if hasattr(kind, "to_value") or hasattr(kind, "m_as") or hasattr(kind, "rescale"):
        return getattr(value, "unit", getattr(value, "units", None))
    return None


def _read(name: str, value: Any) -> Data:
    if type(value) in _NUMBERS or type(value) is np.ndarray or isinstance(value, np.generic):
        return _of_array(name, np.asarray(value))
    if isinstance(value, list | tuple):
        return _of_items(name, value)
    if value is None:
        return _missing("None")
    if (pandas := sys.modules.get("pandas")) is not None:
        if value is pandas.NA or value is pandas.NaT:
            return _missing(f"missing (pd.{'NA' if value is pandas.NA else 'NaT'})")
        if isinstance(value, pandas.DataFrame):
            return _of_frame(name, value)
        if isinstance(value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
            return _of_column(name, value)
    if is_instance(value, "xarray", "DataArray", "Variable"):
        return _read(name, value.data)
    if is_instance(value, "polars", "DataFrame"):
        return _side_by_side(name, value.get_columns())
    if has_unit(value):
        return _read(name, without_unit(name, value))
    if isinstance(value, np.ndarray):
        return _of_subclass(name, value)
    return _of_other(name, value)


def _missing(reason: str) -> Data:
    return Data(np.array(np.nan), np.array(True), reason)


def _with_missing(data: Data, missing: Any, reason: str) -> Data:
    if not np.any(missing):
        return data
    missing = np.broadcast_to(missing, data.values.shape)
    values = np.where(missing, np.nan, data.values.astype(np.float64))
    missing = missing if data.missing is None else missing | data.missing
    return Data(values, missing, reason, data.precision())


def _of_array(name: str, array: NDArray[Any]) -> Data:
    if array.dtype.kind in "biuf":
        return Data(array)
    if array.dtype.names:
        raise NotNumbers(" It is a table: pick its columns.")
    if array.dtype.kind in "mM":
        raise NotNumbers(" Turn dates and durations into numbers, such as days from a start.")
    if array.dtype.kind in "UST":
        raise NotNumbers(" Turn text and categories into codes from 0, with NaN for a missing one.")
    if array.dtype.kind != "O":
        raise NotNumbers
    if array.ndim:
        return _of_items(name, array.tolist())
    item = array.item()
    return Data(np.array(float(item))) if type(item) is int else _read(name, item)


def _of_items(name: str, items: Any) -> Data:
    odd: dict[int, Data] = {}
    if not _are_numbers(items):
        odd = {i: _read(name, item) for i, item in enumerate(items) if type(item) not in _NUMBERS}
        items = [odd[i].values if i in odd else item for i, item in enumerate(items)]
    try:
        values = np.array(items)
    except ValueError:  # Ragged.
        raise NotNumbers from None
    if values.dtype.hasobject:  # Integers beyond 64 bits.
        values = values.astype(np.float64)
    missing, reason = np.zeros(values.shape, bool), ""
    widths = np.full(values.shape, _DOUBLE, np.int8)
    for i, part in odd.items():
        widths[i] = part.precision()
        if part.missing is not None:
            missing[i], reason = part.missing, reason or part.reason
    return Data(
        values, missing if reason else None, reason, widths if odd and values.size else None
    )


def _are_numbers(items: Any) -> bool:
    """Whether NumPy can take nested lists as they are, which is many times quicker."""
    for _ in range(_DEEPEST_SCANNED):
        kinds = set(map(type, items))
        if kinds <= _NUMBERS or kinds == {np.float32}:
            return True
        if not kinds <= _SEQUENCES:
            break
        items = list(chain.from_iterable(items))
    return False


def _of_frame(name: str, frame: Any) -> Data:
    kinds = set(frame.dtypes)
    if len(kinds) <= 1 and all(isinstance(kind, np.dtype) for kind in kinds):
        return _of_array(name, frame.to_numpy())
    return _side_by_side(name, [column for _, column in frame.items()])


def _side_by_side(name: str, columns: list[Any]) -> Data:
    """Each column has a type, and so a precision and a mark for missing values, of its own."""
    values, missing, reason, widths = _of_items(name, columns)
    missing, widths = (None if part is None else part.T for part in (missing, widths))
    return Data(values.T, missing, reason, widths)


def _of_column(name: str, column: Any) -> Data:
    if isinstance(column.dtype, np.dtype):
        return _of_array(name, np.asarray(column))
    missing = np.asarray(column.isna())
    if hasattr(column.dtype, "categories") or hasattr(column.dtype, "subtype"):
        return _with_missing(_of_array(name, np.asarray(column)), missing, "missing")
    kind = getattr(column.dtype, "numpy_dtype", np.dtype(object))
    numeric = kind.kind in "biuf"
    values = column.to_numpy(kind, na_value=kind.type(0)) if numeric else column.to_numpy(object)
    return _with_missing(_of_array(name, values), missing, "missing (pd.NA)")


def _of_subclass(name: str, array: Any) -> Data:
    if array.dtype.names or not hasattr(array, "mask"):
        return _of_array(name, np.asarray(array))
    inside = array.unmasked if hasattr(array, "unmasked") else array.data  # astropy's, or NumPy's.
    return _with_missing(_read(name, inside), array.mask, "masked")


def _of_other(name: str, value: Any) -> Data:
    try:
        array = np.asanyarray(value)
    except ValueError:
        raise NotNumbers from None
    if array.dtype.hasobject and not array.ndim and array.item() is value:
        try:
            return Data(np.array(float(value)))  # A Fraction, a Decimal and the like.
        except (TypeError, ValueError):
            sparse = hasattr(value, "toarray")
            raise NotNumbers(" Make it dense with toarray()." if sparse else "") from None
    data = _read(name, array)
    if hasattr(type(value), "null_count") and hasattr(type(value), "is_null"):  # polars, Arrow.
        return _with_missing(data, np.asarray(value.is_null()), "missing (null)")
    return data
