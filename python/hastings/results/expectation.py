"""The mean of a function of a result's draws, with an error that allows for what they missed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings import diagnostics
from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core
from hastings.diagnostics import Estimate
from hastings.results.unseen import conditions
from hastings.results.unseen.rays import Rays

if TYPE_CHECKING:
    from hastings.results.result import Result

_USERS_FRAME = 4  # Counted from where a warning is raised.


def of_variable(result: "Result", name: str) -> Estimate:
    values = np.ascontiguousarray(result[name], float)
    estimate = diagnostics.checked_mean(values, lambda: result._least_ess, _USERS_FRAME)
    if not result._unseen_sizes:
        return estimate
    sizes = result._unseen_sizes()[result._find(result._layout.variable(name))]
    return Estimate(
        estimate.value, allowing_for(sizes.reshape(values.shape[2:]), estimate.error, result)
    )


def of(result: "Result", g: Callable[[Any], Any]) -> Estimate:
    draws = _Named.copy_of(result._draws, result)
    returned = check.function("g", g)(draws)
    values = check.real_array("the value of g", returned)
    if values.shape[:2] != draws.shape[:2]:
        raise ValueError(
            f"g returned shape {values.shape} for draws of shape {draws.shape}. It must keep "
            "the first two axes: write x[..., 0] for a coordinate, and reduce with axis=-1."
        )
    estimate = diagnostics.checked_mean(values, lambda: result._least_ess, _USERS_FRAME)
    if np.asarray(returned).dtype == bool:
        return estimate
    with np.errstate(all="ignore"):
        return Estimate(estimate.value, _with_unseen_events(result, g, values, estimate.error))


def _with_unseen_events(
    result: "Result", g: Callable[[Any], Any], values: Floats, error: Any
) -> Any:
    def at(points: Floats) -> Any:
        return g(_Named.copy_of(points, result))

    (like_events,) = diagnostics.tabulate(core.have_usual_values, values)
    if not (like_events.any() or (result._unseen_sizes and result._unseen_sizes().any())):
        return allowing_for(result._rays.sizes(at, values), error, result)
    weights = conditions.sizes(g, _nudged(result), values)
    constant = (values == values[0, 0]).all(axis=(0, 1)) & np.isfinite(error)
    if (unknown := constant & (weights == 0)).any():
        weights = np.where(
            unknown, conditions.sizes(g, _nudged(result), values, every=True), weights
        )
    rays = Rays.of(result._draws, result.log_density, result._layout, result._columns, weights.size)
    # The error of a constant rests on a guess at its weight, which may now be known.
    error = np.where(constant & (weights > 0), 0, error)
    return allowing_for(np.maximum(weights, rays.sizes(at, values)), error, result)


def allowing_for(sizes: Floats, error: Any, result: "Result") -> Any:
    """The error, or if it is larger, that of an event of this size which no draw hit."""
    share = core.unseen_share(min(result._least_ess, result.log_density.size)) if sizes.any() else 0
    return np.maximum(error, sizes * share)[()]


def _nudged(result: "Result") -> "_Named":
    """The draws, in which the columns that are themselves unseen events take those values."""
    draws, layout, columns = result._draws, result._layout, result._columns
    low, high = layout.low[columns], layout.high[columns]
    steps = 1.0 * (layout.integer[columns] & (low < high) & (draws == draws[0, 0]).all(axis=(0, 1)))
    if result._unseen_sizes:
        steps = np.maximum(steps, result._unseen_sizes())
    moves = conditions.one_in_turn(draws.shape, steps > 0) * np.where(draws < high, steps, -steps)
    return _Named.copy_of(draws + moves, result)


class _Named(np.ndarray[Any, Any]):
    """Points that can also be indexed by a variable's name."""

    points: Floats
    result: "Result"

    @classmethod
    def copy_of(cls, points: Floats, result: "Result") -> "_Named":
        named = np.array(result._layout.as_user_sees(points, result._columns)).view(cls)
        named.points, named.result = points, result
        return named

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.result._variable_in(self.points, key).copy()
        return np.asarray(self)[key]
