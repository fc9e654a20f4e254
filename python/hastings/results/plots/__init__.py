"""The figures behind `Result.plot`. Matplotlib is imported only when one is drawn."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hastings._common import checks as check
from hastings._common.layout import Indexer
from hastings.results.plots import adaptation, autocorrelation, corner, trace
from hastings.results.plots.canvas import Names
from hastings.results.plots.quantities import choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hastings.results.result import Result

# How each kind is drawn, and the number of quantities that it can show on a page.
_OF_DRAWS = {
    "trace": (trace.draw, 8),
    "corner": (corner.draw, 8),
    "autocorrelation": (autocorrelation.draw, 12),
}
_MOST_QUANTITIES = 100


def plot(
    result: "Result",
    kind: str,
    variables: Indexer | None,
    labels: Mapping[str, str] | None,
    limit: int | None,
) -> "Figure":
    check.choice("kind", kind, [*_OF_DRAWS, "adaptation"])
    limit = None if limit is None else check.count("limit", limit, most=_MOST_QUANTITIES)
    names = Names(labels)
    if kind == "adaptation":
        return adaptation.draw(result.plan, variables, names)
    draw, usual = _OF_DRAWS[kind]
    shown, note = choose(result, variables, limit or usual, with_log_density=kind == "trace")
    figure = draw(shown, names)
    if note:
        figure.suptitle(note, fontsize="medium")
    return figure
