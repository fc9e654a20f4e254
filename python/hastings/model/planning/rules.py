"""The rules, in the order in which they are tried."""

from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.planning import (
    exact,
    general,
    group_moves,
    interweaving,
    links,
    marginalise,
    metropolis,
    missing,
    roll_loops,
    spike_slab,
)
from hastings.model.planning.plan import Claims, Plan, Rule

RULES: list[Rule] = [
    # What the chains hold. Each may use the marginals before it.
    roll_loops.into_arrays,
    missing.predicted_afterwards,
    marginalise.labels,
    marginalise.normal_effects,
    links.where_digits_are_lost,
    # An update for each variable: the first that applies.
    spike_slab.in_regressions,
    exact.joint_normals,
    exact.single_variables,
    general.if_unstructured,
    metropolis.independent_elements,
    general.for_the_rest,
    # Joint moves, as many as apply.
    spike_slab.flips,
    interweaving.of_hierarchies,
    group_moves.of_symmetries,
]


def plan_for(model: FactorGraph, claims: Claims) -> Plan:
    plan = Plan.of(model, claims)
    for rule in RULES:
        plan = plan if plan.complete else rule(plan)
    return plan
