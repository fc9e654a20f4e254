"""Sums and sums of squares of long linear predictors, computed from the coefficients alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings.graph import Node
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import rewritten

_SHORTEST = 100
_LARGEST_DESIGN = 1 << 24
_DEEPEST = 200


@dataclass
class _Predictor:
    """The sum of each table times its node, and of each column times its node's element for the
    row's group."""

    tables: list[tuple[Floats, Node]]
    grouped: list[tuple[Floats, Node]] = field(default_factory=list)
    groups: Node | None = None

    def weighted(self, rows: Floats) -> "_Predictor":
        tables = [(table * rows[:, None], node) for table, node in self.tables]
        return _Predictor(tables, [(z * rows, node) for z, node in self.grouped], self.groups)


def projected(g: ModelGraph, outputs: Sequence[Node]) -> list[Node]:
    """The same values, with each reduction of a predictor moved onto its data where that pays."""
    predictors = _Predictors(g)

    def reduced(node: Node) -> Node:
        long = node.op in ("sum", "dot", "scatter") and node.args[0].size >= _SHORTEST
        return (long and predictors.reduced(node)) or node

    return rewritten(g, outputs, reduced)


class _Predictors:
    def __init__(self, g: ModelGraph) -> None:
        self.g, self._found = g, dict[Node, _Predictor | None]()

    def reduced(self, node: Node) -> Node | None:
        g, first, last = self.g, node.args[0], node.args[-1]
        squared = node.op == "dot" and first is last
        summand = g("multiply", first, last) if node.op == "dot" and not squared else first
        if (predictor := self._of(summand)) is None:
            return None
        rows, width = summand.size, sum(node.size for _, node in predictor.tables)
        effects = sum(node.size for _, node in predictor.grouped)
        if 3 * width > rows or 2 * max(effects, node.size) > rows:
            return None
        if predictor.groups and not _are_finite_or_used(g, predictor):
            return None
        table = np.hstack([np.empty((rows, 0)), *(table for table, _ in predictor.tables)])
        if not all(np.isfinite(part).all() for part in [table, *(z for z, _ in predictor.grouped)]):
            return None
        coefficients = g.concatenate([node for _, node in predictor.tables])
        if squared:
            return self._squares(predictor, table, coefficients)
        if node.op != "scatter":
            totals = self._totals(predictor, table, coefficients)
            return g.total(map(g.sum, totals))
        if predictor.groups not in (None, last) or effects != node.size * len(predictor.grouped):
            return None
        bins = _Bins(last.data, node.size)
        parts = [g("multiply", g.constant(bins(z)), effect) for z, effect in predictor.grouped]
        return g.expand(g.total([*parts, self._times(bins(table), coefficients)]), node.size)

    def _times(self, table: Floats, coefficients: Node) -> Node:
        g = self.g
        return g.matvec(g.constant(table), coefficients) if table.size else g.scalar(0.0)

    def _totals(self, predictor: _Predictor, table: Floats, coefficients: Node) -> list[Node]:
        g, totals = self.g, [self._times(table.sum(axis=0), coefficients)]
        for z, effect in predictor.grouped:
            assert predictor.groups
            weights = _Bins(predictor.groups.data, effect.size)(z)
            totals.append(g("multiply", g.constant(weights), effect))
        return totals

    def _squares(self, predictor: _Predictor, table: Floats, coefficients: Node) -> Node:
        """Orthogonal steps keep the length, and unlike X'X they lose no digits: Gram-Schmidt within
        the groups, and then a QR factorisation of what is left."""
        g, pieces = self.g, []
        columns, effects = [z for z, _ in predictor.grouped], [e for _, e in predictor.grouped]
        for k, effect in enumerate(effects):
            assert predictor.groups
            groups = predictor.groups.data
            bins = _Bins(groups, effect.size)
            lengths = np.sqrt(bins(columns[k] ** 2))
            unit = columns[k] / np.where(lengths > 0, lengths, 1)[groups]
            along = bins(unit[:, None] * table)
            table = table - unit[:, None] * along[groups]
            parts = [self._times(along, coefficients), g("multiply", g.constant(lengths), effect)]
            for later in range(k + 1, len(effects)):
                overlap = bins(unit * columns[later])
                columns[later] = columns[later] - unit * overlap[groups]
                parts.append(g("multiply", g.constant(overlap), effects[later]))
            pieces.append(g.total(parts))
        if table.size:
            pieces.append(self._times(np.asarray(np.linalg.qr(table, "r")), coefficients))
        return g.total(g.sum(g("multiply", piece, piece)) for piece in pieces)

    def _of(self, node: Node, depth: int = 0) -> _Predictor | None:
        if node not in self._found:
            self._found[node] = self._read(node, depth + 1) if depth < _DEEPEST else None
        return self._found[node]

    def _read(self, node: Node, depth: int) -> _Predictor | None:
        g, op, args, rows = self.g, node.op, node.args, node.size
        if node.constant:
            return _Predictor([(node.data[:, None], g.scalar(1.0))])
        if op == "copy":
            return _Predictor([(np.ones((rows, 1)), args[0])])
        if op == "matvec" and args[0].size <= _LARGEST_DESIGN:
            return _Predictor([(args[0].data.reshape(rows, -1), args[1])])
        if op == "gather":
            return _Predictor([], [(np.ones(rows), args[0])], args[1])
        if op == "negative":
            return self._scaled(self._of(args[0], depth), "multiply", g.scalar(-1.0))
        if op in ("add", "subtract"):
            first, last = (self._of(g.expand(argument, rows), depth) for argument in args)
            last = last if op == "add" else self._scaled(last, "multiply", g.scalar(-1.0))
            return first and last and _added(first, last)
        if op in ("multiply", "divide"):
            for rest, factor in [args, args[::-1]] if op == "multiply" else [args]:
                if factor.size == 1:
                    return self._scaled(self._of(rest, depth), op, factor)
            for rest, factor in [args, args[::-1]] if op == "multiply" else [args]:
                if factor.constant and (found := self._of(g.expand(rest, rows), depth)):
                    return found.weighted(factor.data if op == "multiply" else 1 / factor.data)
        return None

    def _scaled(self, predictor: _Predictor | None, op: str, factor: Node) -> _Predictor | None:
        if predictor is None:
            return None
        tables, grouped = (
            [(data, self.g(op, node, factor)) for data, node in parts]
            for parts in (predictor.tables, predictor.grouped)
        )
        return _Predictor(tables, grouped, predictor.groups)


def _added(first: _Predictor, last: _Predictor) -> _Predictor | None:
    tables, grouped = first.tables + last.tables, first.grouped + last.grouped
    crossed = first.groups and last.groups and first.groups is not last.groups
    if crossed or len({node.size for _, node in grouped}) > 1:
        return None
    if sum(table.size for table, _ in tables) > _LARGEST_DESIGN:
        return None
    return _Predictor(tables, grouped, first.groups or last.groups)


def _are_finite_or_used(g: ModelGraph, predictor: _Predictor) -> bool:
    """An effect that no row uses may be NaN, which a weight of 0 would not hide."""
    assert predictor.groups
    effects = [node for _, node in predictor.grouped]
    if np.bincount(predictor.groups.data, None, effects[0].size).all():
        return True
    return all(g.interval(effect).finite for effect in effects)


@dataclass
class _Bins:
    """Adds up a column, or each column of a table, by group."""

    groups: Indices
    count: int

    def __call__(self, data: Floats) -> Floats:
        totals = np.zeros((self.count, *data.shape[1:]))
        np.add.at(totals, self.groups, data)
        return totals
