"""Holds as logarithms or logits the variables whose values may underflow, overflow or round to 1.

Under a tiny shape most of a gamma variate's mass is below the least double, and yet its logarithm
decides that shape's posterior.
"""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from hastings.graph import Node
from hastings.graph.dispatch import lift
from hastings.graph.operations.intervals import Interval
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.distributions import Dirichlet
from hastings.model.distributions.base import SAFE_POWER
from hastings.model.distributions.continuous import beta_may_lose_digits
from hastings.model.distributions.multivariate import normalised
from hastings.model.expressions.substitution import Substitution
from hastings.model.planning.conjugate import beta, gamma
from hastings.model.planning.plan import ChangeOfVariables, Plan
from hastings.model.variables import Latent, Term, between


def where_digits_are_lost(plan: Plan) -> Plan:
    model = plan.model
    if not (chosen := {v for v in plan.outside(plan.claims.seen) if _needs_link(model, v)}):
        return plan
    linked = _Linked(model, chosen)
    members = {
        new: plan.members[old] for old, new in zip(model.latents, linked.latents, strict=True)
    }
    notes = [(f"Held as its {v.distribution._link.name}", v.name) for v in members if v.natural]
    back = ChangeOfVariables(linked.rewrite, linked.excess)
    return plan.restated(
        FactorGraph(model.graph, linked.latents, linked.terms), members, [back], notes
    )


class _Linked:
    """`latents` and `terms` state the same model, with the chosen variables on the scales of their
    links. `rewrite` puts a node in their terms, whose log density is the greater by `excess`."""

    def __init__(self, model: FactorGraph, chosen: Container[Latent]) -> None:
        g = self._graph = model.graph
        self._replacements: dict[Node, Node] = {}
        self._jacobians: dict[Latent, Node] = {}
        self.latents = [self._held(v) if v in chosen else v for v in model.latents]
        self.rewrite, self.excess = Substitution(g, self._replacements), g.scalar(0.0)
        self._restate({term: term.rewritten(self.rewrite) for term in model.terms})

    def _held(self, latent: Latent) -> Latent:
        g, link = self._graph, latent.distribution._link
        if latent.auxiliary:
            # Ratios to one category would lose the others' digits. So the logarithms are kept
            # whole, with a standard normal for that of their total.
            high = np.full(latent.value.size, np.inf)
            state = g.leaf(len(high))
            value, logs, total = normalised(g.array(state, *latent.shape))
            self._replacements[latent.auxiliary] = jacobian = logs.sum().node
            new = replace(latent, low=-high, high=high, auxiliary=(-0.5 * total**2).sum().node)
        else:
            low, high = link.forward(latent.low), link.forward(latent.high)
            state = g.leaf(latent.size, between(low, high))
            value, jacobian = link.inverse(g.array(state)), link.log_slope(g.array(state)).node
            new = replace(latent, low=low, high=high)
        self._replacements[latent.value] = value.node
        new = replace(new, state=state, value=value.node, natural=latent)
        self._jacobians[new] = jacobian
        return new

    def _restate(self, terms: dict[Term, Term]) -> None:
        g, extra = self._graph, []
        for latent, jacobian in self._jacobians.items():
            assert latent.prior
            self.excess = g("add", self.excess, latent.auxiliary or g.sum(jacobian))
            if latent.prior in terms and latent.missing is None:
                prior = terms[latent.prior]
                assert prior.distribution
                density = prior.distribution._linked_log_density(g, prior.value)
                terms[latent.prior] = replace(prior, node=lift(g, density).node)
            else:  # Its prior is part of a larger term.
                extra.append(Term(latent.name, jacobian, jacobian=True))
        self.terms = [*terms.values(), *extra]
        for k, latent in enumerate(self.latents):
            prior = terms.get(latent.prior) or latent.prior.rewritten(self.rewrite)  # type: ignore[arg-type,union-attr]
            assert prior.distribution
            self.latents[k] = replace(latent, prior=prior, distribution=prior.distribution)


def _needs_link(model: FactorGraph, latent: Latent) -> bool:
    """Unless its prior keeps it away from the ends, or its conditional is proved to."""
    g = model.graph

    def interval(symbol: object) -> Interval:
        return g.interval(lift(g, symbol).node)

    if not latent.distribution._may_lose_digits(interval):
        return False
    if isinstance(latent.distribution, Dirichlet):
        return True
    conditional = model.conditional(latent)
    if shapes := beta.parameters(conditional):
        return beta_may_lose_digits(*map(g.interval, shapes))
    found = gamma.parameters(conditional)
    return not found or g.interval(found.shape).low * abs(found.power) < SAFE_POWER
