"""Turns the states that the chains stored into draws of the user's variables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings.graph import Graph, Node
from hastings.model.analysis.lookups import strays, unproved
from hastings.model.expressions.formula import Formula, Seeds
from hastings.model.expressions.substitution import leaves
from hastings.model.model import Model
from hastings.model.planning.plan import Plan
from hastings.model.rewrites.linear_predictors import projected
from hastings.model.rewrites.simplify import simplified
from hastings.model.run import unseen
from hastings.model.run.audit import audit, walls
from hastings.model.run.derived_checks import DerivedChecks
from hastings.model.variables import places_of
from hastings.results.plan import PlanEntry
from hastings.results.result import Result
from hastings.targets.prepared import Criteria, Diagnosis

_STORING_COST = 25.0  # Of a number in fresh memory, in the units of a program's cost.


class Derived:
    """`stored` are the variables that it needs, and `width` the numbers in a reported draw."""

    def __init__(self, model: Model, plan: Plan, keep: Any) -> None:
        g = model._graph
        self._model, self._plan = model, plan
        known = {v.name: (v.value, v.shape, v.integer) for v in model._latents}
        known |= {
            name: (s.node, s.shape, s.dtype.kind != "f") for name, s in model._derived.items()
        }
        self._kept = {name: known[name] for name in _names(keep, list(known))}
        self.derived_names = [
            name
            for name, (node, _, _) in self._kept.items()
            if name in model._derived and not node.constant
        ]
        self.width = sum(node.size for node, _, _ in self._kept.values())
        outputs = self._in_chains(
            [*(node for node, _, _ in self._kept.values()), strays(g, unproved(g))]
        )
        read = set(leaves(*outputs))
        self.stored = [v for v in plan.model.latents if v.state in read]
        if not self.stored:
            raise ValueError(f"keep is {check.show(keep)}, of which nothing depends on the chains.")
        plain = outputs[:-2] == [v.state for v in self.stored] and all(
            node.fill == 0 for node in outputs[-2:]
        )
        self._layout = _layout_of(g, self._kept)
        self._latents = list(model._latents)
        self.checks = DerivedChecks(g, outputs[:-2], self.stored, self._layout)
        self._latest: tuple[Seeds, Floats] | None = None
        self._formula, self.cost = None, _STORING_COST * self.width
        if not plain or [v.name for v in self.stored] != list(self._kept):
            self._formula = Formula(projected(g, simplified(g, *outputs)), places_of(self.stored))
            self.cost += self._formula.cost
        missing = (latent for latent in model._latents if latent.missing is not None)
        notes = [*plan.notes, *((f"Imputed {v.size:,} missing", v.name) for v in missing)]
        self._notes = [
            PlanEntry(note, _listed([name for other, name in notes if other == note]), 0, {}, {})
            for note in dict(notes)
        ]

    def _in_chains(self, nodes: Sequence[Node]) -> list[Node]:
        """The model's nodes as functions of the chains' state, and then what turns the chains' log
        density into the model's own."""
        g, latents = self._model._graph, self._model._latents
        correction = g("subtract", 0.0, g.total(v.auxiliary for v in latents if v.auxiliary))
        outputs = [*nodes, correction]
        for restatement in self._plan.restatements:
            outputs = restatement(g, outputs)
        return outputs

    def audit(self, states: Floats, log_density: Floats) -> list[str]:
        """The problems that whole states of the chains show, whatever is kept."""
        g, latents = self._model._graph, self._plan.model.latents

        def formula(nodes: Sequence[Node]) -> Formula:
            return Formula(simplified(g, *self._in_chains(nodes)), places_of(latents))

        carries = any(latent.value is not latent.state for latent in latents)
        problems = walls(g, latents, self._plan.model.terms, states)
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

    def unseen_sizes(self, states: Floats, log_density: Floats) -> Floats:
        """For each reported column, from the user's latents, marginalised or not."""
        g, sizes = self._model._graph, np.zeros(self.width)

        def draws_of(inputs: list[Node], wanted: int) -> Floats:
            drawn = Formula(simplified(g, *self._in_chains(inputs)[:-1]), places_of(self.stored))
            some = states[:, :: max(1, log_density.size // wanted)]
            return drawn(some.reshape(-1, some.shape[-1])).reshape(*some.shape[:2], -1)

        if log_density.size:
            outputs = [self._kept[name][0] for name in self.derived_names]
            columns = self._layout.select("keep", self.derived_names)
            sizes[columns] = unseen.sizes(g, outputs, self._latents, draws_of)
        return sizes

    def diagnose(
        self,
        states: Floats,
        log_density: Floats,
        steps: Indices,
        criteria: Criteria,
        may_go_on: bool,
    ) -> Diagnosis:
        diagnosis = self.checks(
            states, lambda: self._values(states, log_density, steps), criteria, may_go_on
        )
        if may_go_on and diagnosis[0] > 1:
            self._latest = None
        return diagnosis

    def _values(self, states: Floats, log_density: Floats, steps: Indices) -> Floats:
        """They are remembered, since draws that pass their checks are presented next."""
        assert self._formula
        seeds = _seeds(states, log_density, steps)
        if self._latest is None or not np.array_equal(self._latest[0], seeds):
            self._latest = seeds, self._formula(states.reshape(-1, states.shape[-1]), seeds)
        return self._latest[1].reshape(*states.shape[:2], self.width + 2)


def _layout_of(g: Graph, kept: dict[str, tuple[Node, tuple[int, ...], bool]]) -> Layout:
    sizes = [node.size for node, _, _ in kept.values()]
    starts = dict(zip(kept, np.cumsum([0, *sizes]).tolist(), strict=False))
    variables = {name: Variable(starts[name], shape) for name, (_, shape, _) in kept.items()}
    integer = np.repeat([whole for _, _, whole in kept.values()], sizes)
    low, high = np.repeat([g.interval(node)[:2] for node, _, _ in kept.values()], sizes, axis=0).T
    return Layout.of(sum(sizes), low, high, integer, variables)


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
