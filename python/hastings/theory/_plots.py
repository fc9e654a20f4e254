from typing import Any

from hastings.plots.canvas import new_figure


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """`ax` or a new set of axes, labelled."""
    if ax is None:
        ax = new_figure().subplots()
    elif not hasattr(ax, "plot"):
        raise TypeError(f"ax must be matplotlib axes, or None for new ones; got {ax!r}.")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax
