import html
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._common.checks import Floats
from hastings._common.layout import Indexer
from hastings._core import core
from hastings.diagnostics import least_ess, moments, tabulate, to_precision
from hastings.results import expectation, quantities

if TYPE_CHECKING:
    from hastings.results.result import Result

_COLUMNS = ("mean", "mcse", "sd", "5%", "50%", "95%", "ess_bulk", "ess_tail", "r_hat")
_LEVELS = (0.05, 0.5, 0.95)
_COLUMNS_AT_ONCE = 256
_MOST_ROWS = 60
_MOST_NAMES = 6


class Summary:
    """A table with a row for each quantity. `summary["mean"]` is a column, in the order of
    `summary.labels`, and `summary.row("mu")` is a row."""

    def __init__(
        self,
        labels: Sequence[str],
        draws: Any,
        problems: Sequence[str],
        run_ess: Callable[[], float] | None = None,
    ) -> None:
        self.labels, self._problems = list(labels), list(problems)
        columns = np.full((len(_COLUMNS), len(labels)), np.nan)
        if draws.shape[1]:
            draws = np.ascontiguousarray(draws, float)
            means = moments(draws, run_ess or (lambda: least_ess(draws)))
            columns = np.array([*means, *_quantiles(draws), *tabulate(core.mixing, draws)])
        self.columns: Mapping[str, Floats] = dict(zip(_COLUMNS, columns, strict=True))

    def __getitem__(self, column: str) -> Floats:
        if column not in self.columns:
            raise KeyError(
                f"There is no column {column!r}; they are {', '.join(_COLUMNS)}. For a quantity, "
                "use row()."
            )
        return self.columns[column]

    def row(self, label: str) -> dict[str, float]:
        if not isinstance(label, str) or label not in self.labels:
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
        warnings = (f"Warning: {problem}" for problem in self._problems)
        return "\n".join([*lines, *self._on_hidden_rows(), *warnings])

    def _repr_html_(self) -> str:
        head, *body = ([html.escape(cell) for cell in row] for row in self._cells())
        rows = "".join(
            f"<tr><th>{label}</th><td>{'</td><td>'.join(cells)}</td></tr>" for label, *cells in body
        )
        notes = [html.escape(note) for note in self._on_hidden_rows()]
        notes += [f"<b>Warning:</b> {html.escape(problem)}" for problem in self._problems]
        header = f"<tr><th>{'</th><th>'.join(head)}</th></tr>"
        # The classes ask notebooks not to read dollar signs in names as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{header}</thead><tbody>{rows}</tbody></table>"
            f"{''.join(f'<p>{note}</p>' for note in notes)}</div>"
        )

    def _on_hidden_rows(self) -> list[str]:
        """The worst of a table that is cut short, which would otherwise go unseen."""
        if len(self.labels) <= _MOST_ROWS:
            return []
        notes = ["To see the other rows, use to_pandas() or summary(variables)."]
        ess, r_hat = self["ess_bulk"], self["r_hat"]
        if not (np.isnan(ess).all() or np.isnan(r_hat).all()):
            low, high = np.nanargmin(ess), np.nanargmax(r_hat)
            notes.insert(
                0,
                f"Lowest ess_bulk: {ess[low]:.0f}, of {self.labels[low]}. "
                f"Highest r_hat: {_r_hat(r_hat[high])}, of {self.labels[high]}.",
            )
        return notes

    def _row(self, index: int) -> dict[str, float]:
        return {name: float(column[index]) for name, column in self.columns.items()}

    def _cells(self) -> list[list[str]]:
        count, half = len(self.labels), _MOST_ROWS // 2
        shown = range(count) if count <= _MOST_ROWS else [*range(half), *range(count - half, count)]
        rows = [[self.labels[i], *_format(self._row(i))] for i in shown]
        if count > _MOST_ROWS:
            rows.insert(half, [f"({count - _MOST_ROWS:,} more)", *[""] * len(_COLUMNS)])
        return [["", *_COLUMNS], *rows]


def summarise(result: "Result", variables: Indexer | None) -> Summary:
    columns, labels = quantities.select(result, variables)
    draws = result._draws if variables is None else result._draws[..., columns]
    summary = Summary(labels, draws, result.problems, lambda: result._least_ess)
    if result._unseen_sizes:
        sizes = result._unseen_sizes()[columns]
        summary["mcse"][:] = expectation.allowing_for(sizes, summary["mcse"], result)
    return summary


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


def _quantiles(draws: Floats) -> Floats:
    """A few columns at a time, so that a wide result is not copied whole."""
    pooled = draws.reshape(-1, draws.shape[-1])
    found = np.empty((len(_LEVELS), pooled.shape[1]))
    lower = (np.array(_LEVELS) * (len(pooled) - 1)).astype(int)
    for start in range(0, pooled.shape[1], _COLUMNS_AT_ONCE):
        block = slice(start, start + _COLUMNS_AT_ONCE)
        ordered = pooled[:, block].T.copy()
        ordered.sort()  # This uses SIMD, and np.quantile is then quicker by more than it cost.
        with np.errstate(invalid="ignore"):
            between = np.quantile(ordered, _LEVELS, axis=1)
        beside_infinity = np.isnan(between) & ~np.isnan(ordered[:, -1])
        found[:, block] = np.where(beside_infinity, ordered[:, lower].T, between)
    return found


def _format(row: Mapping[str, float]) -> list[str]:
    """Each number has the digits that its Monte Carlo error supports."""
    mcse, quantiles = row["mcse"], [row["5%"], row["50%"], row["95%"]]
    low, _, high = quantiles
    cells = [_rounded(row[name], mcse) for name in ("mean", "mcse", "sd")]
    if all(value.is_integer() and abs(value) < 1e9 for value in quantiles):
        cells += [f"{value:z.0f}" for value in quantiles]
    else:
        # Heavy tails make the mean's error large, but leave the quantiles sharp.
        error = np.fmin(mcse, (high - low) / np.sqrt(row["ess_bulk"]))
        one_sign = low > 0 or high < 0
        cells += [_rounded(q, np.minimum(error, abs(q)) if one_sign else error) for q in quantiles]
    cells += [f"{row['ess_bulk']:.0f}", f"{row['ess_tail']:.0f}", _r_hat(row["r_hat"])]
    return ["-" if cell == "nan" else cell for cell in cells]


def _r_hat(value: float) -> str:
    return ">100" if value > 100 else f"{value:.3f}"  # Frozen chains give 1e15, from rounding.


def _rounded(value: float, error: float) -> str:
    text = to_precision(value, error)
    return text.lstrip("-") if float(text) == 0 else text
