"""A model made ready for one run: what the chains hold, and how that becomes the result."""

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common import recipes
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout, Variable
from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel, as_kernel
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.scans import FixedScan, Scan
from hastings.model.analysis.lookups import find_stray
from hastings.model.expressions.formula import values_at
from hastings.model.model import Model
from hastings.model.planning.links import Linked
from hastings.model.planning.marginalise import remainder, sum_out
from hastings.model.planning.planner import Planner, Sweep
from hastings.model.planning.roll_loops import Rolled
from hastings.model.run.derived import Report
from hastings.model.run.initialise import Starts, read_init
from hastings.model.run.joint_density import Law, Repeated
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


@dataclass
class _Presented(Prepared):
    report: Report
    space: Any

    def present(self, result: Result, steps: Indices | None = None) -> Result:
        return self.report(result, steps)

    def audit(self, positions: Floats) -> list[str]:
        states = positions[:_AUDITED_CHAINS]
        with _holding_graphs(), np.errstate(all="ignore"):
            return self.report.audit(states, self.native.evaluate(self.space, states.T))

    @property
    def derived_check(self) -> DerivedCheck | None:
        return self.report.opinion if self.report.scrutiny else None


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
        # A user's kernel sees the whole state.
        rolled = Rolled(g, model._latents, model._terms, kernel is None)
        summed = sum_out(g, rolled.latents, rolled.terms) if kernel is None else []
        latents, terms = remainder(rolled.latents, rolled.terms, summed)
        chosen = _chosen(kernel)
        linked = Linked(g, latents, terms, _unseen(latents, chosen))
        self._latents, self._terms = linked.latents, linked.terms
        self._planner = Planner(g, self._latents, self._terms)
        self._members = {
            new: rolled.members[old] for old, new in zip(latents, self._latents, strict=True)
        }
        super().__init__(_layout_of(self._members))
        self.report_of = partial(Report, model, rolled, summed, linked)  # Takes the names to keep.
        self._report = self.report_of(keep)
        self.stored = [one.name for latent in self._report.stored for one in self._members[latent]]
        moved = np.zeros(self.dim, bool)
        for own in chosen:
            moved[own._indices(self._own_layout)] = True
        rest = [
            latent for latent in self._latents if not moved[self._planner.indices(latent)].all()
        ]
        sweep = [Sweep(self._planner.plan(rest))] if rest else []
        sloped = np.arange(self.dim) if chosen else sweep[0].general
        self._joint = Law.of(g, self._latents, self._terms, sloped)
        kernels: list[Kernel] = [*chosen, *sweep]
        if not chosen and sweep[0].is_general:
            kernels = [Repeated(self._joint, self._report.cost)]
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
            self._report,
            layout.native(),
            width=self._report.width,
        )

    @exclusively
    @np.errstate(all="ignore")
    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        model = self._model
        states = Starts(self._graph, model._latents, model._terms, chains, rng).find(self.given)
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
    def _conditional(self, indices: Indices) -> Any:
        wanted = np.zeros(self.dim, bool)
        wanted[indices] = True
        masks = {latent: wanted[self._planner.indices(latent)] for latent in self._latents}
        masks = {latent: mask for latent, mask in masks.items() if mask.any()}
        whole = len(masks) > 1 and all(mask.all() for mask in masks.values())
        joint = self._planner.joint(list(masks)) if whole else None
        kernels = [
            None
            if update is None
            else core.named_scan(update.kernels, update.name, update.indices.tolist())
            for update in (
                [joint]
                if joint
                else [
                    self._planner.exact(v, None if m.all() else np.flatnonzero(m))
                    for v, m in masks.items()
                ]
            )
        ]
        if None in kernels:
            return None
        return kernels[0] if len(kernels) == 1 else core.fixed_scan(list(filter(None, kernels)), 0)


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


def _unseen(latents: list[Latent], kernels: list[Kernel]) -> set[Latent]:
    """The variables whose scale makes no difference to what the user's kernels mean."""
    unseen, waiting = {latent.name: latent for latent in latents}, list(kernels)
    if recipes.holds_code(recipes.describe(kernels)):
        return set()
    while waiting:
        if isinstance(kernel := waiting.pop(), Scan):
            waiting += kernel.kernels
            continue
        if isinstance(kernel, Gibbs | Automatic) and kernel.on is None:
            continue
        names: Any = kernel.on if isinstance(kernel.on, list | tuple) else [kernel.on]
        if not all(isinstance(name, str) for name in names):
            return set()
        for name in () if isinstance(kernel, Gibbs | Automatic) else names:
            unseen.pop(name.partition("[")[0], None)
            unseen.pop(name, None)
    return set(unseen.values())


def _chosen(kernel: Any) -> list[Kernel]:
    if not isinstance(kernel, Mapping):
        return [] if kernel is None else [as_kernel("kernel", kernel)]
    kernels = []
    for name, value in kernel.items():
        own = copy.copy(as_kernel(f"kernel[{check.show(name)}]", value))
        if own.on is not None or isinstance(own, Scan):
            raise ValueError(
                f"kernel[{name!r}] must be one kernel without on=, as its key says that."
            )
        own.on = name
        kernels.append(own)
    return kernels
