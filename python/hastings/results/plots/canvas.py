"""What all figures share: their making, their colours and their text."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hastings._common import checks as check

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's, which readers with any kind of colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#BBBBBB"
PAGE_WIDTH = 7.2  # Inches: the two columns of a journal.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure(size: tuple[float, float] | None = None) -> "Figure":
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install it with: pip install 'hastings[plot]'"
        ) from error
    return pyplot.figure(figsize=size, layout="constrained")


def panels(count: int, xlabel: str) -> tuple["Figure", list["Axes"]]:
    """Rows of up to three panels with one x axis, labelled at the foot of each column."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = new_figure((min(PAGE_WIDTH, 3.6 * columns), 1.1 + 1.6 * rows))
    axes: list[Axes] = []
    for k in range(count):
        ax = figure.add_subplot(rows, columns, k + 1, sharex=axes[0] if axes else None)
        at_foot = k + columns >= count
        ax.set_xlabel(xlabel if at_foot else "")
        ax.tick_params(labelbottom=at_foot)
        axes.append(plain(ax))
    return figure, axes


def plain(ax: "Axes") -> "Axes":
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    for axis in ax.xaxis, ax.yaxis:
        axis.get_offset_text().set_fontsize("small")
    return ax


def ticks(axis: Any, count: int, whole: bool = False) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(
        MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)
    )


def legend(figure: "Figure", styles: Mapping[str, Mapping[str, Any]], columns: int = 5) -> None:
    """Below the panels: for each label, a line of that style."""
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], **style) for style in styles.values()]
    made = figure.legend(
        lines, styles, loc="outside lower center", ncols=columns, frameon=False, fontsize="small"
    )
    for text in made.get_texts():
        text.set(**AS_TYPED)


def remark(ax: "Axes", text: str) -> None:
    """In place of data that a panel cannot show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="0.35")


class Names:
    """Variables' names are shown as typed. Only the labels given for them may be mathematics."""

    def __init__(self, labels: Any) -> None:
        if labels is not None and not (
            isinstance(labels, Mapping) and all(isinstance(text, str) for text in labels.values())
        ):
            raise TypeError(f"labels must be a dict from names to text; got {check.show(labels)}.")
        self._labels: Mapping[str, str] = labels or {}

    def write(self, setter: Any, label: str, **style: Any) -> None:
        """Calls a method such as `set_xlabel`. A variable's label serves for its elements too."""
        name, bracket, index = label.rpartition("[")
        if label in self._labels:
            setter(self._labels[label], **style)
        elif name in self._labels:
            setter(self._labels[name] + bracket + index, **style)
        else:
            setter(label, **style, **AS_TYPED)
