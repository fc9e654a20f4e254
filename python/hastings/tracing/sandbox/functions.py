"""The user's own functions, re-created over stand-ins."""

import contextlib
import dis
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from hastings.tracing.tracer import place

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

_GLOBAL_WRITES = {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}
_CELL_WRITES = {dis.opmap["STORE_DEREF"], dis.opmap["DELETE_DEREF"]}


class Function:
    """It is re-created when first called, since much that is in reach is never used."""

    __slots__ = ("_copy", "_real", "_sandbox")
    _copy: Any
    _real: Any
    _sandbox: "Sandbox"

    def __init__(self, sandbox: "Sandbox", real: FunctionType) -> None:
        for name, value in zip(self.__slots__, (None, real, sandbox), strict=True):
            object.__setattr__(self, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._copy or self._recreate())(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return self._sandbox(getattr(self._real, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._sandbox.tracer.refuse(f"it sets {self._real.__name__}.{name}")

    def _recreate(self) -> FunctionType:
        real, sandbox = self._real, self._sandbox
        code, tracer = real.__code__, sandbox.tracer
        tracer.entry = tracer.entry or place(code, code.co_firstlineno)
        for part in _with_nested(code):
            used = set(part.co_code[::2])
            if dis.opmap["PUSH_EXC_INFO"] in used:
                tracer.watch_exceptions()
            if used & _GLOBAL_WRITES or (code.co_freevars and used & _CELL_WRITES):
                self._refuse_outside_writes(part, code.co_freevars)
        cells = tuple(CellType() for _ in code.co_freevars)
        for cell, original in zip(cells, real.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It is empty.
                cell.cell_contents = sandbox(original.cell_contents)
        namespace = sandbox.namespace(real.__globals__)
        copy = FunctionType(code, namespace, None, sandbox(real.__defaults__), cells)
        copy.__kwdefaults__ = dict(sandbox(real.__kwdefaults__ or {}))
        object.__setattr__(self, "_copy", copy)
        return copy

    def _refuse_outside_writes(self, code: CodeType, outside: tuple[str, ...]) -> None:
        for step in dis.get_instructions(code):
            if step.opcode in _GLOBAL_WRITES or (
                step.opcode in _CELL_WRITES and step.argval in outside
            ):
                where = place(code, step.positions.lineno if step.positions else None)
                self._sandbox.tracer.refuse(f"it assigns to {step.argval}, outside itself", where)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
