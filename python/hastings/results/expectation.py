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
    draws = _Named.draws_of(result)
    returned = check.function("g", g)(draws)
    values = np.array(check.real_array("the value of g", returned))  # g may reuse its array.
    if values.shape[:2] != draws.shape[:2]:
        raise ValueError(
            f"g returned shape {values.shape} for draws of shape {draws.shape}. It must keep "
            "the first two axes: write x[..., 0] for a coordinate, and reduce with axis=-1."
        )
    estimate = diagnostics.checked_mean(values, lambda: result._least_ess, _USERS_FRAME)
    if np.asarray(returned).dtype == bool:
        return estimate
    with np.errstate(all="ignore"):
        sizes = conditions.sizes_of_function(g, lambda: _Named.draws_of(result), values)
    # The error of a constant rests on a guess at its weight, which may now be known.
    known = (sizes > 0) & np.isfinite(estimate.error)
    error = np.where(known & conditions.never_changes(values), 0, estimate.error)
    return Estimate(estimate.value, allowing_for(sizes, error, result))


def allowing_for(sizes: Floats, error: Any, result: "Result") -> Any:
    """The error, or if it is larger, that of an event of this size which no draw hit."""
    share = core.unseen_share(min(result._least_ess, result.log_density.size)) if sizes.any() else 0
    return np.maximum(error, sizes * share)[()]


class _Named(np.ndarray[Any, Any]):
    """A copy of the draws that can also be indexed by a variable's name."""

    result: "Result"

    @classmethod
    def draws_of(cls, result: "Result") -> "_Named":
        named = np.array(result._layout.as_user_sees(result._draws, result._columns)).view(cls)
        named.result = result
        return named

    def __getitem__(self, key: Any) -> Any:
        return self.result[key].copy() if isinstance(key, str) else np.asarray(self)[key]
