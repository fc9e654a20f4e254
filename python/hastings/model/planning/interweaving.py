"""Moves of several variables together, for where one at a time mixes slowly."""

from collections.abc import Iterable, Iterator

import numpy as np

from hastings.graph import Node, Symbol
from hastings.graph.nodes import ancestry
from hastings.graph.numpy_rules.elementwise import spread
from hastings.model.analysis.conditional import Conditional, Write
from hastings.model.analysis.dependence import Dependence, Entangled
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.planning.metropolis import along
from hastings.model.planning.plan import Plan
from hastings.model.variables import Latent, Term


def of_hierarchies(plan: Plan) -> Plan:
    moves = (move for child in plan.free for move in moves_with(plan, child))
    return plan.with_joint_moves(along(name, move, lead) for name, move, lead in moves)


def moves_with(plan: Plan, child: Latent) -> Iterator[tuple[str, Conditional, Latent]]:
    """Moves of an array of effects together with a smaller variable, which leads."""
    model, g = plan.model, plan.model.graph
    own = model.terms_of(child)
    # Marginalising may have absorbed the prior.
    if child.size == 1 or child.prior not in own or not (nodes := location_and_scale(child)):
        return

    def smaller(found: Iterable[Node]) -> list[Latent]:
        reals = [v for v in model.among(found, plan.members) if not (v.integer or v.auxiliary)]
        return [latent for latent in reals if latent.size < child.size]

    # Variables that the user's kernels move make a hierarchy too, but lead no move.
    parents = smaller(leaves(*nodes))
    for parent in (parent for parent in parents if parent in plan.free):
        yield "Interweaving", interwoven(g, parent, child, model.terms_of(parent, child)), parent
    for term in (term for term in own if term is not child.prior):
        scales = smaller(leaves(scaling(child, term)[1]))
        for scale in (scale for scale in scales if scale.size == 1 and scale in plan.free):
            terms = model.terms_of(scale, child)
            yield "Interweaving", rescaled(g, scale, child, term, terms), scale
        others = smaller(term.leaves) if parents or scales else ()
        for fixed in (v for v in others if v.unbounded and v in plan.free and v not in parents):
            if move := exchange(g, fixed, child, term, model.terms_of(fixed, child)):
                yield "Recentring", move, fixed


def location_and_scale(latent: Latent) -> list[Node]:
    """Of each element's prior, or nothing if it has none, or if elements depend on each other."""
    pair: tuple[Symbol, ...] = latent.distribution._location_and_scale() or ()
    nodes = [spread(symbol, latent.shape) for symbol in pair] if latent.missing is None else []
    return [] if latent.state in leaves(*nodes) else nodes


def interwoven(g: ModelGraph, parent: Latent, child: Latent, terms: list[Term]) -> Conditional:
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
    return Conditional(g, free, parent.state, others, writes, parent.low, parent.high, view)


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
) -> Conditional:
    """Interweaving for effects written as a scale times standard ones: their product stays."""
    free, (product, scale) = g.leaf(1), scaling(child, shared)
    ratio = g("divide", scale, Substitution(g, {parent.state: free})(scale))
    moved = g("multiply", child.state, ratio)
    jacobian = Term(child.name, g("multiply", child.size, g("log", g("absolute", ratio))))
    kept = {node: node for node in (product, jacobian.node)}
    view = Substitution(g, kept | {parent.state: free, child.state: moved})
    writes = [Write(parent, free), Write(child, moved)]
    return Conditional(
        g, free, parent.state, [*terms, jacobian], writes, parent.low, parent.high, view
    )


def exchange(
    g: ModelGraph, fixed: Latent, random: Latent, shared: Term, terms: list[Term]
) -> Conditional | None:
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
    return Conditional(
        g, free, g.constant(np.zeros(chosen.size)), terms, writes, -endless, endless, view
    )
