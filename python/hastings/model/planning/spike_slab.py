"""Moves of indicators with the effects that they switch on. Alone, an indicator hardly ever meets
an effect that a vague prior has drawn into the range that the data allow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node, Unsupported, gradient
from hastings.graph.numpy_rules.elementwise import is_finite
from hastings.model.analysis.conditional import MOST_COLOURS, Conditional, Write
from hastings.model.analysis.dependence import Dependence
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.planning.conjugate import normal
from hastings.model.planning.conjugate.joint_normal import design
from hastings.model.planning.interweaving import location_and_scale
from hastings.model.planning.plan import Draw, Plan, Update
from hastings.model.variables import Latent, Term

_MOST_SELECTED = 2000
_EXACT = "Indicators with their effects"


def in_regressions(plan: Plan) -> Plan:
    updates, paired = [], set[Latent]()
    for pair in _switched(plan.model, plan.waiting):
        if paired.isdisjoint(pair) and (writes := _pairs_drawn(plan.model, *pair)):
            updates.append(Update(_EXACT, [Draw(writes)]))
            paired.update(pair)
    return plan.with_updates(updates)


def flips(plan: Plan) -> Plan:
    model, moves = plan.model, []
    for pair in _switched(model, [v for v in plan.free if plan.update_of[v].name != _EXACT]):
        if steps := [Draw(writes) for writes in _flips(model.graph, *pair, model.terms_of(*pair))]:
            moves.append(Update(f"{_EXACT} (Metropolis)", steps))
    return plan.with_joint_moves(moves)


def _switched(model: FactorGraph, latents: list[Latent]) -> Iterator[tuple[Latent, Latent]]:
    """Indicators and their effects, among the latents."""
    allowed = set(latents)
    for indicator in (latent for latent in latents if latent.integer):
        for effect in model.neighbours(indicator):
            if effect in allowed and switches(model, indicator, effect):
                yield indicator, effect


def switches(model: FactorGraph, indicator: Latent, effect: Latent) -> bool:
    """Whether 0s and 1s scale as many effects, in a likelihood or in their prior."""
    binary = indicator.integer and (indicator.low == 0).all() and (indicator.high == 1).all()
    if not (
        binary and effect.unbounded and effect.missing is None and effect.size == indicator.size
    ):
        return False
    first, second = (Dependence(model.graph, v.state) for v in (indicator, effect))
    for term in model.terms_of(indicator):
        both = [node for node in first.path(term.node, {}) if second(node)]
        if both and (
            both[0].op == "where"
            or (both[0].operation.algebra == "multiplies" and both[0].operation.rational)
        ):
            return True
    return False


def _pairs_drawn(model: FactorGraph, indicator: Latent, effect: Latent) -> list[Write] | None:
    """Draws each indicator together with its effect, in a normal regression on their products."""
    g, n = model.graph, effect.size
    shared = [term for term in model.terms_of(indicator) if effect.state in term.leaves]
    if not (len(shared) == 1 and 1 < n <= _MOST_SELECTED):
        return None
    flags, sizes = (
        Conditional.of(g, [latent], [term for term in model.terms_of(latent) if term not in shared])
        for latent in (indicator, effect)
    )
    if flags.shares is None or (prior := normal.parameters(sizes)) is None:
        return None
    for pair in (indicator.state, effect.state), (effect.state, indicator.state):
        products = g("multiply", *pair)
        conditional = replace(sizes, free=products, present=products, terms=shared)
        if not (forms := normal.affine_forms(conditional)):
            continue
        residual, weight = forms[0].u, g.repeated(forms[0].a)
        offset, slopes = conditional.at(0)(residual), design(conditional, residual)
        if weight is None and forms[0].a.constant:  # Known errors: give every row the same one.
            residual = g("multiply", residual, g("sqrt", forms[0].a))
            offset, slopes = conditional.at(0)(residual), design(conditional, residual)
            weight = g.scalar(1.0)
        if weight is None or not slopes.constant or set(pair) & set(leaves(offset, weight, slopes)):
            return None
        if set(pair) & set(leaves(*forms[0].others)):
            return None
        table = slopes.data.reshape(n, -1)
        log_odds = g("subtract", flags.heights(1), flags.heights(0))
        response = g("negative", g.matvec(slopes, offset))
        operand = g.concatenate([products, response, *prior, log_odds, weight])
        drawn = g.node("select_effects", (g.constant(table @ table.T), operand), 3 * n)
        return [Write(indicator, g.slice(drawn, 0, n)), Write(effect, g.slice(drawn, n, n))]
    return None


def _flips(
    g: ModelGraph, indicator: Latent, effect: Latent, terms: list[Term]
) -> Iterator[list[Write]]:
    """For any likelihood: Metropolis flips that carry each effect to the same standardised place
    in its other conditional (Green, 1995). Each update is of independent pairs."""
    everything = np.arange(effect.size)
    whole, _ = _pairs(g, indicator, effect, terms, everything)
    groups = [everything] if whole.shares is not None else None
    groups = groups or whole.dependence.colours(whole.nodes(), MOST_COLOURS)
    for elements in groups or everything[:_MOST_SELECTED, None]:
        conditional, flag = _pairs(g, indicator, effect, terms, elements)
        if conditional.shares is None:
            continue
        height = conditional.heights(conditional.free)
        prior = [
            g.gather(g.expand(node, effect.size), elements) for node in location_and_scale(effect)
        ]
        prior = [] if indicator.state in leaves(*prior) else prior
        off, on = _standardisers(conditional, flag, height, prior or [g.scalar(0.0), g.scalar(1.0)])
        was, old = g.array(g.gather(indicator.state, elements)), g.array(conditional.present)
        ratio = np.where(was == 0, on[1] / off[1], off[1] / on[1])
        new = np.where(was == 0, on[0] + ratio * (old - off[0]), off[0] + ratio * (old - on[0]))
        before, after = (
            g.array(Substitution(g, {flag: z.node, conditional.free: b.node})(height))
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
) -> tuple[Conditional, Node]:
    """A conditional of these effects, and a leaf for their indicators."""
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
    return Conditional(g, free, g.gather(effect.state, elements), terms, [], low, high, view), flag


def _standardisers(
    conditional: Conditional, flag: Node, height: Node, prior: list[Node]
) -> list[list[Any]]:
    """The centres and widths of the effects when off and when on, from a Newton step. They are
    exact for normal terms, and any others would do as long as they ignore the pair's own values."""
    g, pairs = conditional.graph, []
    try:
        slope = gradient(g, g.sum(height), conditional.free)
        bend = g("negative", gradient(g, g.sum(slope), conditional.free))
    except Unsupported:
        slope = bend = g.scalar(0.0)
    for state in (0.0, 1.0):
        values = {flag: g.scalar(state), conditional.free: g.scalar(0.0)}
        put = Substitution(g, {leaf: g.expand(v, conditional.size) for leaf, v in values.items()})
        step, width = g("divide", put(slope), put(bend)), g("sqrt", g("divide", 1.0, put(bend)))
        usable = g("and", is_finite(g, g("divide", step, width)), is_finite(g, width))
        pair = (g("where", usable, *choices) for choices in zip((step, width), prior, strict=True))
        pairs.append([g.array(node) for node in pair])
    return pairs
