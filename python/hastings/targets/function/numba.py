"""Calls a Numba function from C.

Arrays and numbers among its arguments are passed by address, so one wrapper serves any data.
Compiling one takes far longer than most fits, and its code is never freed.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.unsafe.ndarray import to_fixed_tuple

from hastings._common.checks import Floats
from hastings._core import core
from hastings.targets.function.compiled import is_reentrant
from hastings.targets.prepared import Evaluation, Prepared

_SOURCE = """
def guarded(size, x, out, table):
    try:
        out[0] = function(carray(x, size){cast}, {arguments})
    except Exception:
        return 1
    return 0
"""


def from_jitted(
    function: Any, args: tuple[Any, ...], integer: bool, call: Callable[[Floats], float]
) -> Prepared | None:
    """None if Numba cannot call it from C, for instance because it returns extra values.

    Where it raises, `call` repeats the point from Python to get the exception itself.
    """
    arrays = {k: np.asarray(value, order="C") for k, value in enumerate(args) if _is_plain(value)}
    kinds = tuple(
        (arrays[k].dtype, arrays[k].ndim) if k in arrays else None for k in range(len(args))
    )
    if None in kinds:
        wrapper = _wrap(function, kinds, integer, args)
    else:
        wrapper = _wrap_cached(function, kinds, integer)
    if wrapper is None:
        return None
    shapes = {k: np.array(array.shape, np.intp) for k, array in arrays.items()}
    table = np.zeros((len(args), 2), np.uintp)
    for k, array in arrays.items():
        table[k] = array.ctypes.data, shapes[k].ctypes.data

    def fail(_: int, x: Floats, owners: object = (wrapper, arrays, shapes, table)) -> float:
        try:
            return call(x)
        except Exception as error:
            error.point = x  # type: ignore[attr-defined]
            raise

    native = core.compiled_callback(wrapper.address, table.ctypes.data, True, fail, 0)
    return Prepared(native, Evaluation.POINTS, reentrant=is_reentrant(wrapper))


def _is_plain(value: Any) -> bool:
    if type(value) is np.ndarray:
        return bool(
            value.ndim
            and value.dtype.kind in "biufc"
            and value.dtype.isnative
            and value.flags.aligned
        )
    return isinstance(value, int | float | complex | np.number | np.bool_)


@intrinsic  # type: ignore[untyped-decorator]
def _read_only(_: Any, array: Any) -> Any:
    """Threads share the arrays, so a function that writes to one must fail to compile."""
    return array.copy(readonly=True)(array), lambda context, builder, signature, given: given[0]


def _wrap(
    function: Any, kinds: tuple[Any, ...], integer: bool, constants: tuple[Any, ...] = ()
) -> Any:
    """An argument with no kind is compiled in as a constant."""
    scope = {"function": function, "carray": numba.carray, "np": np}
    scope |= {"read_only": _read_only, "to_tuple": to_fixed_tuple}
    arguments = []
    for k, kind in enumerate(kinds):
        scope[f"given{k}"], ndim = kind or (constants[k], None)
        shape = f"to_tuple(carray(table[{2 * k + 1}], {ndim}, np.intp), {ndim})" if ndim else 1
        array = f"carray(table[{2 * k}], {shape}, given{k})"
        arguments.append(
            f"given{k}" if not kind else f"read_only({array})" if ndim else f"{array}[0]"
        )
    exec(_SOURCE.format(cast=".astype(np.int64)" * integer, arguments=", ".join(arguments)), scope)
    pointer = types.CPointer(types.double)
    signature = types.intc(types.intc, pointer, pointer, types.CPointer(types.voidptr))
    try:
        return numba.cfunc(signature)(scope["guarded"])
    except (numba.core.errors.NumbaError, NotImplementedError):
        return None


_wrap_cached = functools.lru_cache(maxsize=32)(_wrap)
