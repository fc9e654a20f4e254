"""Calls a function on the same draws, and reverses the conditions that came out alike at all.

A condition is any array of booleans that NumPy makes from the draws, whatever is then done with it.
Each is reversed at a random half of the draws, so that several meet in every combination.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common.checks import Floats

_GUARDS = (np.isfinite, np.isinf, np.isnan)  # They test the arithmetic, and not the state.


def sizes(g: Callable[[Any], Any], draws: Any, values: Floats, every: bool = False) -> Floats:
    """The most that each of g's `values` would change, or 0 if that cannot be found.

    With `every`, conditions that vary are reversed too, since they may never have held together.
    """
    contrary = draws.view(_Contrary)
    contrary.named, contrary.every, contrary.rng = draws, every, np.random.default_rng(0)
    try:
        changes = abs(np.asarray(g(contrary), float).reshape(values.shape) - values)
    except Exception:  # It was never written for this, and its true values stand.
        return np.zeros(values.shape[2:])
    return np.asarray(np.max(changes, axis=(0, 1), where=np.isfinite(changes), initial=0))


def one_in_turn(shape: tuple[int, ...], marked: Any) -> Any:
    """A mask for (chain, draw, ...) with one of the `marked` elements at each draw. The error
    allows for one unseen event, and not for all of them at once."""
    places, mask = np.flatnonzero(marked), np.zeros((shape[0] * shape[1], marked.size), bool)
    rows = np.arange(len(mask) if places.size else 0)
    mask[rows, np.resize(places, rows.size)] = True
    return mask.reshape(shape)


class _Contrary(np.ndarray[Any, Any]):
    named: Any
    every: bool
    rng: np.random.Generator

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))

    def __getitem__(self, key: Any) -> Any:
        return self._like(self.named[key] if isinstance(key, str) else np.asarray(self)[key])

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        value = getattr(ufunc, method)(*_plain(inputs), **_plain(options))
        return self._like(value if ufunc in _GUARDS else self._reversed(value))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self._like(self._reversed(function(*_plain(args), **_plain(kwargs))))

    def _like(self, value: Any) -> Any:
        if type(value) is np.ndarray:
            (value := value.view(_Contrary)).__array_finalize__(self)
        return value

    def _reversed(self, value: Any) -> Any:
        per_draw = self.named.shape[:2]
        if type(value) is not np.ndarray or value.dtype != bool or value.shape[:2] != per_draw:
            return value
        alike = (value == value[0, 0]).all(axis=(0, 1)) | self.every
        chosen = self.rng.random(per_draw + (1,) * alike.ndim) < 0.5
        return value ^ (one_in_turn(value.shape, alike) & chosen)


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {name: _plain(item) for name, item in value.items()}
    return np.asarray(value) if isinstance(value, _Contrary) else value
