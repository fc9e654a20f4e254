"""Log densities in machine code: ctypes pointers, Numba cfuncs and LowLevelCallables."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from hastings._common.checks import Floats, is_instance
from hastings._core import core
from hastings.targets.prepared import Evaluation, Prepared

_PLAIN = "double (int, double *, void *)"
_WITH_STATUS = "int (int, double *, double *, void *)"


def is_pointer(function: object) -> bool:
    return (
        isinstance(function, ctypes._CFuncPtr)  # type: ignore[attr-defined]
        or is_instance(function, "scipy._lib._ccallback", "LowLevelCallable")
        or is_instance(function, "numba.core.ccallback", "CFunc")
    )


def is_jitted(function: object) -> bool:
    return is_instance(function, "numba.core.dispatcher", "Dispatcher")


def is_reentrant(function: object) -> bool:
    """Whether threads may call machine code at once. Numba's workqueue, which runs `parallel=True`
    where TBB and OpenMP are missing, aborts the interpreter if they do."""
    try:
        if "numba" not in sys.modules or sys.modules["numba"].threading_layer() != "workqueue":
            return True
    except ValueError:  # Nothing parallel has been compiled.
        return True
    if not is_instance(function, "numba.core.ccallback", "CFunc"):
        return False
    return "numba_parallel_for" not in function.inspect_llvm()  # type: ignore[attr-defined]


@dataclass
class Compiled(Prepared):
    """A Numba cfunc or ctypes callback that raises returns any number and tells only
    `sys.unraisablehook`. So the run listens there, and sets an `alarm` that the core watches."""

    owner: object  # Keeps the machine code alive.
    raised: list[BaseException]
    alarm: ctypes.c_bool

    @contextmanager
    def running(self) -> Iterator[None]:
        previous, listening = sys.unraisablehook, True

        def listen(report: Any) -> None:
            origin = f"{report.err_msg} {report.object if isinstance(report.object, str) else ''}"
            if not (listening and re.search("numba|ctypes callback", origin)):
                previous(report)
            elif not self.raised:
                self.raised.append(report.exc_value)
                self.alarm.value = True

        sys.unraisablehook = listen
        try:
            yield
        finally:
            listening = False
            if sys.unraisablehook is listen:
                sys.unraisablehook = previous


def from_pointer(function: Any) -> Compiled:
    from scipy import LowLevelCallable

    low_level = function
    if not isinstance(function, LowLevelCallable):
        pointer = getattr(function, "ctypes", function)
        if pointer.argtypes is None:
            raise TypeError(
                f"Set argtypes and restype on log_density, to {_PLAIN} or {_WITH_STATUS}."
            )
        low_level = LowLevelCallable(pointer)
    signature = re.sub(
        r"\b(const |int32\b)", lambda m: "int" * (m[1] == "int32"), low_level.signature
    )
    if signature not in (_PLAIN, _WITH_STATUS):
        raise TypeError(
            f"log_density has the signature {low_level.signature}. It must be {_PLAIN}, "
            f"or {_WITH_STATUS} to return a status that is 0 on success."
        )

    raised: list[BaseException] = []
    alarm = ctypes.c_bool()

    def fail(status: int, x: Floats) -> NoReturn:
        error = (
            raised[0] if raised else RuntimeError(f"log_density returned status {status} at {x}.")
        )
        error.point = x  # type: ignore[attr-defined]
        raise error

    address, data = core.capsule_pointers(tuple.__getitem__(low_level, 0))
    native = core.compiled_callback(
        address, data, signature == _WITH_STATUS, fail, ctypes.addressof(alarm)
    )
    owner, reentrant = (function, low_level), is_reentrant(function)
    return Compiled(native, Evaluation.POINTS, owner, raised, alarm, reentrant=reentrant)
