"""Takes variables out of the chains' state, to be drawn exactly afterwards given the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.graph.numpy_rules.elementwise import UFUNCS
from hastings.model.analysis.conditional import Conditional
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, restricted
from hastings.model.planning.conjugate import normal
from hastings.model.planning.conjugate.joint_normal import are_collinear
from hastings.model.planning.enumeration import enumeration
from hastings.model.planning.plan import Plan
from hastings.model.planning.spike_slab import switches
from hastings.model.variables import Latent, Term

# Beyond these numbers of remaining coordinates, losing conjugacy costs more than it gains.
_MOST_AROUND_LABELS = 100
_MOST_AROUND_EFFECTS = 12


@dataclass
class Marginalised:
    """The terms of the `marginal` stand in for the `terms`, and `draw` is the variable given all
    that remain. At that draw the terms exceed the marginal by `excess`."""

    latent: Latent
    terms: list[Term]
    marginal: list[Term]
    draw: Node
    excess: Node
    normal: tuple[Node, Node] | None = None
    """The means and precisions of normal effects."""

    def __call__(self, g: ModelGraph, nodes: list[Node]) -> list[Node]:
        """The nodes at a draw of as much of the variable as they read."""
        state = self.latent.state
        readers = [node for node in ancestry(nodes) if state in node.args]
        if state in nodes or any(node.op not in ("slice", "gather") for node in readers):
            replacements, excess = {state: self.draw}, self.excess
        else:
            positions = g.constant(np.arange(state.size))
            read = {node: g.rebuilt(node, [positions, *node.args[1:]]).data for node in readers}
            elements = np.unique(np.concatenate([[], *read.values()])).astype(np.intp)
            draw, excess = self._only(g, elements)
            replacements = {
                node: g.gather(draw, elements.searchsorted(own)) for node, own in read.items()
            }
        *values, correction = map(Substitution(g, replacements), nodes)
        return [*values, g("add", correction, excess)]

    def _only(self, g: ModelGraph, elements: Indices) -> tuple[Node, Node]:
        if self.normal is None:
            return g.gather(self.draw, elements), self.excess
        return _normal_draw(g, *self.normal, elements)


def without(plan: Plan, found: Sequence[Marginalised]) -> Plan:
    """No two of these may share a term."""
    if not found:
        return plan
    gone = {part for one in found for part in (one.latent, *one.terms)}
    members = {latent: own for latent, own in plan.members.items() if latent not in gone}
    terms = [term for term in plan.model.terms if term not in gone]
    terms += [term for one in found for term in one.marginal]
    names = [v.name for one in found for v in plan.members[one.latent] if v.missing is None]
    model = FactorGraph(plan.model.graph, list(members), terms)
    return plan.restated(model, members, found, (("Marginalised", name) for name in names))


def labels(plan: Plan) -> Plan:
    """Independent integers with few values, among few reals."""
    model, g, found = plan.model, plan.model.graph, []
    for latent in (latent for latent in plan.outside(plan.claims.needed) if latent.integer):
        around = model.neighbours(latent)
        if any(other.integer for other in around):
            continue
        if not 0 < sum(other.size for other in around) <= _MOST_AROUND_LABELS:
            continue
        # Without its indicator, an effect has a spike and a slab that few moves can cross.
        if any(switches(model, latent, effect) for effect in around):
            continue
        conditional = model.conditional(latent)
        if (tried := enumeration(conditional)) and (rest := _untouched(conditional)):
            marginal = Term(latent.name, g("add", g.sum(_log_total(g, tried.heights)), rest))
            excess = g.sum(tried.log_probability)
            found.append(Marginalised(latent, conditional.touched, [marginal], tried.draw, excess))
    return without(plan, found)


def normal_effects(plan: Plan) -> Plan:
    """An array of independent ones that leaves few reals."""
    model, g = plan.model, plan.model.graph
    largest = max(model.latents, key=lambda latent: latent.size)
    others = [latent for latent in model.latents if latent is not largest]
    remaining = sum(latent.size for latent in others)
    if (
        largest not in plan.outside(plan.claims.needed)
        or any(latent.integer for latent in model.latents)
        or not 0 < remaining <= min(_MOST_AROUND_EFFECTS, largest.size - 1)
    ):
        return plan
    conditional = model.conditional(largest)
    if not (parameters := normal.parameters(conditional)) or are_collinear(model, others):
        return plan
    peak = g.total(map(g.sum, map(conditional.at(parameters[0]), conditional.nodes())))
    marginal = Term(largest.name, g("add", peak, _log_volume(g, parameters[1])))
    drawn = _normal_draw(g, *parameters, np.arange(conditional.size))
    return without(
        plan, [Marginalised(largest, conditional.touched, [marginal], *drawn, parameters)]
    )


def _log_volume(g: ModelGraph, precision: Node) -> Node:
    return g("multiply", -0.5, g.sum(g("log", precision)))


def _normal_draw(
    g: ModelGraph, mean: Node, precision: Node, elements: Indices
) -> tuple[Node, Node]:
    """The other elements add to the log density only a gamma variate."""
    noise, others = g.variates("normal", len(elements)), (mean.size - len(elements)) / 2
    energy = g("multiply", 0.5, g.sum(g("multiply", noise, noise))) if len(elements) else 0.0
    if others:
        energy = g("add", energy, g("exp", g.variates("log_gamma", 1, g.scalar(others))))
    excess = g("negative", g("add", energy, _log_volume(g, precision)))
    if others:
        mean, precision = (restricted(g, node, elements) for node in (mean, precision))
    return normal.unstandardised(g, noise, mean, precision), excess


def _log_total(g: ModelGraph, heights: list[Node]) -> Node:
    """The logarithm of the sum of exponentials. The largest of them need not be computed."""
    if len(heights) == 2:
        return UFUNCS["logaddexp"](g, *heights)
    top, others = heights[0], []
    for height in heights[1:]:
        others.append(g("minimum", top, height))
        top = g("maximum", top, height)
    ratios = [g("exp", g("subtract", other, top)) for other in others]
    return g("add", top, g("log", g.scaled(g.total([g.scalar(1.0), *ratios]))))


def _untouched(conditional: Conditional) -> Node | None:
    """The sum of the elements of its terms that it has no part in, if those are fixed."""
    g, parts = conditional.graph, []
    for node in conditional.nodes():
        share = conditional.share(node)
        if isinstance(share.owners, Node):
            return None
        if share.others is not None:
            parts.append(
                g.sum(restricted(g, conditional.at(conditional.low.min())(node), share.others))
            )
    return g.total(parts)
