"""Single rules of the planner, and plans without some."""

from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.planning import marginalise, missing, rules
from hastings.model.planning.plan import Claims, Plan

MARGINALISING = [missing.predicted_afterwards, marginalise.labels, marginalise.normal_effects]


def planned(m, *chosen):
    plan = Plan.of(FactorGraph(m._graph, m._latents, m._terms), Claims())
    for rule in chosen:
        plan = rule(plan)
    return plan


def never_marginalise(monkeypatch):
    monkeypatch.setattr(rules, "RULES", [rule for rule in rules.RULES if rule not in MARGINALISING])
