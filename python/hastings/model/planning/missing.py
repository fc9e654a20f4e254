"""Missing observations that nothing depends on, which can be left out and predicted afterwards."""

import math
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.dispatch import lift
from hastings.graph.numpy_rules.elementwise import spread
from hastings.model.analysis.conditional import Block
from hastings.model.distributions.limits import has_tails
from hastings.model.distributions.quantiles import quantile
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import leaves, restricted
from hastings.model.planning import conjugacy
from hastings.model.variables import Latent, Term


def rows_of(g: ModelGraph, term: Term, rows: Indices) -> Term:
    """Those elements of a term whose distribution is of single numbers."""
    assert term.distribution

    def picked(symbol: Any, event: int = 0) -> Any:
        if symbol.ndim == event:
            return symbol
        tail = symbol.shape[symbol.ndim - event :]
        node, width = spread(symbol, term.shape + tail), math.prod(tail)
        elements = (width * rows[:, None] + np.arange(width)).ravel()
        return g.symbol(restricted(g, node, elements), (len(rows), *tail))

    return Term.of(term.name, term.distribution._mapped(picked), picked(term.value))


def prediction(g: ModelGraph, missing: Latent, own: Term) -> Node | None:
    """A draw from the term that holds just the missing values."""
    assert own.distribution
    if missing.state in leaves(*(symbol.node for symbol in own.distribution._operands())):
        return None
    block = Block.of(g, [missing], [own])
    if missing.integer and (found := conjugacy.enumeration(block)):
        return found.draw
    for rule in () if missing.integer else conjugacy.RULES.values():
        if drawn := rule(block):
            return drawn
    if not has_tails(own.distribution):
        return None
    level = g.array(g.variates("uniform", missing.size))
    inverted: Node = own.distribution._link.inverse(quantile(g, own.distribution, level)).node
    return inverted


def constraints(g: ModelGraph, missing: Latent, own: Term) -> list[Term]:
    """What is left of that term: its parameters must be valid, unless they are proved to be."""
    assert own.distribution
    valid = lift(g, own.distribution._is_valid(g)).node
    if g.interval(valid).low == 1:
        return []
    return [Term(own.name, g("where", valid, 0.0, -np.inf), constraint=True)]
