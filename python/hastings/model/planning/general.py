"""What is left to the default kernel, which follows correlations and the gradient."""

from dataclasses import replace

from hastings.graph import Unsupported, gradient
from hastings.graph.nodes import ancestry
from hastings.model.analysis.conditional import FEW
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import leaves
from hastings.model.planning.conjugate.joint_normal import are_collinear
from hastings.model.planning.plan import General, Plan, Update
from hastings.model.variables import Latent, Term

_MOST_UNSTRUCTURED = 100


def if_unstructured(plan: Plan) -> Plan:
    """A whole state of few reals, with no hierarchy among them, unless all are drawn exactly."""
    model, latents = plan.model, plan.model.latents
    if (
        not plan.waiting
        or len(plan.free) < len(latents)
        or sum(latent.size for latent in latents) > _MOST_UNSTRUCTURED
        or any(latent.integer or _has_parents(model, latent) for latent in latents)
        or are_collinear(model, latents)
    ):
        return plan
    return replace(plan, updates=[Update("Automatic", [General(latents)])], complete=True)


def for_the_rest(plan: Plan) -> Plan:
    updates = [Update("Enumeration and walks", [General([v])]) for v in plan.waiting if v.integer]
    if reals := [latent for latent in plan.waiting if not latent.integer]:
        updates.append(Update("Automatic", [General(reals)]))
    return plan.with_updates(updates)


def better_together(model: FactorGraph, reals: list[Latent]) -> set[Latent]:
    return _coupled(model, reals) | _multiplied(model, reals)


def _has_parents(model: FactorGraph, latent: Latent) -> bool:
    """Whether it is an array of effects with variables in its prior, which factors may state."""
    if latent.size == 1 or latent.missing is not None:
        return False
    return any(
        term.distribution and len(term.leaves) > 1 and latent.state in leaves(term.value.node)
        for term in model.terms_of(latent)
    )


def _coupled(model: FactorGraph, latents: list[Latent]) -> set[Latent]:
    """Single numbers and entangled coefficients that meet in a likelihood, and so are likely to be
    correlated."""
    few = {
        v
        for v in latents
        if v.size == 1
        or (v.size <= FEW and model.conditional(v).shares is None and not _has_parents(model, v))
    }
    priors = {latent.prior for latent in model.latents if latent.missing is None}
    groups = [model.among(term.leaves, few) for term in model.terms_of(*few) if term not in priors]
    return {latent for group in groups if len(group) > 1 for latent in group}


def _multiplied(model: FactorGraph, latents: list[Latent]) -> set[Latent]:
    """Arrays that multiply each other in a likelihood, whose ridges only a gradient follows."""
    arrays, found = {v: None for v in latents if v.size > 1}, set[Latent]()
    for term in model.terms_of(*arrays):
        own = [v for v in model.among(term.leaves, arrays) if v.prior is not term]
        if len(own) > 1 and _multiply_smoothly(model.graph, own, term):
            found.update(own)
    return found


def _multiply_smoothly(g: ModelGraph, latents: list[Latent], term: Term) -> bool:
    """Whether a term with a gradient holds a product whose factors have none of these in common."""
    behind = {latent.state: {latent} for latent in latents}
    found = False
    for node in ancestry([term.node]):
        sets = [behind[argument] for argument in node.args]
        behind.setdefault(node, set().union(*sets))
        found |= node.op in ("multiply", "matmul") and all(sets) and sets[0].isdisjoint(sets[1])
    try:
        return found and all(gradient(g, g.sum(term.node), latent.state) for latent in latents)
    except Unsupported:
        return False
