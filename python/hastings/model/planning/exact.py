"""Gibbs updates: exact draws from the conditionals that are conjugate or can be enumerated."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hastings._common.checks import Indices
from hastings.model.analysis.conditional import FEW, Conditional
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.planning.conjugate import FAMILIES, joint_normal, normal
from hastings.model.planning.enumeration import enumeration
from hastings.model.planning.plan import Draw, Plan, Update
from hastings.model.variables import Latent

_INSEPARABLE = 0.03  # One at a time, predictors this collinear take a thousand sweeps a draw.


def single_variables(plan: Plan) -> Plan:
    return plan.with_updates(of_variable(plan.model, latent) for latent in plan.waiting)


def joint_normals(plan: Plan) -> Plan:
    """Joins the coefficients that share terms, where together they are still Gaussian."""
    model = plan.model
    gaussian = [
        latent
        for latent in plan.waiting
        if latent.unbounded
        and latent.size <= joint_normal.MOST_JOINT
        and normal.affine_forms(model.conditional(latent))
    ]
    effects = [v for v in gaussian if v.size > FEW and model.conditional(v).shares is not None]
    # Arrays of effects are cheaper apart, unless they are such as slopes on the calendar year.
    if len(effects) < 2 or not joint_normal.are_collinear(model, effects, _INSEPARABLE):
        gaussian = [latent for latent in gaussian if latent not in effects]
    groups = (group for group in _connected(model, gaussian) if 1 < len(group) <= 2 * FEW)
    return plan.with_updates(of_several(model, group) for group in groups)


def _connected(model: FactorGraph, latents: list[Latent]) -> Iterator[list[Latent]]:
    left = dict.fromkeys(latents)
    while left:
        group = [left.popitem()[0]]
        for member in group:
            for term in model.terms_of(member):
                for other in model.among(term.leaves, left):
                    group.append(other)
                    del left[other]
        yield group


def of_several(model: FactorGraph, latents: Sequence[Latent]) -> Update | None:
    if not all(latent.unbounded for latent in latents):
        return None
    writes = joint_normal.draw(model.conditional(*latents))
    return Update("Joint normal", [Draw(writes)]) if writes else None


def of_variable(
    model: FactorGraph, latent: Latent, elements: Indices | None = None
) -> Update | None:
    """By default, of all its elements."""
    if latent.value is latent.state:
        conditional = model.conditional(latent)
    else:
        conditional = Conditional.of_values(model.graph, latent, model.terms_of(latent))
    if latent.auxiliary:  # Its elements are tied to each other.
        return _at_once(conditional, False) if elements is None else None
    return of(conditional if elements is None else conditional.part(elements), latent.integer)


def of(conditional: Conditional, integer: bool) -> Update | None:
    """At once, or else a colour at a time."""
    if update := _at_once(conditional, integer):
        return update
    conditional = conditional if integer else _unconstrained(conditional)
    updates = []
    for part in conditional.colours(integer) if conditional.shares is None else ():
        if (update := _at_once(part, integer)) is None:
            return None
        updates.append(update)
    if not updates:
        return None
    return Update.joining(f"{updates[0].name} in {len(updates)} colours", updates)


def _at_once(conditional: Conditional, integer: bool) -> Update | None:
    if integer:
        found = enumeration(conditional)
        return Update("Enumeration", [Draw(conditional.written(found.draw))]) if found else None
    conditional = _unconstrained(conditional)
    for name, family in FAMILIES.items():
        if writes := family(conditional):
            return Update(name, [Draw(writes)])
    return None


def _unconstrained(conditional: Conditional) -> Conditional:
    """A draw that breaks a constraint is refused afterwards."""
    terms = [term for term in conditional.terms if not term.constraint]
    return (
        conditional if len(terms) == len(conditional.terms) else replace(conditional, terms=terms)
    )
