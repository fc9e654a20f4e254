"""Compiles the exact draws of a plan to the core's Gibbs kernels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hastings._common.checks import Indices
from hastings._core import core
from hastings.model.analysis.conditional import Write
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.expressions.formula import Formula
from hastings.model.expressions.substitution import Substitution
from hastings.model.planning import exact
from hastings.model.planning.plan import Update
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.simplify import simplified


def gibbs(model: FactorGraph, writes: Sequence[Write]) -> core.Kernel:
    drawn = simplified(model.graph, *(write.node for write in _if_possible(model, writes)))
    formula = Formula(projected(model.graph, drawn), model.places)
    return core.formula_gibbs(formula.native, model.written(writes).tolist())


def derived_conditional(model: FactorGraph, indices: Indices) -> core.Kernel | None:
    """For a user's `Gibbs` with no draw function, if these coordinates have exact draws."""
    masks = {latent: np.isin(model.indices(latent), indices) for latent in model.holding(indices)}
    whole = len(masks) > 1 and all(mask.all() for mask in masks.values())
    joint = exact.of_several(model, list(masks)) if whole else None
    apart = (
        exact.of_variable(model, latent, None if mask.all() else np.flatnonzero(mask))
        for latent, mask in masks.items()
    )
    updates: list[Update | None] = [joint] if joint else list(apart)
    if None in updates:
        return None
    kernels = [
        core.named_scan(
            [gibbs(model, step.writes) for step in update.steps],
            update.name,
            np.unique(model.written(update.writes)).tolist(),
        )
        for update in filter(None, updates)
    ]
    return kernels[0] if len(kernels) == 1 else core.fixed_scan(kernels, 0)


def _if_possible(model: FactorGraph, writes: Sequence[Write]) -> list[Write]:
    """A draw is refused, as by a Metropolis step, where rounding put it on a bound or it breaks a
    constraint that its rule left out."""
    g = model.graph
    checked = [write.unless_on_a_bound(g) for write in writes]
    terms = model.terms_of(*(write.latent for write in writes if not write.latent.integer))
    if not (constraints := [g.sum(term.node) for term in terms if term.constraint]):
        return checked
    states = {
        w.latent.state: g.spliced(w.latent.state, np.arange(w.latent.size)[w.elements], w.node)
        for w in writes
    }
    holds = g("less", -np.inf, Substitution(g, states)(g.total(constraints)))
    return [replace(write, node=g("where", holds, write.node, np.nan)) for write in checked]
