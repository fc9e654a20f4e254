"""Which quantities a figure shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Indexer
from hastings._core import core
from hastings.diagnostics import tabulate
from hastings.results import quantities

if TYPE_CHECKING:
    from hastings.results.result import Result

_DRAWS_TO_RANK_BY = 10_000


@dataclass(frozen=True)
class Quantity:
    """`values` is an array (chain, draw)."""

    label: str
    values: Floats
    integer: bool = False

    @cached_property
    def finite(self) -> Floats:
        """With NaN, which matplotlib skips, in place of infinities."""
        return np.where(np.isfinite(self.values), self.values, np.nan)

    @property
    def why_flat(self) -> str | None:
        """What to say in place of a statistic that needs the values to vary."""
        low = np.fmin.reduce(self.finite, None)
        if np.isnan(low):
            return "never finite"
        return f"constant at {low:g}" if (self.values == low).all() else None


def choose(
    result: "Result", variables: Indexer | None, limit: int, with_log_density: bool
) -> tuple[list[Quantity], str | None]:
    """The quantities, and a note if some were left out."""
    columns, labels = quantities.select(result, variables)
    if not result.log_density.size:
        raise ValueError("There are no draws to plot: the run stopped before it made any.")
    kept, note = np.arange(len(columns)), None
    if len(columns) > limit:
        kept = np.sort(_worst_first(result._draws, columns)[:limit])
        note = f"The {limit} of {len(columns):,} quantities that mix worst"
    integer = result._layout.integer[result._columns[columns]]
    shown = [Quantity(labels[k], result._draws[..., columns[k]], integer[k]) for k in kept]
    if with_log_density and variables is None:
        shown.append(Quantity("log density", result.log_density))
    return shown, note


def _worst_first(draws: Floats, columns: Indices) -> Indices:
    chains, length, _ = draws.shape
    stride = math.ceil(length / max(200, _DRAWS_TO_RANK_BY // chains))
    ess_bulk, _, _ = tabulate(core.mixing, np.take(draws[:, ::stride], columns, axis=-1))
    return np.argsort(ess_bulk, kind="stable")  # Constants have NaN, which sorts last.
