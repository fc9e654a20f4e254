"""Calls a function on the same draws, and reverses the conditions that came out alike at all.

A condition is any array of booleans that NumPy makes from the draws, whatever is then done with it.
A floor or a ceiling that every draw lies on is one too. Each is reversed at a random half of the
draws, so that several meet in every combination.
"""

import threading
import warnings
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings._core import core
from hastings.diagnostics import tabulate
from hastings.results.unseen.control_flow import Diverged, Path

_GUARDS = (np.isfinite, np.isinf, np.isnan)  # They test the arithmetic, and not the state.
_LIMITS = "maximum", "minimum", "fmax", "fmin", "clip"
_filters = threading.RLock()  # Those of warnings are one for all threads.


def sizes(values: Floats, reversing: Callable[[bool], Floats]) -> Floats:
    """The most that each of the `values` would change, if most draws give it one value, or else 0.

    `reversing(True)` reverses conditions that vary too, since they may never have held together.
    """

    def largest(every: bool) -> Floats:
        changes = abs(reversing(every) - values)
        return np.asarray(np.max(changes, axis=(0, 1), where=np.isfinite(changes), initial=0))

    (like_events,) = tabulate(core.have_usual_values, values)
    if not like_events.any():
        return np.zeros(values.shape[2:])
    found = np.where(like_events, largest(False), 0)
    unknown = never_changes(values) & (found == 0)
    return np.where(unknown, largest(True), found) if unknown.any() else found


def never_changes(values: Any) -> Any:
    return (values == values[0, 0]).all(axis=(0, 1))


def sizes_of_function(g: Callable[[Any], Any], draws: Callable[[], Any], values: Floats) -> Floats:
    """`draws` gives a fresh copy. The last call is a plain one, in case g keeps what it sees."""

    def reversing(every: bool) -> Floats:
        with _filters, warnings.catch_warnings(action="ignore"):
            changed = _with_contrary_conditions(g, draws, values.shape, every)
            with suppress(Exception):
                g(draws())
        return values if changed is None else changed

    return sizes(values, reversing)


def _with_contrary_conditions(
    g: Callable[[Any], Any], draws: Callable[[], Any], shape: tuple[int, ...], every: bool
) -> Floats | None:
    """Lines whose conditions steer g, as in `if` or `while`, are left as they are."""
    true = _Call(draws(), every, (), Path())

    def on(lines: set[int]) -> Floats | None:
        return _Call(draws(), every, lines, Path(true.path)).of(g, shape) if lines else None

    if true.of(g, shape) is None:
        return None
    if (changed := on(true.lines_met)) is not None or len(true.lines_met) < 2:
        return changed
    return on({line for line in true.lines_met if on({line}) is not None})


def chosen(shape: tuple[int, ...], marked: Any, rng: np.random.Generator) -> Any:
    """A mask for (chain, draw, ...) with one of the `marked` elements at half of the draws. The
    error allows for one unseen event, and not for all of them at once."""
    places, mask = np.flatnonzero(marked), np.zeros((shape[0] * shape[1], marked.size), bool)
    rows = np.flatnonzero(rng.random(len(mask) if places.size else 0) < 0.5)
    mask[rows, np.resize(places, rows.size)] = True
    return mask.reshape(shape)


class _Call:
    """One call of a function, which reverses the conditions on some of its `lines`."""

    def __init__(self, draws: Any, every: bool, lines: Container[int], path: Path) -> None:
        self.draws, self.path, self.lines_met = draws, path, set[int]()
        self._every, self._lines, self._rng = every, lines, np.random.default_rng(0)

    def of(self, g: Callable[[Any], Any], shape: tuple[int, ...]) -> Floats | None:
        try:
            return np.asarray(
                self.path.follow(g, self.watched(np.asarray(self.draws))), float
            ).reshape(shape)
        except (Exception, SystemExit, Diverged):  # It was never written for this.
            return None

    def watched(self, value: Any) -> Any:
        if type(value) is np.ndarray:
            (value := value.view(_Watched)).call = self
        elif isinstance(value, bool | np.bool_):
            self.path.step(bool(value))
        return value

    def result(self, operation: Any, operands: Any, value: Any) -> Any:
        if type(value) is not np.ndarray or value.shape[:2] != self.draws.shape[:2]:
            return self.watched(value)
        if value.dtype == bool and operation not in _GUARDS:
            other, marked = ~value, never_changes(value) | self._every
        elif operation is np.heaviside:
            other, marked = 1 - value, never_changes(value)
        elif operation.__name__ in _LIMITS and (
            limited := [x for x in operands if isinstance(x, _Watched) and x.shape == value.shape]
        ):
            other = np.asarray(limited[0])
            marked = never_changes(value) & ~never_changes(other)
        else:
            return self.watched(value)
        if marked.any():
            self.lines_met.add(self.path.line)
        if self.path.line in self._lines:
            value = np.where(chosen(value.shape, marked, self._rng), other, value)
        return self.watched(value)


class _Watched(np.ndarray[Any, Any]):
    call: _Call

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))

    def __getitem__(self, key: Any) -> Any:
        return self.call.watched(
            (self.call.draws if isinstance(key, str) else np.asarray(self))[key]
        )

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        value = getattr(ufunc, method)(*_plain(inputs), **_plain(options))
        return self.call.result(ufunc, inputs, value)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.call.result(function, args, function(*_plain(args), **_plain(kwargs)))


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {name: _plain(item) for name, item in value.items()}
    return np.asarray(value) if isinstance(value, _Watched) else value
