"""A model made ready for one run: what the chains hold, and how that becomes the result."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings._core import core
from hastings.kernels.base import Kernel
from hastings.kernels.scans import FixedScan
from hastings.model.analysis.factor_graph import FactorGraph
from hastings.model.analysis.lookups import find_stray
from hastings.model.expressions.formula import values_at
from hastings.model.expressions.substitution import leaves
from hastings.model.model import Model
from hastings.model.planning.plan import Claims
from hastings.model.planning.rules import plan_for
from hastings.model.run.claims import claims_of, read_kernels
from hastings.model.run.derived import Derived
from hastings.model.run.draws import derived_conditional
from hastings.model.run.initialise import Starts, read_init
from hastings.model.run.joint_density import JointDensity
from hastings.model.run.repeated import Repeated
from hastings.model.run.sweep import Sweep
from hastings.model.variables import Latent, places_of
from hastings.results.result import Result
from hastings.targets.builtin.base import WithConditionals
from hastings.targets.prepared import DerivedCheck, Evaluation, Prepared

_AUDITED_CHAINS = 4

_graphs = threading.RLock()


@contextmanager
def _holding_graphs() -> Iterator[None]:
    with _graphs:
        yield


exclusively = _holding_graphs()
"""Preparing a run adds nodes to the model's graph, which threads may share."""


@exclusively
@np.errstate(all="ignore")
def _unseen_sizes(derived: Derived, states: Floats, log_density: Floats) -> Floats:
    return derived.unseen_sizes(states, log_density)


@dataclass
class _Presented(Prepared):
    derived: Derived
    space: Any

    def present(self, result: Result, steps: Indices | None = None) -> Result:
        presented = self.derived(result, steps)
        if not self.derived.derived_names:
            return presented
        sizes = partial(_unseen_sizes, self.derived, result._draws, result.log_density)
        return replace(presented, _unseen_sizes=cache(sizes))

    def audit(self, positions: Floats) -> list[str]:
        states = positions[:_AUDITED_CHAINS]
        with _holding_graphs(), np.errstate(all="ignore"):
            return self.derived.audit(states, self.native.evaluate(self.space, states.T))

    @property
    def derived_check(self) -> DerivedCheck | None:
        return self.derived.diagnose if self.derived.checks else None


class Posterior(WithConditionals):
    """From the arguments of `sample`. The run takes `kernel`, `stored` and `chains` from here."""

    @exclusively
    @np.errstate(all="ignore")
    def __init__(self, model: Model, init: Any, kernel: Any, keep: Any) -> None:
        if not model._latents:
            raise ValueError("The model has nothing to sample. Add a variable with latent.")
        g = self._graph = model._graph
        self._model, self.given = model, {} if init is None else read_init(model._latents, init)
        self.chains = max(
            (len(rows) for rows in self.given.values() if len(rows) > 1), default=None
        )
        stated, chosen = FactorGraph(g, model._latents, model._terms), read_kernels(kernel)
        as_stated = {latent: [latent] for latent in model._latents}
        claims = claims_of(chosen, stated, _layout_of(as_stated)) if chosen else Claims()
        plan = plan_for(stated, claims)
        self._stated, self._held, self._members = stated, plan.model, plan.members
        super().__init__(_layout_of(plan.members))
        # A result keeps this, which takes the names to keep, so it holds none of the analysis.
        bare = replace(plan, model=replace(plan.model), updates=(), joint_moves=())
        self.derived_of = partial(Derived, model, bare)
        self._derived = self.derived_of(keep)
        self.stored = [one.name for latent in self._derived.stored for one in plan.members[latent]]
        sweep = [Sweep(plan)] if plan.updates else []
        self._joint = JointDensity.of(
            plan.model, np.arange(self.dim) if chosen else sweep[0].sloped
        )
        kernels: list[Kernel] = [*chosen, *sweep]
        if not chosen and sweep[0].is_general:
            kernels = [Repeated(self._joint, self._derived.cost)]
        self.kernel = kernels[0] if len(kernels) == 1 else FixedScan(kernels)

    @property
    def _law(self) -> Any:
        return self._joint.native

    @exclusively
    @np.errstate(all="ignore")
    def _native(self) -> Any:
        return self._law

    @exclusively
    def _build(self, kernel: Any, context: Any) -> Any:
        return super()._build(kernel, context)

    def _prepare(self, layout: Layout) -> Prepared:
        return _Presented(
            self._native(),
            Evaluation.LANES,
            self._derived,
            layout.native(),
            width=self._derived.width,
            proper=self._proper(),
        )

    def _proper(self) -> list[bool]:
        """The coordinates that have a proper prior, which no factor changes."""
        model = self._model
        factors = set(model._factors)
        changed = set(leaves(*(term.node for term in model._terms if term.name in factors)))
        proper = [
            all(one.distribution._proper and one.state not in changed for one in members)
            for members in self._members.values()
        ]
        return list(np.repeat(proper, [latent.size for latent in self._members]).tolist())

    @exclusively
    @np.errstate(all="ignore")
    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        model = self._model
        states = Starts(self._stated, chains, rng).find(self.given)
        nodes = [latent.value for latent in model._latents]
        values = values_at(nodes, places_of(model._latents), states)
        if stray := find_stray(self._graph, model._latents, model._terms, np.hstack(values)[0]):
            raise ValueError(stray)
        return self.states_at(dict(zip(model._latents, values, strict=True)))

    def states_at(self, values: Mapping[Latent, Floats]) -> Floats:
        """The chains' states, in rows, at which the model's own variables have these values."""
        return np.hstack(
            [
                latent.state_of(np.hstack([values[one] for one in members]))
                for latent, members in self._members.items()
            ]
        )

    @np.errstate(all="ignore")
    def _conditional(self, indices: Indices) -> core.Kernel | None:
        return derived_conditional(self._held, indices)


def _layout_of(members: Mapping[Latent, list[Latent]]) -> Layout:
    """From each variable of the state, and the model's own that it stands for."""
    low, high = np.concatenate([(latent.low, latent.high) for latent in members], axis=1)
    integer = np.repeat([v.integer for v in members], [v.size for v in members])
    variables = dict[str, Variable]()
    for latent, start in zip(members, places_of(list(members)).values(), strict=True):
        if len(own := members[latent]) > 1:
            variables |= {one.name: Variable(start + k, ()) for k, one in enumerate(own)}
        else:
            shape = latent.shape if latent.size == latent.value.size else (latent.size,)
            variables[latent.name] = Variable(start, shape)
    return Layout.of(len(low), low, high, integer, variables)
