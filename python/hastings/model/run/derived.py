"""Turns the states that the chains stored into draws of the user's variables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.analysis.lookups import strays, unproved
from hastings.model.expressions.formula import Formula, Seeds
from hastings.model.expressions.graph import ModelGraph
from hastings.model.expressions.substitution import Substitution, leaves
from hastings.model.model import Model
from hastings.model.planning.links import Linked
from hastings.model.planning.marginalise import Summed
from hastings.model.planning.roll_loops import Rolled
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.simplify import simplified
from hastings.model.run.audit import audit, walls
from hastings.model.run.derived_checks import Scrutiny
from hastings.model.variables import places_of
from hastings.results.plan import PlanEntry
from hastings.results.result import Result
from hastings.targets.prepared import Criteria, Diagnosis

_STORING_COST = 25.0  # Of a number in fresh memory, in the units of a program's cost.


class Report:
    """`stored` are the variables that it needs, and `width` the numbers in a reported draw."""

    def __init__(
        self, model: Model, rolled: Rolled, summed: list[Summed], linked: Linked, keep: Any
    ) -> None:
        g = model._graph
        self._model, self._rolled, self._summed, self._linked = model, rolled, summed, linked
        known = {v.name: (v.value, v.shape, v.integer) for v in model._latents}
        known |= {
            name: (s.node, s.shape, s.dtype.kind != "f") for name, s in model._derived.items()
        }
        self._kept = {name: known[name] for name in _names(keep, list(known))}
        self.width = sum(node.size for node, _, _ in self._kept.values())
        outputs = self._in_chains(
            [*(node for node, _, _ in self._kept.values()), strays(g, unproved(g))]
        )
        read = set(leaves(*outputs))
        self.stored = [v for v in linked.latents if v.state in read]
        if not self.stored:
            raise ValueError(f"keep is {check.show(keep)}, of which nothing depends on the chains.")
        plain = outputs[:-2] == [v.state for v in self.stored] and all(
            node.fill == 0 for node in outputs[-2:]
        )
        self._layout = _layout_of(self._kept)
        self.scrutiny = Scrutiny(g, outputs[:-2], self.stored, self._layout)
        self._latest: tuple[Seeds, Floats] | None = None
        self._formula, self.cost = None, _STORING_COST * self.width
        if not plain or [v.name for v in self.stored] != list(self._kept):
            self._formula = Formula(projected(g, simplified(g, *outputs)), places_of(self.stored))
            self.cost += self._formula.cost
        notes = [
            ("Summed out and drawn back", one.name)
            for s in summed
            if s.latent.gaps is None
            for one in rolled.members[s.latent]
        ]
        notes += [
            (f"Imputed {v.size:,} missing", v.name) for v in model._latents if v.gaps is not None
        ]
        notes += [
            (f"Held as its {v.distribution._link.name}", v.name)
            for v in linked.latents
            if v.natural
        ]
        self._notes = [
            PlanEntry(note, _listed([name for other, name in notes if other == note]), 0, {}, {})
            for note in dict(notes)
        ]

    def _in_chains(self, nodes: Sequence[Node]) -> list[Node]:
        """The model's nodes as functions of the chains' state, and then what turns the chains' log
        density into the model's own."""
        g, latents = self._model._graph, self._model._latents
        correction = g("subtract", 0.0, g.total(v.auxiliary for v in latents if v.auxiliary))
        outputs = list(map(self._rolled.rewrite, [*nodes, correction]))
        for one in self._summed:
            outputs = _drawn_back(g, one, outputs)
        *values, correction = map(self._linked.rewrite, outputs)
        return [*values, g("subtract", correction, self._linked.excess)]

    def audit(self, states: Floats, log_density: Floats) -> list[str]:
        """The problems that whole states of the chains show, whatever is kept."""
        g, latents = self._model._graph, self._linked.latents

        def formula(nodes: Sequence[Node]) -> Formula:
            return Formula(simplified(g, *self._in_chains(nodes)), places_of(latents))

        carries = any(latent.value is not latent.state for latent in latents)
        problems = walls(g, latents, self._linked.terms, states)
        return problems or audit(self._model, formula, states, log_density, carries)

    def __call__(self, result: Result, steps: Indices | None = None) -> Result:
        """`steps` numbers the draws. No draw's values depend on which others are there."""
        plan = replace(result.plan, entries=[*result.plan.entries, *self._notes], target="a model")
        if self._formula is None:
            return replace(result, plan=plan)
        steps = np.arange(result._draws.shape[1]) if steps is None else steps
        values, self._latest = self._values(result._draws, result.log_density, steps), None
        problems = list(result.problems)
        if values[..., -2].any():
            problems.append(
                "A variable index ran past the end of an array, so the draws are not of the model "
                "as written. Bound the variable, with Truncated or DiscreteUniform."
            )
        return replace(
            result,
            _draws=values[..., :-2],
            _columns=np.arange(self.width),
            _layout=self._layout,
            log_density=result.log_density + values[..., -1],
            problems=problems,
            plan=plan,
        )

    def opinion(
        self,
        states: Floats,
        log_density: Floats,
        steps: Indices,
        criteria: Criteria,
        may_go_on: bool,
    ) -> Diagnosis:
        opinion = self.scrutiny(
            states, lambda: self._values(states, log_density, steps), criteria, may_go_on
        )
        if may_go_on and opinion[0] > 1:
            self._latest = None
        return opinion

    def _values(self, states: Floats, log_density: Floats, steps: Indices) -> Floats:
        """They are remembered, since draws that pass their review are presented next."""
        assert self._formula
        seeds = _seeds(states, log_density, steps)
        if self._latest is None or not np.array_equal(self._latest[0], seeds):
            self._latest = seeds, self._formula(states.reshape(-1, states.shape[-1]), seeds)
        return self._latest[1].reshape(*states.shape[:2], self.width + 2)


def _layout_of(kept: dict[str, tuple[Node, tuple[int, ...], bool]]) -> Layout:
    sizes = [node.size for node, _, _ in kept.values()]
    starts = dict(zip(kept, np.cumsum([0, *sizes]).tolist(), strict=False))
    variables = {name: Variable(starts[name], shape) for name, (_, shape, _) in kept.items()}
    integer = np.repeat([whole for _, _, whole in kept.values()], sizes)
    return Layout.of(sum(sizes), integer=integer, variables=variables)


def _drawn_back(g: ModelGraph, summed: Summed, outputs: list[Node]) -> list[Node]:
    """The outputs at a draw of the variable, with its excess added to the last."""
    state = summed.latent.state
    readers = [node for node in ancestry(outputs) if state in node.args]
    if state in outputs or any(node.op not in ("slice", "gather") for node in readers):
        replacements, excess = {state: summed.draw}, summed.excess
    else:
        positions = g.constant(np.arange(state.size))
        read = {node: g.rebuilt(node, [positions, *node.args[1:]]).data for node in readers}
        elements = np.unique(np.concatenate([[], *read.values()])).astype(np.intp)
        draw, excess = summed.only(g, elements)
        replacements = {
            node: g.gather(draw, elements.searchsorted(own)) for node, own in read.items()
        }
    *values, correction = map(Substitution(g, replacements), outputs)
    return [*values, g("add", correction, excess)]


def _seeds(states: Floats, log_density: Floats, steps: Indices) -> Seeds:
    """A hash of each draw's chain, step and values, so that equal runs stay equal."""
    chains, _, width = states.shape
    odd = np.random.PCG64(0).random_raw(width + 2) | np.uint64(1)
    seeds: Seeds = states.view(np.uint64) @ odd[2:] + log_density.view(np.uint64)
    seeds += np.arange(chains, dtype=np.uint64)[:, None] * odd[0] + steps.astype(np.uint64) * odd[1]
    return seeds.reshape(-1)


def _names(keep: Any, known: list[str]) -> list[str]:
    if keep is None:
        return known
    names = list(keep) if np.iterable(keep) and not isinstance(keep, str) else [keep]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"keep names {unknown[0]!r}, but the variables are {check.show(known)}.")
    return [name for name in known if name in names]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
