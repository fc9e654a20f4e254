"""The `gradient` of a `Target`: calling it, and checking it against the log density."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.targets.prepared import Evaluation, Prepared

_MOST_GROUPS = 32
_STEPS = tuple(0.3 * 0.23**k for k in range(13))  # Relative, down to 1e-8.
_FIRST_STEP = 1e-4  # It nearly always settles the matter.
_TOLERANCE = 0.01
_MARGIN = 4  # In errors of the best estimate.
_SINGLE_ROUNDING = 2e-7


def attach(
    prepared: Prepared,
    at_each: Callable[[Any], Iterator[Any]],
    vectorized: bool,
    layout: Layout,
    start: Floats | None,
) -> None:
    """Checks the gradient, and gives it to the target unless tracing has found a native one."""

    def next_of(returned: Iterator[Any], x: Floats) -> Floats:
        try:
            slopes = _real(next(returned), x)
            if slopes.shape != x.shape and not (x.shape[-1] == 1 and slopes.size == x.size):
                raise ValueError(
                    f"gradient returned shape {slopes.shape} for an argument of shape {x.shape}. "
                    "Return the gradient alone, in the shape of the argument."
                )
        except BaseException as error:
            error.point = x  # type: ignore[attr-defined]
            raise
        return slopes.reshape(x.shape)

    def at(rows: Floats) -> Any:
        if vectorized:
            return next_of(at_each([rows]), rows)
        returned = at_each(rows)
        return [next_of(returned, x) for x in rows]

    native = core.with_gradient(prepared.native, at)
    if start is not None:
        with prepared.running():
            _verify(native, layout, start)
    if not prepared.native.has_gradient:
        prepared.native = native
        prepared.evaluation = max(prepared.evaluation, Evaluation.SERIAL)


def _real(returned: object, x: Floats) -> Floats:
    """A copy, since the function may reuse its array."""
    if (slopes := reading.returned("gradient", returned)).dtype.kind in "iuf":
        return slopes.astype(float)
    raise TypeError(
        "gradient must return real numbers, one for each coordinate and nothing else, but "
        "returned "
        f"{check.show(returned)} at {check.show(x)}."
    )


def _verify(native: core.Target, layout: Layout, start: Floats) -> None:
    """Refuses a gradient that disagrees with differences at each of three points near the start.

    The start itself is avoided: it is often a mode, where most mistakes vanish, or a kink.
    """
    rng = np.random.default_rng(0)
    space, real = layout.native(), np.flatnonzero(~layout.integer)
    sizes = np.where(start == 0, 1.0, abs(start)) * ~layout.integer
    complaints = []
    for spread in np.repeat([0.05, 1e-3, 1e-6], 4):
        x = start + spread * sizes * rng.uniform(-1, 1, len(start))
        x = np.where((x > layout.low) & (x < layout.high), x, 2 * start - x)
        first, again = native.evaluate(space, np.column_stack([x, x]))
        if first == -np.inf:
            continue
        if abs(first - again) > 1e-9 * abs(first) or not real.size:
            return  # A noisy density has no differences to compare with.
        slopes = native.differentiate(space, x[:, None])[1][:, 0]
        found = _mismatch(
            lambda points: native.evaluate(space, points.T),
            x,
            slopes,
            sizes * rng.uniform(0.5, 1, len(x)),
            real,
        )
        if found is None:
            return
        complaints.append(
            f"gradient does not match log_density. At {check.show(x)} it gives "
            f"{slopes[found[0]]:.6g} for {layout.label(found[0])}, but finite differences give "
            f"{found[1]:.6g}. It must be the gradient of the log density, not of its negative, "
            "with every term included."
        )
        if len(complaints) == 3:
            raise ValueError(complaints[0])


def _mismatch(
    evaluate: Callable[[Floats], Floats], x: Floats, slopes: Floats, sizes: Floats, among: Indices
) -> tuple[int, float] | None:
    """A coordinate whose slope no step size confirms, and its slope by differences. Many
    coordinates are moved in groups, and only a group that fails is split."""
    for group in np.array_split(among, min(len(among), _MOST_GROUPS)):
        direction = np.zeros(len(x))
        direction[group] = sizes[group]
        measured = _contradiction(evaluate, x, direction, float(slopes[group] @ sizes[group]))
        if measured is not None and len(group) == 1:
            return int(group[0]), measured / sizes[group[0]]
        if measured is not None and (found := _mismatch(evaluate, x, slopes, sizes, group)):
            return found
    return None


def _contradiction(
    evaluate: Callable[[Floats], Floats], x: Floats, direction: Floats, claimed: float
) -> float | None:
    """The slope by differences, if they are sure that it is not the claimed one.

    How the function rounds is not known: any part of it may be in float32. So that is measured.
    As steps shorten, the estimates of a smooth function draw together, and rounding parts them.
    """
    found = {}
    for step in sorted(_STEPS, key=lambda step: abs(math.log(step / _FIRST_STEP))):
        ahead, behind = evaluate(x + np.outer([step, -step], direction)).tolist()
        if min(ahead, behind) > -np.inf:
            found[step] = slope = (ahead - behind) / (2 * step)
            magnitude = abs(ahead)
            if abs(slope - claimed) <= _TOLERANCE * abs(slope):
                return None
    if len(found) < 3:
        return None
    steps, estimates = np.array(sorted(found.items(), reverse=True)).T
    if (abs(estimates - claimed) * steps[0]).min() < _SINGLE_ROUNDING * magnitude:
        return None  # Even the longest step may have been lost.
    gaps = abs(np.diff(estimates))
    rounding = (gaps[1:] * steps[2:])[gaps[1:] > gaps[:-1]].max(initial=0)
    errors = gaps + rounding / steps[1:]
    best = estimates[1 + errors.argmin()]
    agrees = abs(best - claimed) <= _TOLERANCE * abs(best) + _MARGIN * errors.min()
    return None if agrees else float(best)
