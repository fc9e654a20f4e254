"""Moves of indicators with the effects that they switch on. Alone, an indicator hardly ever meets
an effect that a vague prior has drawn into the range that the data allow."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node, Unsupported, gradient
from hastings.graph.numpy_rules.elementwise import is_finite
from hastings.model.analysis.conditional import Block, Write
from hastings.model.analysis.dependence import Dependence
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.planning import conjugacy
from hastings.model.planning.interweaving import location_and_scale
from hastings.model.variables import Latent, Term

_MOST_SELECTED = 2000
_MOST_COLOURS = 32


def switches(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: Mapping[Latent, list[Term]]
) -> bool:
    """Whether 0s and 1s scale as many effects, in a likelihood or in their prior."""
    binary = indicator.integer and (indicator.low == 0).all() and (indicator.high == 1).all()
    if not (binary and effect.unbounded and effect.gaps is None and effect.size == indicator.size):
        return False
    first, second = Dependence(g, indicator.state), Dependence(g, effect.state)
    for term in terms[indicator]:
        both = [node for node in first.path(term.node, {}) if second(node)]
        if both and (
            both[0].op == "where"
            or (both[0].operation.algebra == "multiplies" and both[0].operation.rational)
        ):
            return True
    return False


def selection(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: Mapping[Latent, list[Term]]
) -> list[Write] | None:
    """Draws each indicator together with its effect, in a normal regression on their products."""
    n = effect.size
    shared = [term for term in terms[indicator] if term in terms[effect]]
    if not (len(shared) == 1 and 1 < n <= _MOST_SELECTED):
        return None
    flags, sizes = (
        Block.of(g, [latent], [term for term in terms[latent] if term not in shared])
        for latent in (indicator, effect)
    )
    if flags.shares is None or (prior := conjugacy.normal_parameters(sizes)) is None:
        return None
    for pair in (indicator.state, effect.state), (effect.state, indicator.state):
        products = g("multiply", *pair)
        block = replace(sizes, free=products, present=products, terms=shared)
        if not (forms := conjugacy.affine_forms(block)):
            continue
        residual, weight = forms[0].u, g.repeated(forms[0].a)
        offset, slopes = block.at(0)(residual), conjugacy.design(block, residual)
        if weight is None and forms[0].a.constant:  # Known errors: give every row the same one.
            residual = g("multiply", residual, g("sqrt", forms[0].a))
            offset, slopes = block.at(0)(residual), conjugacy.design(block, residual)
            weight = g.scalar(1.0)
        if weight is None or not slopes.constant or set(pair) & set(leaves(offset, weight, slopes)):
            return None
        if set(pair) & set(leaves(forms[0].b)):
            return None
        table = slopes.data.reshape(n, -1)
        log_odds = g("subtract", flags.heights(1), flags.heights(0))
        response = g("negative", g.matvec(slopes, offset))
        operand = g.concatenate([products, response, *prior, log_odds, weight])
        drawn = g.node("select_effects", (g.constant(table @ table.T), operand), 3 * n)
        return [Write(indicator, g.slice(drawn, 0, n)), Write(effect, g.slice(drawn, n, n))]
    return None


def flips(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: list[Term]
) -> Iterator[list[Write]]:
    """For any likelihood: Metropolis flips that carry each effect to the same standardised place
    in its other conditional (Green, 1995). Each update is of independent pairs."""
    everything = np.arange(effect.size)
    whole, _ = _pairs(g, indicator, effect, terms, everything)
    groups = [everything] if whole.shares is not None else None
    groups = groups or whole.dependence.colours(whole.nodes(), _MOST_COLOURS)
    for elements in groups or everything[:_MOST_SELECTED, None]:
        block, flag = _pairs(g, indicator, effect, terms, elements)
        if block.shares is None:
            continue
        height = block.heights(block.free)
        prior = [
            g.gather(g.expand(node, effect.size), elements) for node in location_and_scale(effect)
        ]
        prior = [] if indicator.state in leaves(*prior) else prior
        off, on = _standardisers(block, flag, height, prior or [g.scalar(0.0), g.scalar(1.0)])
        was, old = g.array(g.gather(indicator.state, elements)), g.array(block.present)
        ratio = np.where(was == 0, on[1] / off[1], off[1] / on[1])
        new = np.where(was == 0, on[0] + ratio * (old - off[0]), off[0] + ratio * (old - on[0]))
        before, after = (
            g.array(Substitution(g, {flag: z.node, block.free: b.node})(height))
            for z, b in ((was, old), (1 - was, new))
        )
        threshold = np.log(g.array(g.variates("uniform", len(elements))) / ratio)
        moves = (threshold < after - before) & np.isfinite(after) & np.isfinite(new)
        yield [
            Write(indicator, np.where(moves, 1 - was, was).node, elements),
            Write(effect, np.where(moves, new, old).node, elements),
        ]


def _pairs(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: list[Term], elements: Indices
) -> tuple[Block, Node]:
    """A block of these effects, and a leaf for their indicators."""
    free, flag = g.leaf(len(elements)), g.leaf(len(elements))
    tied = g("where", g("equal", free, free), flag, 0.0)  # So that each pair counts as one element.
    view = Substitution(
        g,
        {
            v.state: g.spliced(v.state, elements, new)
            for v, new in [(effect, free), (indicator, tied)]
        },
    )
    low, high = effect.low[elements], effect.high[elements]
    return Block(g, free, g.gather(effect.state, elements), terms, [], low, high, view), flag


def _standardisers(block: Block, flag: Node, height: Node, prior: list[Node]) -> list[list[Any]]:
    """The centres and widths of the effects when off and when on, from a Newton step. They are
    exact for normal terms, and any others would do as long as they ignore the pair's own values."""
    g, pairs = block.graph, []
    try:
        slope = gradient(g, g.sum(height), block.free)
        bend = g("negative", gradient(g, g.sum(slope), block.free))
    except Unsupported:
        slope = bend = g.scalar(0.0)
    for state in (0.0, 1.0):
        values = {flag: g.scalar(state), block.free: g.scalar(0.0)}
        put = Substitution(g, {leaf: g.expand(v, block.size) for leaf, v in values.items()})
        step, width = g("divide", put(slope), put(bend)), g("sqrt", g("divide", 1.0, put(bend)))
        usable = g("and", is_finite(g, g("divide", step, width)), is_finite(g, width))
        pair = (g("where", usable, *choices) for choices in zip((step, width), prior, strict=True))
        pairs.append([g.array(node) for node in pair])
    return pairs
