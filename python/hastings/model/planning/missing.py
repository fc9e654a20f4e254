"""Missing observations that nothing depends on, which can be left out and predicted afterwards."""

import math
from typing import Any

import numpy as np

from hastings._common.checks import Indices
from hastings.graph import Node
from hastings.graph.dispatch import lift
from hastings.graph.numpy_rules.elementwise import spread
from hastings.model.analysis.conditional import Conditional
from hastings.model.distributions.limits import has_tails
from hastings.model.distributions.quantiles import quantile
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves, restricted
from hastings.model.planning.conjugate import FAMILIES
from hastings.model.planning.enumeration import enumeration
from hastings.model.planning.marginalise import Marginalised, without
from hastings.model.planning.plan import Plan
from hastings.model.variables import Latent, Term


def predicted_afterwards(plan: Plan) -> Plan:
    """Those under integers, which they would hold in place."""
    model, g, found = plan.model, plan.model.graph, []
    for latent in plan.outside(plan.claims.needed):
        if latent.missing is None or latent.distribution._event:
            continue
        term, *others = model.terms_of(latent)
        if others or not any(other.integer for other in model.neighbours(latent)):
            continue
        if not (seen := np.delete(np.arange(term.node.size), latent.missing)).size:
            continue
        own, marginal = _rows_of(g, term, latent.missing), _rows_of(g, term, seen)
        if latent.state not in marginal.leaves and (draw := _prediction(g, latent, own)):
            excess = Substitution(g, {latent.state: draw})(g.sum(own.node))
            kept = [marginal, *_constraints(g, own)]
            found.append(Marginalised(latent, [term], kept, draw, excess))
    return without(plan, found)


def _rows_of(g: ModelGraph, term: Term, rows: Indices) -> Term:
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


def _prediction(g: ModelGraph, missing: Latent, own: Term) -> Node | None:
    """A draw from the term that holds just the missing values."""
    assert own.distribution
    if missing.state in leaves(*(symbol.node for symbol in own.distribution._operands())):
        return None
    conditional = Conditional.of(g, [missing], [own])
    if missing.integer and (found := enumeration(conditional)):
        return found.draw
    for family in () if missing.integer else FAMILIES.values():
        if writes := family(conditional):
            return writes[0].node
    if not has_tails(own.distribution):
        return None
    level = g.array(g.variates("uniform", missing.size))
    inverted: Node = own.distribution._link.inverse(quantile(g, own.distribution, level)).node
    return inverted


def _constraints(g: ModelGraph, own: Term) -> list[Term]:
    """What is left of that term: its parameters must be valid, unless they are proved to be."""
    assert own.distribution
    valid = lift(g, own.distribution._is_valid(g)).node
    if g.interval(valid).low == 1:
        return []
    return [Term(own.name, g("where", valid, 0.0, -np.inf), constraint=True)]
