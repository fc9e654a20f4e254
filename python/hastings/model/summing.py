"""Takes out of the chains' state the variables that can be summed out and drawn back exactly."""

from dataclasses import dataclass

from hastings.graph import Node
from hastings.graph.elementwise import UFUNCS
from hastings.model import conjugacy
from hastings.model.blocks import Block
from hastings.model.expressions import ModelGraph, restricted
from hastings.model.moves import selection
from hastings.model.parts import Latent, Term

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


def terms_by_latent(latents: list[Latent], terms: list[Term]) -> dict[Latent, list[Term]]:
    found: dict[Node, list[Term]] = {latent.state: [] for latent in latents}
    for term in terms:
        for leaf in term.leaves:
            found[leaf].append(term)
    return {latent: found[latent.state] for latent in latents}


def sum_out(g: ModelGraph, latents: list[Latent], terms: list[Term]) -> list[Summed]:
    """Independent labels among few reals; or else normal effects that leave only a few reals."""
    touching = terms_by_latent(latents, terms)
    integers = {latent.state for latent in latents if latent.integer}
    summed = []
    for latent in latents:
        if not latent.integer:
            continue
        around = {leaf for term in touching[latent] for leaf in term.leaves} - {latent.state}
        if around & integers or not 0 < sum(leaf.size for leaf in around) <= _MOST_AROUND_LABELS:
            continue
        # Summed out, an indicator leaves its effect a spike and a slab that few moves can cross.
        effects = (other for other in latents if other.state in around)
        if any(selection(g, latent, effect, touching) for effect in effects):
            continue
        block = Block.of(g, [latent], touching[latent])
        if (found := conjugacy.enumeration(block)) and (rest := _untouched(block)):
            marginal = Term(latent.name, g("add", g.sum(_log_total(g, found.heights)), rest))
            excess = g.sum(found.log_probability)
            summed.append(Summed(latent, block.touched, marginal, found.draw, excess))
    largest = max(latents, key=lambda latent: latent.size)
    remaining = sum(latent.size for latent in latents) - largest.size
    if integers or largest.size <= remaining or not 0 < remaining <= _MOST_AROUND_EFFECTS:
        return summed
    block = Block.of(g, [largest], touching[largest])
    if parameters := conjugacy.normal_parameters(block):
        peak = g.total(map(g.sum, map(block.at(parameters[0]), block.nodes())))
        volume = g("multiply", -0.5, g.sum(g("log", parameters[1])))
        noise = g.variates("normal", block.size)
        marginal = Term(largest.name, g("add", peak, volume))
        excess = g("subtract", g("multiply", -0.5, g.sum(g("multiply", noise, noise))), volume)
        draw = conjugacy.unstandardised(g, noise, *parameters)
        summed.append(Summed(largest, block.touched, marginal, draw, excess))
    return summed


def _log_total(g: ModelGraph, heights: list[Node]) -> Node:
    """The logarithm of the sum of exponentials. The largest of them need not be computed."""
    if len(heights) == 2:
        return UFUNCS["logaddexp"](g, *heights)
    top, others = heights[0], []
    for height in heights[1:]:
        others.append(g("minimum", top, height))
        top = g("maximum", top, height)
    ratios = [g("exp", g("subtract", other, top)) for other in others]
    return g("add", top, g("log", g.total([g.scalar(1.0), *ratios])))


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
