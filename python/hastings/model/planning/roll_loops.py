"""Rolls the variables and terms that a Python loop made into arrays."""

import itertools
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.graph import Node
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.distributions import Distribution
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution
from hastings.model.planning.plan import ChangeOfVariables, Plan
from hastings.model.variables import Latent, Term, between

_FEWEST = 16
_DEEPEST = 6


def into_arrays(plan: Plan) -> Plan:
    model, g = plan.model, plan.model.graph
    owners = {latent.prior: latent for latent in model.latents}
    named = {latent.prior for latent in plan.claims.named}
    if not (runs := _runs([term for term in model.terms if term not in named], owners)):
        return plan
    slices, states = dict[Node, Node](), dict[Term, Node]()
    for run in (run for run in runs if run[0] in owners):
        low, high = _bounds([owners[term] for term in run])
        states[run[0]] = state = g.leaf(len(run), between(low, high, owners[run[0]].integer))
        slices |= {owners[term].state: g.slice(state, k, 1) for k, term in enumerate(run)}
    rewrite, run_of = _Joining(g, slices), {term: run for run in runs for term in run}
    rolled = {
        term: _stacked(rewrite, run_of[term]) if term in run_of else term.rewritten(rewrite)
        for term in model.terms
        if run_of.get(term, [term])[0] is term
    }
    members = {}
    for latent in (latent for latent in model.latents if latent.prior in rolled):
        assert latent.prior
        prior, own = rolled[latent.prior], [latent]
        new = replace(latent, prior=prior, distribution=prior.distribution or latent.distribution)
        if array := states.get(latent.prior):
            own = [owners[term] for term in run_of[latent.prior]]
            low, high = _bounds(own)
            new = Latent(prior.name, prior.shape, array, array, low, high, new.distribution, prior)
        members[new] = [member for one in own for member in plan.members[one]]
    restated = FactorGraph(g, list(members), list(rolled.values()))
    return plan.restated(restated, members, [ChangeOfVariables(rewrite, g.scalar(0.0))])


def _stacked(rewrite: Substitution, run: list[Term]) -> Term:
    g, columns = rewrite.graph, []
    for symbols in zip(*map(_operands, run), strict=True):
        node = _stack(g, [rewrite(symbol.node) for symbol in symbols])
        columns.append(g.symbol(node, (len(run),) if node.size > 1 else ()))
    *parameters, value = columns
    assert run[0].distribution
    dist = run[0].distribution._mapped(lambda *_: parameters.pop(0))
    value = g.symbol(g.expand(value.node, len(run)), (len(run),))
    return Term.of(f"({run[0].name} to {run[-1].name})", dist, value)


def _bounds(latents: list[Latent]) -> Floats:
    return np.concatenate([(latent.low, latent.high) for latent in latents], axis=1)


def _operands(term: Term) -> list[Any]:
    return [*term.distribution._operands(), term.value] if term.distribution else []


def _kind(dist: Distribution) -> Hashable:
    inner = [_kind(value) for value in dist._parameters.values() if isinstance(value, Distribution)]
    return type(dist), *dist._parameters, *inner


def _runs(terms: list[Term], priors: Container[Term | None]) -> list[list[Term]]:
    """Terms of one number that look alike, down to the last operation of each operand."""
    alike = defaultdict(list)
    for term in terms:
        operands = _operands(term)
        if term.distribution and not term.shape and not any(symbol.shape for symbol in operands):
            ops = [symbol.node.op for symbol in operands]
            alike[_kind(term.distribution), term in priors, *ops].append(term)
    return [run for run in alike.values() if len(run) >= _FEWEST]


class _Joining(Substitution):
    """Also joins the elements that were stacked by hand."""

    def _rebuilt(self, node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "concatenate" and node.size == len(args):
            return _stack(self.graph, args, whole=True)
        return super()._rebuilt(node, args)


def _stack(g: ModelGraph, nodes: Sequence[Node], depth: int = 0, whole: bool = False) -> Node:
    """Single numbers side by side, by operations on arrays where they are alike. Unless `whole`,
    one number stands for itself repeated."""
    first = nodes[0]
    if all(node is first for node in nodes):
        return g.expand(first, len(nodes)) if whole else first
    if first.operation.compute and depth < _DEEPEST and all(node.op == first.op for node in nodes):
        columns = zip(*(node.args for node in nodes), strict=True)
        return g(first.op, *(_stack(g, column, depth + 1) for column in columns))
    parts: list[Node] = []
    for source, run in itertools.groupby(nodes, lambda n: n.args[0] if n.op == "slice" else None):
        own = list(run)
        parts += [g.gather(source, np.array([node.extent[0] for node in own]))] if source else own
    return g.concatenate(parts)
