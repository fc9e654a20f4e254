"""Turns the states that the chains stored into draws of the user's variables."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hastings import _arguments as check
from hastings._arguments import Indices
from hastings._layout import Layout, Variable
from hastings.graph import Node
from hastings.graph.nodes import ancestry
from hastings.model.expressions import Formula, Seeds, Substitution, leaves
from hastings.model.model import Model
from hastings.model.parts import places_of
from hastings.model.summing import Summed
from hastings.plan import PlanEntry
from hastings.result import Result

_COPYING = ("slice", "gather", "concatenate", "copy")


class Report:
    """`stored` are the variables that it needs, and `width` the numbers in a reported draw."""

    def __init__(self, model: Model, summed: list[Summed], keep: Any) -> None:
        g = model._graph
        known = {v.name: (v.value, v.shape, v.integer) for v in model._latents}
        known |= {
            name: (s.node, s.shape, s.dtype.kind != "f") for name, s in model._derived.items()
        }
        self._kept = {name: known[name] for name in _names(keep, list(known))}
        self.width = sum(node.size for node, _, _ in self._kept.values())
        # What turns the chains' log density into the model's own.
        auxiliary = g.total(v.auxiliary for v in model._latents if v.auxiliary)
        correction = g("subtract", g.total(s.excess for s in summed), auxiliary)
        outputs = [*(node for node, _, _ in self._kept.values()), correction, _stray_indices(model)]
        self._outputs = list(
            map(Substitution(g, {s.latent.state: s.draw for s in summed}), outputs)
        )
        read = set(leaves(*self._outputs))
        self.stored = [v for v in model._latents if v.state in read]
        if not self.stored:
            raise ValueError(f"keep is {check.show(keep)}, of which nothing depends on the chains.")
        self._plain = outputs[:-2] == [v.state for v in self.stored] and all(
            node.fill == 0 for node in outputs[-2:]
        )
        notes = [("Summed out and drawn back", s.latent.name) for s in summed]
        notes += [
            (f"Imputed {v.size:,} missing", v.name) for v in model._latents if v.gaps is not None
        ]
        self._notes = [
            PlanEntry(note, _listed([name for other, name in notes if other == note]), 0, {}, {})
            for note in dict(notes)
        ]

    def __call__(self, result: Result, steps: Indices | None = None) -> Result:
        """`steps` numbers the draws. No draw's values depend on which others are there."""
        plan = replace(result.plan, entries=[*result.plan.entries, *self._notes], target="a model")
        if self._plain and [v.name for v in self.stored] == list(self._kept):
            return replace(result, plan=plan)
        chains, draws, width = result._draws.shape
        seeds = _seeds(result, np.arange(draws) if steps is None else steps)
        formula = Formula(self._outputs, places_of(self.stored))
        values = formula(result._draws.reshape(-1, width), seeds).reshape(
            chains, draws, self.width + 2
        )
        variables, integer, start = {}, np.zeros(self.width, bool), 0
        for name, (_, shape, whole) in self._kept.items():
            variables[name] = Variable(start, shape)
            integer[start : (start := start + math.prod(shape))] = whole
        problems = list(result.problems)
        if values[..., -1].any():
            problems.append(
                "A variable index ran past the end of an array, so the draws are not of the model "
                "as written. Bound the variable, with Truncated or DiscreteUniform."
            )
        return replace(
            result,
            _draws=values[..., :-2],
            _columns=np.arange(self.width),
            _layout=Layout.of(self.width, integer=integer, variables=variables),
            log_density=result.log_density + values[..., -2],
            problems=problems,
            plan=plan,
        )


def _seeds(result: Result, steps: Indices) -> Seeds:
    """A hash of each draw's chain, step and values, so that equal runs stay equal."""
    chains, _, width = result._draws.shape
    odd = np.random.PCG64(0).random_raw(width + 2) | np.uint64(1)
    seeds: Seeds = result._draws.view(np.uint64) @ odd[2:] + result.log_density.view(np.uint64)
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


def _stray_indices(model: Model) -> Node:
    """Counts the variable indices that are out of range, of those that bounds do not keep in."""
    g, counts = model._graph, []
    latents = {latent.state: latent for latent in model._latents}
    for index, length in dict.fromkeys(g.lookups):
        if all(
            -length <= latents[node].low.min() and latents[node].high.max() < length
            if node in latents
            else node.op in _COPYING or (node.constant and node.data.dtype.kind == "i")
            for node in ancestry([index])
        ):
            continue
        counts.append(g.sum(g("or", g("less", index, -length), g("less_equal", length, index))))
    return g.total(counts)
