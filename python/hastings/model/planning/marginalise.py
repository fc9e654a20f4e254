"""Takes out of the chains' state the variables that can be summed out and drawn back exactly."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.numpy_rules.elementwise import UFUNCS
from hastings.model.analysis.conditional import Block
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, restricted
from hastings.model.planning import conjugacy
from hastings.model.planning.missing import constraints, prediction, rows_of
from hastings.model.planning.spike_slab import switches
from hastings.model.variables import Latent, Term

# Beyond these numbers of remaining coordinates, losing conjugacy costs more than it gains.
_MOST_AROUND_LABELS = 100
_MOST_AROUND_EFFECTS = 12


@dataclass
class Summed:
    """`marginal` stands in for the `terms`, and `draw` is the variable given all that remain.
    At that draw the terms exceed the marginal by `excess`."""

    latent: Latent
    terms: list[Term]
    marginal: Term
    draw: Node
    excess: Node
    normal: tuple[Node, Node] | None = None
    """The means and precisions of normal effects."""
    constraints: list[Term] = field(default_factory=list)
    """Terms that join the marginal, and are 0 wherever they are possible."""

    def only(self, g: ModelGraph, elements: Indices) -> tuple[Node, Node]:
        """The draw of these elements, and the excess, if nothing else is wanted."""
        if self.normal is None:
            return g.gather(self.draw, elements), self.excess
        return _normal_draw(g, *self.normal, elements)


def terms_by_latent(latents: list[Latent], terms: list[Term]) -> dict[Latent, list[Term]]:
    found: dict[Node, list[Term]] = {latent.state: [] for latent in latents}
    for term in terms:
        for leaf in term.leaves:
            found[leaf].append(term)
    return {latent: found[latent.state] for latent in latents}


def sum_out(g: ModelGraph, latents: list[Latent], terms: list[Term]) -> list[Summed]:
    """In turn, so that each may use the marginals before it: missing values that would pin their
    labels; independent labels among few reals; or else normal effects that leave few reals."""
    summed: list[Summed] = []
    for stage in (_gaps, _labels, _effects):
        summed += stage(g, *remainder(latents, terms, summed))
        if any(s.latent.gaps is None for s in summed):
            break
    return summed


def remainder(
    latents: list[Latent], terms: list[Term], summed: list[Summed]
) -> tuple[list[Latent], list[Term]]:
    gone = {part for s in summed for part in (s.latent, *s.terms)}
    terms = [*terms, *(term for s in summed for term in (s.marginal, *s.constraints))]
    return [v for v in latents if v not in gone], [term for term in terms if term not in gone]


def _gaps(g: ModelGraph, latents: list[Latent], terms: list[Term]) -> Iterator[Summed]:
    touching = terms_by_latent(latents, terms)
    integers = {latent.state for latent in latents if latent.integer}
    for latent in latents:
        if latent.gaps is None or len(touching[latent]) > 1 or latent.distribution._event:
            continue
        (term,) = touching[latent]
        seen = np.delete(np.arange(term.node.size), latent.gaps)
        if not seen.size or integers.isdisjoint(set(term.leaves) - {latent.state}):
            continue
        own, marginal = rows_of(g, term, latent.gaps), rows_of(g, term, seen)
        if latent.state not in marginal.leaves and (draw := prediction(g, latent, own)):
            excess = Substitution(g, {latent.state: draw})(g.sum(own.node))
            kept = constraints(g, latent, own)
            yield Summed(latent, [term], marginal, draw, excess, constraints=kept)


def _labels(g: ModelGraph, latents: list[Latent], terms: list[Term]) -> Iterator[Summed]:
    touching = terms_by_latent(latents, terms)
    integers = {latent.state for latent in latents if latent.integer}
    for latent in latents:
        if not latent.integer:
            continue
        around = {leaf for term in touching[latent] for leaf in term.leaves} - {latent.state}
        if around & integers or not 0 < sum(leaf.size for leaf in around) <= _MOST_AROUND_LABELS:
            continue
        # Summed out, an indicator leaves its effect a spike and a slab that few moves can cross.
        effects = (other for other in latents if other.state in around)
        if any(switches(g, latent, effect, touching) for effect in effects):
            continue
        block = Block.of(g, [latent], touching[latent])
        if (found := conjugacy.enumeration(block)) and (rest := _untouched(block)):
            marginal = Term(latent.name, g("add", g.sum(_log_total(g, found.heights)), rest))
            excess = g.sum(found.log_probability)
            yield Summed(latent, block.touched, marginal, found.draw, excess)


def _effects(g: ModelGraph, latents: list[Latent], terms: list[Term]) -> Iterator[Summed]:
    largest = max(latents, key=lambda latent: latent.size)
    remaining = sum(latent.size for latent in latents) - largest.size
    if any(latent.integer for latent in latents):
        return
    if largest.size <= remaining or not 0 < remaining <= _MOST_AROUND_EFFECTS:
        return
    touching = terms_by_latent(latents, terms)
    block = Block.of(g, [largest], touching.pop(largest))
    if (parameters := conjugacy.normal_parameters(block)) and not conjugacy.are_collinear(
        g, touching
    ):
        peak = g.total(map(g.sum, map(block.at(parameters[0]), block.nodes())))
        marginal = Term(largest.name, g("add", peak, _log_volume(g, parameters[1])))
        drawn = _normal_draw(g, *parameters, np.arange(block.size))
        yield Summed(largest, block.touched, marginal, *drawn, parameters)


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
    return conjugacy.unstandardised(g, noise, mean, precision), excess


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


def _untouched(block: Block) -> Node | None:
    """The sum of the elements of its terms that the block has no part in, if those are fixed."""
    g, parts = block.graph, []
    for node in block.nodes():
        share = block.share(node)
        if isinstance(share.owners, Node):
            return None
        if share.others is not None:
            parts.append(g.sum(restricted(g, block.at(block.low.min())(node), share.others)))
    return g.total(parts)
