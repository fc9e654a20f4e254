"""The history of the values that a run tuned."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings._common.layout import Indexer
from hastings.results.plan import Plan
from hastings.results.plots.canvas import COLOURS, Names, legend, panels, remark, ticks
from hastings.results.quantities import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LINES = 30  # Of one colour in a panel.
_END_OF_WARM_UP: dict[str, Any] = {"color": "0.35", "linewidth": 0.8, "linestyle": "--"}
_SHARES = ("acceptance", "probabilities", "gradient_share")


def draw(plan: Plan, variables: Indexer | None, names: Names) -> "Figure":
    histories = _histories(plan)
    if variables is None:
        changed = [name for name, by_kernel in histories.items() if _changed(by_kernel)]
        shown = changed or list(histories)
    else:
        shown = listed(variables)
        if unknown := [name for name in shown if not (isinstance(name, str) and name in histories)]:
            raise ValueError(
                f"variables names {check.show(unknown[0])}, but for this kind of plot it picks "
                f"among the tuned values, which are {list(histories)}."
            )
    figure, axes = panels(max(len(shown), 1), "steps of each chain")
    if not shown:
        axes[0].set_axis_off()
        remark(axes[0], "Nothing was tuned in this run.")
        return figure

    kernels = dict.fromkeys(kernel for name in shown for kernel in histories[name])
    styles = {kernel: {"color": COLOURS[k % len(COLOURS)]} for k, kernel in enumerate(kernels)}
    steps = np.array(plan.adaptation_steps)
    for ax, name in zip(axes, shown, strict=True):
        names.write(ax.set_title, name, fontsize="medium")
        for kernel, history in histories[name].items():
            _lines(ax, steps, history, styles[kernel]["color"])
        _scale(ax, name, np.hstack(list(histories[name].values())))
        if 0 < plan.warmup < steps[-1]:
            styles["end of warm-up"] = _END_OF_WARM_UP
            ax.axvline(plan.warmup, **_END_OF_WARM_UP)
    if steps[-1] > 100 * steps[0] > 0:
        axes[0].set_xscale("log")
    else:
        axes[0].set_xlim(left=0)
        ticks(axes[0].xaxis, 4, whole=True)
    legend(figure, styles, columns=min(len(shown), 3))
    return figure


def _histories(plan: Plan) -> dict[str, dict[str, Floats]]:
    """By the value's name and then the kernel's, an array (step, element)."""
    labels = _kernel_labels(plan)
    parts: dict[str, dict[str, list[Floats]]] = {}
    for k, entry in enumerate(plan.entries):
        for name, history in entry.history.items():
            if not np.isfinite(history).any():
                continue
            owned = [(k, history)]
            if name == "probabilities" and len(chosen := _children(plan, k)) >= history.shape[1]:
                owned = list(zip(chosen, history.T[..., None], strict=False))
            for owner, columns in owned:
                parts.setdefault(name, {}).setdefault(labels[owner], []).append(columns)
    return {
        name: {kernel: np.hstack(columns) for kernel, columns in by_kernel.items()}
        for name, by_kernel in sorted(parts.items())
    }


def _children(plan: Plan, parent: int) -> list[int]:
    depth, found = plan.entries[parent].depth, []
    for k in range(parent + 1, len(plan.entries)):
        if plan.entries[k].depth <= depth:
            break
        if plan.entries[k].depth == depth + 1:
            found.append(k)
    return found


def _kernel_labels(plan: Plan) -> list[str]:
    """One for each kernel while the colours last, and otherwise one for each kind of kernel."""
    if sum(bool(entry.history) for entry in plan.entries) > len(COLOURS):
        return [entry.kernel for entry in plan.entries]
    labels, seen = [], Counter[str]()
    for entry in plan.entries:
        seen[label := f"{entry.kernel} on {entry.on}" if entry.on else entry.kernel] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def _changed(by_kernel: dict[str, Floats]) -> bool:
    return any((np.fmin.reduce(h) < np.fmax.reduce(h)).any() for h in by_kernel.values())


def _lines(ax: "Axes", steps: Any, history: Floats, colour: str) -> None:
    known = np.isfinite(history).any(axis=1)  # A kernel has no rate for an epoch that it sat out.
    steps, history = steps[known], history[known]
    if history.shape[1] > _MOST_LINES:
        low, median, high = np.nanquantile(history, [0, 0.5, 1], axis=1)
        ax.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        history = median[:, None]
    width = 1.2 if history.shape[1] == 1 else 0.7
    ax.plot(steps, history, ".-", color=colour, linewidth=width, markersize=3 * width)


def _scale(ax: "Axes", name: str, values: Floats) -> None:
    low, high = np.nanmin(values), np.nanmax(values)
    if name in _SHARES:
        ax.set_ylim(-0.04, 1.04)
    elif high > 20 * low > 0:
        ax.set_yscale("log")
    else:
        ticks(ax.yaxis, 4, whole=bool((np.nan_to_num(values) % 1 == 0).all()))
