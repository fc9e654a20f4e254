"""The weight of an event that no draw hit, as in `x * (x > 9)`, which its values do not show.

The function is called once more, on the same draws. Wherever it uses a condition as a number, and
that condition came out alike at every draw, it gets the opposite.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common.checks import Floats

_ARITHMETIC = (np.multiply, np.add, np.subtract, np.divide, np.matmul)


def weights(g: Callable[[Any], Any], draws: Any, values: Floats) -> Floats:
    """The most that each of g's `values` would change, or 0 if that cannot be found."""
    contrary = draws.view(_Contrary)
    contrary.named = draws
    try:
        with np.errstate(all="ignore"):
            changes = abs(np.asarray(g(contrary), float).reshape(values.shape) - values)
    except Exception:  # It was never written for this, and its true values stand.
        return np.zeros(values.shape[2:])
    return np.asarray(np.max(changes, axis=(0, 1), where=np.isfinite(changes), initial=0))


class _Contrary(np.ndarray[Any, Any]):
    named: Any = None

    def __getitem__(self, key: Any) -> Any:
        return _contrary(self.named[key] if isinstance(key, str) else np.asarray(self)[key])

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        # Of two conditions, the product or the sum is another condition.
        as_numbers = ufunc in _ARITHMETIC and any(np.asarray(one).dtype != bool for one in inputs)
        inputs = tuple(map(_opposed if as_numbers else _plain, inputs))
        return _contrary(getattr(ufunc, method)(*inputs, **options))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where and len(args) == 3:
            return _contrary(np.where(_opposed(args[0]), *map(_plain, args[1:])))
        return _contrary(super().__array_function__(function, types, args, kwargs))

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        source = _plain(self) if np.dtype(dtype) == bool else _opposed(self)
        return _contrary(source.astype(dtype, *args, **options))


def _contrary(value: Any) -> Any:
    return value.view(_Contrary) if type(value) is np.ndarray else value


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Contrary) else value


def _opposed(value: Any) -> Any:
    if not (isinstance(value, _Contrary) and value.dtype == bool and value.ndim >= 2):
        return _plain(value)
    condition = np.asarray(value)
    return condition ^ (condition == condition[0, 0]).all(axis=(0, 1))
