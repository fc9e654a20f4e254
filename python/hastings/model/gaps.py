"""Missing observations that nothing depends on, which can be left out and predicted afterwards."""

import functools
import math
from typing import Any

import numpy as np

from hastings._arguments import Floats, Indices
from hastings.graph import Node
from hastings.graph.elementwise import spread
from hastings.model import conjugacy
from hastings.model.blocks import Block
from hastings.model.distributions.base import Standard
from hastings.model.expressions import ModelGraph, leaves, restricted, values_at
from hastings.model.parts import Latent, Term, places_of

_HALVINGS = 64
_PROBES, _MOST_PROBED = 500, 1 << 22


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


def constraints(g: ModelGraph, missing: Latent, own: Term, latents: list[Latent]) -> list[Term]:
    """What is left of that term: its parameters must be valid. A constraint costs conjugacy, so it
    is dropped if it holds at every probe of the variables' ranges."""
    block = Block.of(g, [missing], [own])
    if missing.integer and (found := conjugacy.enumeration(block)):
        top = functools.reduce(lambda a, b: g("maximum", a, b), found.heights)
        valid = g("less", -np.inf, top)
    else:
        inside = np.clip(1.0 if missing.integer else 0.5, missing.low, missing.high)
        height = block.at(g.constant(inside))(own.node)
        valid = g("equal", height, height)
    term = Term(own.name, g("where", valid, 0.0, -np.inf))
    read = [latent for latent in latents if latent.state in term.leaves]
    if not read:
        return []
    count = max(20, min(_PROBES, _MOST_PROBED // sum(latent.size for latent in read)))
    rng = np.random.default_rng(0)
    states = np.hstack([_probes(latent, count, rng) for latent in read])
    return [] if values_at([valid], places_of(read), states)[0].all() else [term]


def _probes(latent: Latent, count: int, rng: np.random.Generator) -> Floats:
    """States within the bounds, of all sizes and close to either end."""
    low, high, shape = latent.low, latent.high, (count, latent.size)
    size, upper = 10 ** rng.uniform(-6, 6, shape), rng.random(shape) < 0.5
    between = low + (high - low) * rng.beta(0.2, 0.2, shape).clip(1e-9, 1 - 1e-9)
    free = np.where(upper, size, -size)
    above = np.where(np.isfinite(high), between, low + size)
    states = np.where(np.isfinite(low), above, np.where(np.isfinite(high), high - size, free))
    return np.rint(states) if latent.integer else states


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
