"""Error bars and convergence statistics for any array of draws, shaped (chain, draw, ...)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._core import core

__all__ = ["ConvergenceWarning", "Estimate", "Mixing", "mean", "mixing"]


class ConvergenceWarning(UserWarning):
    """The draws, or an error bar computed from them, should not be trusted."""


@dataclass(frozen=True)
class Estimate:
    """A value and its Monte Carlo standard error: numbers, or arrays of one shape."""

    value: Any
    error: Any

    def __str__(self) -> str:
        if np.ndim(self.value):
            return f"{self.value} ± {self.error}"
        return f"{to_precision(self.value, self.error)} ± {self.error:.2g}"


class Mixing(NamedTuple):
    """Rank-normalised split statistics, as defined by Vehtari et al. (2021)."""

    ess_bulk: Any
    ess_tail: Any
    r_hat: Any


def mixing(draws: ArrayLike) -> Mixing:
    return Mixing(*tabulate(core.mixing, _checked(draws)))


def mean(draws: ArrayLike, *, ess: float | None = None) -> Estimate:
    """The mean over chains and draws. Warns if the tails are too heavy for its error to hold.

    The error of an event that few draws hit, or few missed, depends on how fast the chains mix,
    which the event cannot show. `ess` is the effective size of their run. By default it is the
    least of any quantity in `draws`.
    """
    values = _checked(draws)
    given = None if ess is None else check.positive("ess", ess)
    return checked_mean(values, lambda: given or least_ess(values), stacklevel=3)


def checked_mean(values: Floats, run_ess: Callable[[], float], stacklevel: int) -> Estimate:
    value, error, _ = moments(values, run_ess)
    heaviest = np.max(tabulate(core.tail_shapes, values))
    if not np.isfinite(values).all():
        warnings.warn(
            "Some values are infinite or NaN, so their mean means nothing.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
    elif heaviest > 0.5:
        warnings.warn(
            f"The values have tails so heavy (Pareto shape {heaviest:.2f}) that their variance may "
            "be infinite, and the error cannot be trusted. Use quantiles, or a bounded function.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
    return Estimate(value, error)


def moments(draws: Floats, run_ess: Callable[[], float]) -> list[Any]:
    """Means, their errors, and standard deviations. `run_ess` is called only if it matters."""
    (like_events,) = tabulate(core.have_usual_values, draws)
    return tabulate(core.means, draws, run_ess() if like_events.any() else np.inf)


def independent_mean(values: Floats) -> Estimate:
    """Over the first axis, along which the values are independent."""
    plain = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    # An average of ones may miss 1 by rounding, and would then not be seen for an event.
    snapped = np.where(np.isclose(values, np.rint(values), 1e-12, 0), np.rint(values), values)
    (unseen,) = tabulate(core.unseen_errors_if_independent, snapped[None])
    return Estimate(values.mean(axis=0), np.hypot(plain, unseen))


def least_ess(draws: Floats) -> float:
    """Of any quantity, in the bulk or the tails. It is infinite if none can be measured."""
    bulk, tail, _ = tabulate(partial(core.mixing, binned=True), draws)
    return float(np.fmin.reduce([bulk, tail], axis=None, initial=np.inf))


def tabulate(statistics: Callable[..., Floats], draws: Any, *arguments: Any) -> list[Any]:
    """Each of the core's statistics, in the shape of one draw."""
    columns = draws.reshape(*draws.shape[:2], int(np.prod(draws.shape[2:])))
    threads = core.usable_processors() if columns.size > 20_000 else 1
    table = statistics(columns, threads, *arguments)
    return [column.reshape(draws.shape[2:])[()] for column in table.T]


def to_precision(value: float, error: float) -> str:
    """`value`, with the digits that a two-digit `error` supports."""
    if not (np.isfinite(value) and value != 0 and 0 < error < np.inf):
        return f"{value:.6g}"
    last = int(np.floor(np.log10(error))) - 1
    if last >= -7 and abs(value) < 1e9:
        return f"{value:.{max(0, -last)}f}"
    return f"{value:.{np.clip(int(np.floor(np.log10(abs(value)))) - last, 0, 16)}e}"


def _checked(draws: ArrayLike) -> Any:
    values = check.real_array("draws", draws)
    if values.ndim < 2:
        raise ValueError(
            f"draws must have shape (chain, draw, ...); got {values.shape}. For one chain, pass "
            "[draws]."
        )
    return values
