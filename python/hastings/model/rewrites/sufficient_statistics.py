"""Finds sufficient statistics: sums over many elements that need not be redone as a few vary."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import rewritten

# A sum of products. Each key is a fixed array, or None for ones. Each value is a scalar, or has an
# element for each group.
Expansion = dict[Node | None, Node]

_SHORTEST = 32
_MOST_PRODUCTS = 6


class _Inseparable(Exception):
    pass


def compressed(g: ModelGraph, output: Node, varies: Callable[[Node], bool]) -> Node:
    """The same value, with what `varies` taken out of the long sums wherever it factorises."""

    def separated(node: Node) -> Node:
        if node.op in ("sum", "dot", "scatter") and node.args[0].size >= _SHORTEST and varies(node):
            with suppress(_Inseparable):
                return _Separation(g, varies, node).total(g.summand(node) or node.args[0])
        return node

    return rewritten(g, [output], separated)[0]


class _Separation:
    def __init__(self, g: ModelGraph, varies: Callable[[Node], bool], reduction: Node) -> None:
        self.g, self.varies, self.by_group = g, varies, reduction.op == "scatter"
        self.groups = reduction.args[1] if self.by_group else None
        self.count = reduction.size
        self.centred: Node | None = None
        self.exponentials: set[Node | None] = set()

    def total(self, summand: Node) -> Node:
        g, found = self.g, dict[Node, Expansion]()
        for node in ancestry([summand], found, lambda node: not self._is_long_map(node)):
            found[node] = self._expand(node, found)
        parts = []
        for key, factor in found[summand].items():
            fixed = key or g.constant(np.ones(summand.size))
            if self.groups and (self.by_group or factor.size > 1):
                part = g("multiply", factor, g.scatter(fixed, self.groups.data, self.count))
            else:
                part = g("multiply", factor, g.sum(fixed))
            parts.append(part if self.by_group else g.sum(part))
        return g.total(parts)

    def _is_long_map(self, node: Node) -> bool:
        maps = node.operation.compute is not None and node.op != "copy"
        return maps and node.size > 1 and self.varies(node)

    def _expand(self, node: Node, found: dict[Node, Expansion]) -> Expansion:
        g, op = self.g, node.op
        if scalar := (node if node.size == 1 else g.repeated(node)):
            return {None: scalar}
        if not self.varies(node):
            return {node: g.scalar(1.0)}
        if op == "gather":
            return {None: self._by_group(*node.args)}
        if not node.operation.compute:
            raise _Inseparable
        args = [found[argument] for argument in node.args]
        first, last = args[0], args[-1]
        if all(list(argument) == [None] for argument in args):
            return {None: g(op, *(argument[None] for argument in args))}
        if op == "negative":
            return {key: g(op, factor) for key, factor in first.items()}
        if op in ("add", "subtract"):
            total = self._about_mean(first)
            for key, factor in self._about_mean(last).items():
                total[key] = g(op, total.get(key, 0.0), factor)
            return total
        if op == "multiply":
            return self._product(first, last)
        if op == "divide" and len(last) == 1:
            ((key, factor),) = last.items()
            if key in self.exponentials:
                raise _Inseparable
            return self._product(first, {key and g(op, 1.0, key): g(op, 1.0, factor)})
        if op == "exp" and not any(
            key and (f.size > 1 or self.varies(f)) for key, f in first.items()
        ):
            fixed = g.total(g("multiply", key, factor) for key, factor in first.items() if key)
            return self._exponential(first.get(None, g.scalar(0.0)), fixed)
        raise _Inseparable

    def _exponential(self, varying: Node, fixed: Node) -> Expansion:
        """Each group's largest fixed part moves to the other factor. That is then one of the very
        terms of the sum, and the rest are at most 1, so neither overflows before the sum does."""
        g = self.g
        if self.groups and (self.by_group or varying.size > 1):
            groups, count = self.groups, self.count
        else:
            groups, count = g.constant(np.zeros(fixed.size), np.int64), 1
        top = g.scatter_maximum(fixed, groups, count)
        key = g("exp", g("subtract", fixed, top if count == 1 else g.gather(top, groups.data)))
        self.exponentials.add(key)
        return {key: g("exp", g("add", varying, top))}

    def _by_group(self, source: Node, groups: Node) -> Node:
        if self.groups is None:
            self.groups, self.count = groups, source.size
        if groups is not self.groups or source.size != self.count or 2 * source.size > groups.size:
            raise _Inseparable
        if not np.bincount(groups.data, None, source.size).all():  # An unused one may be NaN.
            raise _Inseparable
        return source

    def _about_mean(self, terms: Expansion) -> Expansion:
        """Data are split into their mean, by group if there are groups, and the rest. Squares can
        then be expanded without cancellation."""
        g, (key, factor) = self.g, next(iter(terms.items()))
        if len(terms) > 1 or key is None or not key.constant or not np.isfinite(key.data).all():
            return dict(terms)
        groups = self.groups.data if self.groups else np.zeros(key.size, np.intp)
        count = self.count if self.groups else 1
        means = np.bincount(groups, key.data, count) / np.bincount(groups, None, count).clip(1)
        rest, mean = key.data - means[groups], g.constant(means)
        self.centred = self.centred or g.constant(rest)
        base = self.centred.data
        ratio = (rest * base).sum() / (base * base).sum()
        if not abs(rest - ratio * base).max() <= 1e-14 * abs(rest).max():
            return dict(terms)
        return {self.centred: g("multiply", factor, ratio), None: g("multiply", factor, mean)}

    def _product(self, first: Expansion, last: Expansion) -> Expansion:
        g, product = self.g, Expansion()
        may_cancel = min(len(first), len(last)) > 1 and not {*first, *last} <= {None, self.centred}
        if may_cancel or len(first) * len(last) > _MOST_PRODUCTS:
            raise _Inseparable
        for a, x in first.items():
            for b, y in last.items():
                key = g("multiply", a, b) if a and b else a or b
                if self.exponentials.intersection([a, b]):
                    if self.exponentials.issuperset([a, b]) and a is not b:
                        raise _Inseparable  # Their largest terms may be in different rows.
                    self.exponentials.add(key)
                product[key] = g("add", product.get(key, 0.0), g("multiply", x, y))
        return product
