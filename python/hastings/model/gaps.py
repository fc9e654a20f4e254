"""Missing observations that nothing depends on, which can be left out and predicted afterwards."""

import math
from typing import Any

import numpy as np

from hastings._arguments import Indices
from hastings.graph import Node
from hastings.graph.elementwise import spread
from hastings.model import conjugacy
from hastings.model.blocks import Block
from hastings.model.distributions.base import Standard
from hastings.model.expressions import ModelGraph, leaves, restricted
from hastings.model.parts import Latent, Term

_HALVINGS = 64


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
    return (
        _inverted(g, own.distribution, missing) if isinstance(own.distribution, Standard) else None
    )


def _inverted(g: ModelGraph, dist: Standard, missing: Latent) -> Node:
    """Inverts the distribution function by bisection, on a scale that spans every magnitude."""

    def point(place: Any) -> Any:
        value = np.floor(np.expm1(place)) if missing.integer else 1e-150 * np.sinh(place)
        return np.clip(value, missing.low, missing.high)

    level = np.log(g.array(g.variates("uniform", missing.size)))
    above: Any = 30.0 if missing.integer else 700.0
    width = 32.0 if missing.integer else 1400.0
    for _ in range(_HALVINGS // 2 if missing.integer else _HALVINGS):
        width /= 2
        above = np.where(
            dist._log_tail(g, point(above - width), False) < level, above, above - width
        )
    drawn: Node = point(above).node
    return drawn
