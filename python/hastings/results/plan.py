from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings._common.layout import Layout

_MOST_LINES = 40


@dataclass(frozen=True)
class PlanEntry:
    """One kernel: what it moved, its tuned `values`, and the `history` of each of those, with a
    row for each of `Plan.adaptation_steps`."""

    kernel: str
    on: str
    depth: int
    values: Mapping[str, Floats]
    history: Mapping[str, Floats]

    def __str__(self) -> str:
        values = [
            f"{name} {_brief(value)}"
            for name, value in self.values.items()
            if not np.isnan(value).all()
        ]
        moved = f" on {self.on}" if self.on else ""
        return (
            "  " * self.depth + self.kernel + moved + (": " + "; ".join(values) if values else "")
        )


@dataclass(frozen=True)
class Plan:
    """How a run was carried out. Print it. Steps are counted per chain."""

    entries: Sequence[PlanEntry]
    target: str
    instruction_set: str
    chains: int
    warmup: int
    thin: int
    adaptation_steps: Sequence[int]
    traced: bool = False
    why_not_traced: str | None = None
    """The reason and the line, if tracing was tried."""

    def __repr__(self) -> str:
        lines = [str(entry) for entry in self.entries[:_MOST_LINES]]
        if len(self.entries) > _MOST_LINES:
            lines.append(f"({len(self.entries) - _MOST_LINES:,} more in plan.entries)")
        head = (
            f"{self.chains} chains on {self.target}, with {self.instruction_set} instructions; "
            f"{self.warmup:,} steps of warm-up; thinned by {self.thin:,}"
        )
        if self.why_not_traced:
            lines.append(f"The function was not traced: {self.why_not_traced}.")
        return "\n".join([head, *lines])


def read_entries(final: Sequence[Any], history: Sequence[Any], layout: Layout) -> list[PlanEntry]:
    """The entries of a plan, from the core's."""
    entries = []
    for k, (kernel, block, depth, values) in enumerate(final):
        past = {
            name: np.array(
                [plan[k][3].get(name, np.full_like(value, np.nan)) for _, plan in history]
            )
            for name, value in values.items()
        }
        on = _describe(block, layout) if block or depth == 0 else ""
        entries.append(PlanEntry(kernel, on, depth, values, past))
    return entries


def _describe(block: Sequence[int], layout: Layout) -> str:
    chosen = np.sort(block)
    labels = []
    for name, variable in layout.variables.items():
        inside = chosen[slice(*np.searchsorted(chosen, [variable.start, variable.stop]))]
        if not block or len(inside) == variable.stop - variable.start:
            labels.append(name)
        else:
            labels += [variable.label(name, i - variable.start) for i in inside[:7]]
    return ", ".join(labels[:6]) + (", ..." if len(labels) > 6 else "")


def _brief(values: Floats) -> str:
    if len(values) > 6:
        return f"{values.min():.3g} to {values.max():.3g}"
    return ", ".join(f"{value:.3g}" for value in values)
