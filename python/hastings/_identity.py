"""Checks that a run goes on with the target that it began with."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hastings import _arguments as check
from hastings._arguments import Floats
from hastings._base import Prepared
from hastings._order import Order
from hastings.result import Result

_REPEATS, _SECONDS_FOR_A_HIT = 8, 2.0


def require_same_target(order: Order, prepared: Prepared, result: Result) -> None:
    earlier, space = result._resumption, (prepared.layout or order.request.layout).native()
    tolerance = 1e-10 if earlier.snapshot.from_this_build else 1e-7
    with prepared.running():
        change = _find_change(
            lambda x: prepared.native.evaluate(space, x.T), earlier.witnesses, tolerance
        )
    if change:
        raise order.refusal(change)
    if prepared.width:
        _require_same_report(order, prepared, result)


def _require_same_report(order: Order, prepared: Prepared, result: Result) -> None:
    """A file's earlier chunks hold a model's derived values as they were defined then."""
    earlier, kept = result._resumption, order.request.kept
    if not earlier.steps:
        return
    states, last = earlier.states[:, -1:], result._draws[:, -1:]
    states = states[..., kept] if states.shape[-1] == order.request.layout.dim else states
    if states.shape[-1] == len(kept):
        stored = replace(
            result,
            _draws=states,
            _columns=kept,
            _layout=order.request.layout,
            log_density=earlier.state_log_density[:, -1:],
        )
        now = prepared.present(stored, np.array([earlier.last_step]))
        # Another build may draw other values of the variables that were summed out.
        if (now.keys(), now._draws.shape) == (result.keys(), last.shape) and (
            not earlier.snapshot.from_this_build
            or np.allclose(now._draws, last, equal_nan=True, rtol=1e-9, atol=1e-12)
        ):
            return
    raise order.refusal("its derived values are not the same")


def _find_change(
    evaluate: Callable[[Floats], Floats], witnesses: tuple[Floats, Floats], tolerance: float
) -> str | None:
    """How a log density differs from the one that gave these values, if it does."""
    points, saved = witnesses
    for x, before, now in zip(points, saved, evaluate(points), strict=True):
        slack = tolerance * (abs(before) + 10)
        if abs(now - before) > slack and not _is_noise(evaluate, x, before, now, slack):
            return f"its log density at {check.show(x)} was {before:.12g} and is now {now:.12g}"
    return None


def _is_noise(
    evaluate: Callable[[Floats], Floats], x: Floats, before: float, now: float, slack: float
) -> bool:
    """Whether the density is a random estimate, which could well have given the old value."""
    values, deadline = np.array([now]), time.monotonic() + _SECONDS_FOR_A_HIT
    while len(values) < _REPEATS or (values.max() == -np.inf and time.monotonic() < deadline):
        values = np.append(values, evaluate(np.tile(x, (max(len(values), 3), 1))))
        if len(values) > 1000:
            break
    if values.min() == -np.inf:  # A simulation that sometimes misses the data.
        return bool(values.max() > -np.inf)
    return bool(abs(values.mean() - before) <= 25 * values.std() + slack)
