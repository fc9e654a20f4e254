"""Moves of several variables together, for where one at a time mixes slowly."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hastings.graph import Node, Symbol
from hastings.graph.elementwise import spread
from hastings.graph.nodes import ancestry
from hastings.model import conjugacy
from hastings.model.blocks import Block, Write
from hastings.model.dependence import Dependence, Entangled
from hastings.model.expressions import ModelGraph, Substitution, leaves
from hastings.model.parts import Latent, Term

_MOST_SELECTED = 2000


def location_and_scale(latent: Latent) -> list[Node]:
    """Of each element's prior, or nothing if it has none."""
    pair: tuple[Symbol, ...] = latent.distribution._location_and_scale() or ()
    return [spread(symbol, latent.shape) for symbol in pair] if latent.gaps is None else []


def interwoven(g: ModelGraph, parent: Latent, child: Latent, terms: list[Term]) -> Block:
    """The parent, with the child's standardised values held fixed in place of its own (Yu and
    Meng, 2011). The child's prior then cancels against the Jacobian."""
    free = g.leaf(parent.size)
    location, scale = location_and_scale(child)
    new_location, new_scale = map(Substitution(g, {parent.state: free}), (location, scale))
    stretch = 1.0 if new_scale is scale else g("divide", new_scale, scale)
    moved = g("add", new_location, g("multiply", stretch, g("subtract", child.state, location)))
    others = [term for term in terms if term is not child.prior]
    view = Substitution(g, {parent.state: free, child.state: moved})
    writes = [Write(parent, free), Write(child, moved)]
    return Block(g, free, parent.state, others, writes, parent.low, parent.high, view)


def scaling(effects: Latent, term: Term) -> tuple[Node, Node]:
    """The product of the effects with a variable scalar, and that scalar; or themselves twice."""
    for node in ancestry([term.node]):
        if node.op == "multiply" and effects.state in node.args:
            (scale,) = set(node.args) - {effects.state} or {effects.state}
            if scale.size == 1 and not scale.constant and effects.state not in leaves(scale):
                return node, scale
    return effects.state, effects.state


def rescaled(
    g: ModelGraph, parent: Latent, child: Latent, shared: Term, terms: list[Term]
) -> Block:
    """Interweaving for effects written as a scale times standard ones: their product stays."""
    free, (product, scale) = g.leaf(1), scaling(child, shared)
    ratio = g("divide", scale, Substitution(g, {parent.state: free})(scale))
    moved = g("multiply", child.state, ratio)
    jacobian = Term(child.name, g("multiply", child.size, g("log", g("absolute", ratio))))
    kept = {node: node for node in (product, jacobian.node)}
    view = Substitution(g, kept | {parent.state: free, child.state: moved})
    writes = [Write(parent, free), Write(child, moved)]
    return Block(g, free, parent.state, [*terms, jacobian], writes, parent.low, parent.high, view)


def exchange(
    g: ModelGraph, fixed: Latent, random: Latent, shared: Term, terms: list[Term]
) -> Block | None:
    """Adds to fixed effects what it takes from random ones, so that the linear predictor in which
    they meet stays as it is."""
    carrier, scale = scaling(random, shared)
    first, second = Dependence(g, fixed.state), Dependence(g, carrier)
    both = [node for node in first.path(shared.node, {}) if second(node)]
    if not both or first(carrier):
        return None
    predictor = both[0]
    if not (first.is_affine(predictor) and second.is_affine(predictor)):
        return None
    if fixed.size * predictor.size > 1 << 24:
        return None
    try:
        groups = second.owners(predictor)
    except Entangled:
        return None
    weights = second.slope(predictor, np.ones(random.size))
    slopes = [first.slope(predictor, direction) for direction in np.eye(fixed.size)]
    if isinstance(groups, Node) or not all(node.constant for node in [weights, *slopes]):
        return None
    groups, z = groups.clip(0), weights.data
    norms = np.bincount(groups, z * z, random.size).clip(1e-300)
    fits = np.array([np.bincount(groups, z * slope.data, random.size) / norms for slope in slopes])
    columns = np.array([slope.data for slope in slopes])
    misfits = abs(columns - fits[:, groups] * z).max(axis=1)
    chosen = np.flatnonzero(misfits < 1e-13 * abs(columns).max(axis=1))
    if not chosen.size:
        return None
    free, endless = g.leaf(chosen.size), np.full(chosen.size, np.inf)
    gain, loss = (g.matvec(g.constant(m[chosen].T), free) for m in (np.eye(fixed.size), fits))
    loss = loss if carrier is random.state else g("divide", loss, scale)
    writes = [
        Write(fixed, g("add", fixed.state, gain)),
        Write(random, g("subtract", random.state, loss)),
    ]
    view = Substitution(g, {predictor: predictor} | {w.latent.state: w.node for w in writes})
    return Block(g, free, g.constant(np.zeros(chosen.size)), terms, writes, -endless, endless, view)


def selection(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: Mapping[Latent, list[Term]]
) -> list[Write] | None:
    """Draws each indicator together with its effect, in a normal regression on their products."""
    n = effect.size
    shared = [term for term in terms[indicator] if term in terms[effect]]
    binary = (indicator.low == 0).all() and (indicator.high == 1).all()
    if not (binary and len(shared) == 1 and 1 < n == indicator.size <= _MOST_SELECTED):
        return None
    switches, sizes = (
        Block.of(g, [latent], [term for term in terms[latent] if term not in shared])
        for latent in (indicator, effect)
    )
    if switches.shares is None or (prior := conjugacy.normal_parameters(sizes)) is None:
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
        log_odds = g("subtract", switches.heights(1), switches.heights(0))
        response = g("negative", g.matvec(slopes, offset))
        operand = g.concatenate([products, response, *prior, log_odds, weight])
        drawn = g.node("select_effects", (g.constant(table @ table.T), operand), 3 * n)
        return [Write(indicator, g.slice(drawn, 0, n)), Write(effect, g.slice(drawn, n, n))]
    return None
