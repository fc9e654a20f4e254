"""Which quantities a figure shows."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hastings import _quantities
from hastings._arguments import Floats, Indices
from hastings._layout import Selection
from hastings._native import core
from hastings.diagnostics import tabulate

if TYPE_CHECKING:
    from hastings.result import Result

_DRAWS_TO_RANK_BY = 10_000


@dataclass(frozen=True)
class Quantity:
    """`values` is (chain, draw), with NaN for whatever is not finite."""

    label: str
    values: Floats
    integer: bool

    @classmethod
    def of(cls, label: str, values: Floats, integer: bool = False) -> "Quantity":
        return cls(label, np.where(np.isfinite(values), values, np.nan), integer)

    @property
    def why_flat(self) -> str | None:
        """What to say in place of a statistic that needs the values to vary."""
        low, high = np.fmin.reduce(self.values, None), np.fmax.reduce(self.values, None)
        return None if low < high else "never finite" if np.isnan(low) else f"constant at {low:g}"


def choose(
    result: "Result", variables: Selection | None, limit: int, with_log_density: bool
) -> tuple[list[Quantity], str | None]:
    """The quantities, and a note if some were left out."""
    columns, labels = _quantities.select(result, variables)
    if not result.log_density.size:
        raise ValueError("There are no draws to plot: the run stopped before it made any.")
    kept, note = np.arange(len(columns)), None
    if len(columns) > limit:
        kept = np.sort(_worst_first(result._draws, columns)[:limit])
        note = f"The {limit} of {len(columns):,} quantities that mix worst"
    integer = result._layout.integer[result._columns[columns]]
    shown = [Quantity.of(labels[k], result._draws[..., columns[k]], integer[k]) for k in kept]
    if with_log_density and variables is None:
        shown.append(Quantity.of("log density", result.log_density))
    return shown, note


def _worst_first(draws: Floats, columns: Indices) -> Indices:
    chains, length, _ = draws.shape
    stride = math.ceil(length / max(200, _DRAWS_TO_RANK_BY // chains))
    ess_bulk, _, _ = tabulate(core.mixing, np.take(draws[:, ::stride], columns, axis=-1))
    return np.argsort(ess_bulk, kind="stable")  # Constants have NaN, which sorts last.
