"""The single numbers in a result's draws, as the rows of a table or the panels of a figure."""

import itertools
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Indices
from hastings._common.layout import Indexer

if TYPE_CHECKING:
    from hastings.results.result import Result


def select(result: "Result", variables: Indexer | None) -> tuple[Indices, list[str]]:
    """The columns of the draws that names, labels or positions refer to, and their labels."""
    labels = _labels(result)
    if variables is None:
        return np.arange(len(labels)), labels
    by_label = {label: column for column, label in enumerate(labels)}
    columns: list[int] = []
    for item in listed(variables):
        if isinstance(item, str):
            if found := result._find(result._layout.variable(item)):
                columns += range(found.start, found.stop)
            elif (column := by_label.get(item, by_label.get(_spaced(item)))) is not None:
                columns.append(column)
            else:
                raise ValueError(
                    f"variables names {item!r}, but the variables kept are "
                    f"{check.show(result.keys())}. Give those, or elements such as {labels[-1]!r}."
                )
        elif isinstance(item, bool) or not isinstance(item, numbers.Integral):
            raise TypeError(f"variables must hold names or positions; got {check.show(item)}.")
        elif 0 <= int(item) < len(labels):
            columns.append(int(item))
        else:
            raise ValueError(
                f"variables holds {item}, but positions run from 0 to {len(labels) - 1}."
            )
    distinct = list(dict.fromkeys(columns))
    return np.array(distinct, np.intp), [labels[column] for column in distinct]


def listed(variables: Any) -> list[Any]:
    single = isinstance(variables, str) or not np.iterable(variables)
    if not (items := [variables] if single else list(variables)):
        raise ValueError("variables is empty. Give at least one name, or None for all.")
    return items


def _labels(result: "Result") -> list[str]:
    return [
        f"{name}[{', '.join(index)}]" if index else name
        for name in result
        for shape in [result._layout.variables[name].shape]
        for index in itertools.product(*(map(str, range(length)) for length in shape))
    ]


def _spaced(label: str) -> str:
    return label.replace(", ", ",").replace(",", ", ")
