"""Names for arrays and their axes, of a kind that xarray accepts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings._common import checks as check
from hastings._common.errors import warn

Arrays = dict[str, NDArray[Any]]


class Labeller:
    """`seen` masks the leading axes of the arrays with missing values."""

    def __init__(self, groups: dict[str, Arrays], seen: Arrays, coords: Any, dims: Any) -> None:
        self._groups, self._seen = groups, seen
        self._coords, self._dims = _mapping("coords", coords), _mapping("dims", dims)
        known = [name for arrays in groups.values() for name in arrays]
        if unknown := [name for name in self._dims if name not in known]:
            raise ValueError(
                f"dims names {unknown[0]!r}, but the variables are {check.show(known)}."
            )

    def label(self, group: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """A dataset's variables and coordinates."""
        variables, coords = {}, dict[str, Any]()
        leading = [] if group == "observed_data" else ["chain", "draw"]
        of_data = group in ("log_likelihood", "observed_data")
        for name, values in self._groups[group].items():
            if of_data and values.ndim == len(leading):
                values = values[..., None]  # ArviZ counts observations along an axis.
            axes = leading + self._axes(name, values.ndim - len(leading), group)
            seen = self._seen.get(name) if of_data else None
            if seen is not None and values.shape[len(leading) :][: seen.ndim] == seen.shape:
                # A NaN would spoil every statistic, so missing values are left out.
                axis = _without_slashes(f"{name}_observed")
                axes[len(leading) : len(leading) + seen.ndim] = [axis]
                values = values[:, :, seen] if leading else values[seen]
                coords[axis] = np.flatnonzero(seen)
            for axis, length in zip(axes, values.shape, strict=True):
                index = coords.setdefault(axis, self._coords.get(axis, np.arange(length)))
                if np.shape(index) != (length,):
                    raise ValueError(
                        f"The axis {axis!r} of {name!r} has length {length}, but coords or another "
                        f"variable gives it shape {np.shape(index)}. Correct coords or dims."
                    )
            variables[name] = (axes, values)
        indexes = {axis: (axis, np.asarray(index)) for axis, index in coords.items()}
        return _renamed(variables, {"chain", "draw", *coords}), indexes

    def _axes(self, name: str, count: int, group: str) -> list[str]:
        if name not in self._dims:
            return [_without_slashes(f"{name}_dim_{k}") for k in range(count)]
        given = self._dims[name]
        axes = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
        # A vector-valued observation has one log likelihood, so that lacks the last axes.
        used = axes[:count] if group == "log_likelihood" else axes
        valid = all(isinstance(axis, str) and "/" not in axis for axis in used)
        if not (valid and len(used) == len(set(used) - {"chain", "draw"}) == count):
            raise ValueError(
                f"dims[{name!r}] is {check.show(given)}, but it must hold {count} distinct names "
                "without slashes: one for each axis besides the chain and the draw."
            )
        return used


def _mapping(argument: str, value: Any) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{argument} must be a dict by name; got {check.show(value)}.")
    return value or {}


def _without_slashes(name: str) -> str:
    return name.replace("/", "_")  # In a DataTree or a netCDF file, they would make a path.


def _renamed(variables: dict[str, Any], axes: set[str]) -> dict[str, Any]:
    taken, renamed = {*axes, *variables}, {}
    for name, variable in variables.items():
        new = name
        if name in axes or "/" in name:
            new = _without_slashes(name)
            while new in taken:
                new += "_"
            taken.add(new)
            warn(f"ArviZ cannot have a variable called {name!r}, so there it is {new!r}.")
        renamed[new] = variable
    return renamed
