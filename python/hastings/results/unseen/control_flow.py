"""Keeps a function that is given false conditions to the path that it takes with the true ones."""

import sys
from array import array
from collections.abc import Callable
from types import FrameType
from typing import Any, Self


class Diverged(BaseException):
    """Not an `Exception`, which the function might catch."""


class Path:
    """The lines that a call runs outside NumPy. Given the `original`, the call is stopped before
    its first other line, so it enters no other branch and no loop runs longer."""

    def __init__(self, original: Self | None = None) -> None:
        self._steps = array("i")
        self._expected = iter(original._steps) if original else None
        self.line = 0

    def follow(self, function: Callable[[Any], Any], argument: Any) -> Any:
        previous = sys.gettrace()
        sys.settrace(self._trace)
        try:
            return function(argument)
        finally:
            sys.settrace(previous)

    def step(self, mark: int) -> None:
        """A line's number, or a truth value, on which the rest of a line may depend."""
        if self._expected is None:
            self._steps.append(mark)
        elif mark != next(self._expected, None):
            self._expected = iter(())  # A bare `except` is met by another at the next test.
            raise Diverged

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self.line = frame.f_lineno or 0
            self.step(self.line)
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return None if package in ("numpy", "hastings") else self._trace
