import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings import _quantities
from hastings._arguments import Floats
from hastings._layout import Selection
from hastings._native import core
from hastings.diagnostics import tabulate, to_precision

if TYPE_CHECKING:
    from hastings.result import Result

_COLUMNS = ("mean", "mcse", "sd", "5%", "50%", "95%", "ess_bulk", "ess_tail", "r_hat")
_MOST_ROWS = 60
_MOST_NAMES = 6


class Summary:
    """A table with a row for each quantity. `summary["mean"]` is a column, in the order of
    `summary.labels`, and `summary.row("mu")` is a row."""

    def __init__(self, labels: Sequence[str], draws: Any, problems: Sequence[str]) -> None:
        self.labels, self._problems = list(labels), list(problems)
        columns = np.full((len(_COLUMNS), len(labels)), np.nan)
        if draws.shape[1]:
            draws = np.ascontiguousarray(draws, float)
            quantiles = np.quantile(draws, [0.05, 0.5, 0.95], axis=(0, 1))
            columns = np.array(
                [*tabulate(core.means, draws), *quantiles, *tabulate(core.mixing, draws)]
            )
        self.columns: Mapping[str, Floats] = dict(zip(_COLUMNS, columns, strict=True))

    def __getitem__(self, column: str) -> Floats:
        if column not in self.columns:
            raise KeyError(
                f"There is no column {column!r}; they are {', '.join(_COLUMNS)}. For a quantity, "
                "use row()."
            )
        return self.columns[column]

    def row(self, label: str) -> dict[str, float]:
        if label not in self.labels:
            raise KeyError(f"There is no quantity {label!r}. See the labels attribute.")
        return self._row(self.labels.index(label))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.columns, index=self.labels)

    def __repr__(self) -> str:
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for label, *cells in rows
        ]
        return "\n".join([*lines, *(f"Warning: {problem}" for problem in self._problems)])

    def _repr_html_(self) -> str:
        head, *body = ([html.escape(cell) for cell in row] for row in self._cells())
        rows = "".join(
            f"<tr><th>{label}</th><td>{'</td><td>'.join(cells)}</td></tr>" for label, *cells in body
        )
        notes = "".join(
            f"<p><b>Warning:</b> {html.escape(problem)}</p>" for problem in self._problems
        )
        header = f"<tr><th>{'</th><th>'.join(head)}</th></tr>"
        return f"<table><thead>{header}</thead><tbody>{rows}</tbody></table>{notes}"

    def _row(self, index: int) -> dict[str, float]:
        return {name: float(column[index]) for name, column in self.columns.items()}

    def _cells(self) -> list[list[str]]:
        count, half = len(self.labels), _MOST_ROWS // 2
        shown = range(count) if count <= _MOST_ROWS else [*range(half), *range(count - half, count)]
        rows = [[self.labels[i], *_format(self._row(i))] for i in shown]
        if count > _MOST_ROWS:
            rows.insert(half, [f"({count - _MOST_ROWS:,} more)", *[""] * len(_COLUMNS)])
        return [["", *_COLUMNS], *rows]


def summarise(result: "Result", variables: Selection | None) -> Summary:
    columns, labels = _quantities.select(result, variables)
    draws = result._draws if variables is None else result._draws[..., columns]
    return Summary(labels, draws, result.problems)


def describe(result: "Result") -> str:
    """One line: the size of a result, its variables with their shapes, and its verdict."""
    names = result.keys()
    shapes = [result._layout.variables[name].shape for name in names[:_MOST_NAMES]]
    listed = ", ".join(
        f"{name} ({'×'.join(map(str, shape))})" if shape else name
        for name, shape in zip(names, shapes, strict=False)
    )
    if len(names) > _MOST_NAMES:
        listed += f" and {len(names) - _MOST_NAMES:,} more"
    chains, draws = result.log_density.shape
    size = f"{_counted(chains, 'chain')} of {_counted(draws, 'draw')}"
    verdict = "converged" if result.converged else "not converged, see .problems"
    return f"<Result: {size} of {listed}; {verdict}>"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format(row: Mapping[str, float]) -> list[str]:
    values = [to_precision(row[name], row["mcse"]) for name in _COLUMNS[:6]]
    return [*values, f"{row['ess_bulk']:.0f}", f"{row['ess_tail']:.0f}", f"{row['r_hat']:.3f}"]
