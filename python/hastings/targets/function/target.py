"""Targets given as a function."""

import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import axis_labels, reading
from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.errors import NotTraced, warn
from hastings._common.layout import Layout, Variable
from hastings.targets.base import Sampleable
from hastings.targets.function.callback import Callback, quiet_errstate, read_values
from hastings.targets.function.compiled import from_pointer, is_jitted, is_pointer
from hastings.targets.function.gradient import attach
from hastings.targets.function.traced import trace
from hastings.targets.prepared import Evaluation, Prepared


class Target(Sampleable):
    """A log density, known up to a constant, with what the sampler should know about it.

    Parameters
    ----------
    log_density
        Takes a vector and returns a number, or -inf outside the support. It may return a tuple
        that starts with that number; the rest is kept in `Result.extras`. A Numba function, a
        ctypes pointer or a `scipy.LowLevelCallable` runs on several threads, without the GIL.
    args, kwargs
        Passed on after the vector.
    names
        One for each coordinate.
    bounds
        A `(low, high)` pair for each coordinate, with None or an infinity for no limit. The
        function is never called outside them.
    integer
        A flag, or one for each coordinate. If all are integers, the function gets an int64 array.
    vectorized
        The function takes an array `(n, dim)` and returns `n` values.
    gradient
        Takes what `log_density` takes, and returns its gradient alone. It is checked at the start.
    trace
        Whether to run a Python function as native code where that changes no answer.
        `result.plan` says whether it was, and if not, why.
    """

    def __init__(
        self,
        log_density: Any,
        *,
        args: Iterable[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        names: Iterable[str] | None = None,
        bounds: Any = None,
        integer: bool | ArrayLike = False,
        vectorized: bool = False,
        gradient: Callable[..., ArrayLike] | None = None,
        trace: bool = True,
    ) -> None:
        if not isinstance(args, tuple | list):
            raise TypeError(
                f"args must be a tuple; got {check.show(args)}. For one, write (value,)."
            )
        if not isinstance(kwargs, Mapping | None):
            raise TypeError(f"kwargs must be a dict; got {check.show(kwargs)}.")
        self.log_density = log_density
        self.args, self.kwargs = tuple(args), dict(kwargs or {})
        if is_jitted(log_density):
            self.args = tuple(_for_numba(f"args[{k}]", value) for k, value in enumerate(args))
            self.kwargs = {k: _for_numba(f"kwargs[{k!r}]", v) for k, v in self.kwargs.items()}
        self.names = None if names is None else _names(names)
        self.integer = _flags(axis_labels.in_order("integer", integer, self.names))
        bounds = axis_labels.in_order("bounds", bounds, self.names)
        self.bounds = None if bounds is None else _bounds(bounds, self.integer.any())
        self.vectorized = check.flag("vectorized", vectorized)
        self.gradient = None if gradient is None else check.function("gradient", gradient)
        self.trace = check.flag("trace", trace)
        if not is_pointer(log_density):
            check.function("log_density", log_density)
        elif self.args or self.kwargs or self.vectorized:
            raise ValueError(
                "args, kwargs and vectorized do not apply to a C function. Pass data through the "
                "user_data of a scipy.LowLevelCallable."
            )

    def _layout(self, dim: int | None) -> Layout:
        if dim is None:
            raise TypeError("init is missing. Give a point where the log density is finite.")
        flags = self.integer if self.integer.ndim else None
        for name, given in ("names", self.names), ("bounds", self.bounds), ("integer", flags):
            if given is not None and len(given) != dim:
                raise ValueError(
                    f"{name} has {len(given)} entries, but init has {dim} coordinates. Give one "
                    "for each."
                )
        low, high = (-np.inf, np.inf) if self.bounds is None else self.bounds.T
        variables = {name: Variable(i) for i, name in enumerate(self.names or [])}
        return Layout.of(dim, low, high, self.integer, variables)

    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        raise TypeError("init is missing.")

    def _prepare(self, layout: Layout) -> Prepared:
        if is_pointer(self.log_density):
            return from_pointer(self.log_density)
        integer = bool(layout.integer.all())
        call = self._with_arguments(self.log_density, integer)
        if self.vectorized:
            return Callback.vectorized(call)
        if is_jitted(self.log_density) and not self.kwargs:
            from hastings.targets.function.numba import from_jitted

            compiled = from_jitted(self.log_density, self.args, integer, call)
            if compiled is not None:
                return compiled
        return Callback.plain(call)

    def _prepare_on(self, pool: Any, layout: Layout, chains: int, stack: ExitStack) -> Prepared:
        """The workers stay for as long as `stack`."""
        from hastings import pools

        prepared = self._prepare(layout)
        if self.vectorized:
            warn(
                "pool is not used, since a vectorized function takes all the chains' points in "
                "one call. Leave out pool, or pass a function of one point."
            )
        if prepared.evaluation != Evaluation.SERIAL:
            return prepared
        functions = [
            self._with_arguments(self.log_density, bool(layout.integer.all())),
            self._with_arguments(self.gradient),
        ]
        return Callback.pooled(
            stack.enter_context(pools.open_pool(pool, functions, quiet_errstate(), chains))
        )

    def _add_gradient(self, prepared: Prepared, layout: Layout, start: Floats | None) -> None:
        """It is checked near `start`, if there is one."""
        if self.gradient is None:
            return
        call = self._with_arguments(self.gradient)
        workers = prepared.workers if isinstance(prepared, Callback) else None
        at_each = (
            functools.partial(workers.map, 1)
            if workers
            else lambda rows: (call(x.copy()) for x in rows)
        )
        attach(prepared, at_each, self.vectorized, layout, start)

    def _trace(self, layout: Layout, start: Floats) -> Prepared | None:
        function = self.log_density
        if not self.trace or is_pointer(function) or is_jitted(function):
            return None
        call = self._with_arguments(function, bool(layout.integer.all()))

        def value_at(x: Floats) -> float:
            # A second row exposes a function that mixes its rows, which a trace of one cannot.
            points = np.array([x, start]) if self.vectorized else x
            returned = call(points.copy())
            if isinstance(returned, tuple) and len(returned) > 1:
                raise NotTraced(f"it returned extra values at {check.show(x)}")
            return float(read_values(returned, 2 if self.vectorized else 1, points)[0])

        return trace(function, self.args, self.kwargs, self.vectorized, value_at, layout, start)

    def _with_arguments(self, function: Any, integer: bool = False) -> Any:
        args, kwargs = self.args, self.kwargs
        if integer:
            return lambda x: function(x.astype(np.int64), *args, **kwargs)
        if kwargs:
            return lambda x: function(x, *args, **kwargs)
        return (lambda x: function(x, *args)) if args else function


def _for_numba(name: str, value: Any) -> Any:
    """Numba takes astropy's arrays for plain ones, without their masks and units."""
    special = isinstance(value, np.ndarray) and (hasattr(value, "mask") or reading.has_unit(value))
    return reading.complete(name, value).values if special and not value.dtype.names else value


def _names(names: Iterable[str]) -> list[str]:
    listed = [] if isinstance(names, str) or not np.iterable(names) else list(names)
    if not listed or not all(isinstance(name, str) for name in listed):
        raise TypeError(
            f"names must be a list of strings, one for each coordinate; got {check.show(names)}."
        )
    if len(set(listed)) < len(listed):
        repeated = next(name for name in listed if listed.count(name) > 1)
        raise ValueError(f"names holds {repeated!r} more than once. Give each coordinate its own.")
    return [str(name) for name in listed]


def _flags(integer: Any) -> Any:
    try:
        flags = reading.complete("integer", integer).values.copy()
    except reading.NotNumbers:
        flags = np.array(None)
    if flags.dtype != bool or flags.ndim > 1:
        raise TypeError(
            "integer must be True, False, or one of them for each coordinate; got "
            f"{check.show(integer)}."
        )
    return flags


def _bounds(bounds: Any, may_be_equal: Any) -> Floats:
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    rows = reading.rows("bounds", bounds)
    try:
        pairs = [(None, None) if row is None else row for row in rows]
        filled = [
            (-np.inf if low is None else low, np.inf if high is None else high)
            for low, high in pairs
        ]
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must hold a (low, high) pair for each coordinate, such as "
            f"[(0, None), (-1, 1)]; got {check.show(bounds)}."
        ) from None
    array = check.real_array("bounds", filled, [2])
    ordered = (np.less_equal if may_be_equal else np.less)(*array.T)
    if (empty := np.flatnonzero(~ordered)).size:
        raise ValueError(
            f"bounds[{empty[0]}] is {tuple(array[empty[0]].tolist())}, but low must be less than "
            "high."
        )
    return array
