"""Counts equal rows of data once."""

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.graph.compile.fusion import has_repeats
from hastings.model.expressions.graph import ModelGraph
from hastings.model.rewrites.weighted_rows import over_fewer_rows


def without_repeats(g: ModelGraph, output: Node) -> Node:
    return over_fewer_rows(g, output, _distinct)


def _distinct(columns: list[Floats], indices: list[Indices]) -> tuple[Indices, Floats] | None:
    every = [*columns, *indices]
    codes = np.zeros(len(every[0]), np.intp)
    for column in every:
        if not has_repeats(column):
            return None
        values, own = np.unique(column.view(np.int64), return_inverse=True)  # -0 is not 0.
        _, rows, codes = np.unique(codes * len(values) + own, True, True)
        if 3 * len(rows) > len(codes):
            return None
    return rows, np.bincount(codes).astype(float)
