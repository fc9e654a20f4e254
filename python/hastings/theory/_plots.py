from typing import Any


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """`ax` or a new set of axes, labelled."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError(
                "Plots need matplotlib. Install it with: pip install 'hastings[plot]'"
            ) from error
        ax = pyplot.subplots(layout="constrained")[1]
    elif not hasattr(ax, "plot"):
        raise TypeError(f"ax must be matplotlib axes, or None for new ones; got {ax!r}.")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax
