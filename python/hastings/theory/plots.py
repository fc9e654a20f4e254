"""The axes that the theory's results are plotted on."""

from typing import Any

from hastings.results.plots.canvas import AS_TYPED, new_figure


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """`ax` or a new set of axes, labelled. A label may hold a name that a user chose."""
    if ax is None:
        ax = new_figure().subplots()
    elif not hasattr(ax, "plot"):
        raise TypeError(f"ax must be matplotlib axes, or None for new ones; got {ax!r}.")
    ax.set_xlabel(xlabel, **AS_TYPED)
    ax.set_ylabel(ylabel, **AS_TYPED)
    return ax
