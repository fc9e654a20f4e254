"""A model made ready for one run: what the chains hold, and how that becomes the result."""

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hastings import _arguments as check
from hastings._arguments import Floats, Indices
from hastings._base import Evaluation, Prepared, Reviewer
from hastings._layout import Layout, Variable
from hastings._native import core
from hastings.kernels import Kernel, as_kernel
from hastings.model.law import Law, Repeated
from hastings.model.loops import Rolled
from hastings.model.model import Model
from hastings.model.parts import Latent, places_of
from hastings.model.planner import Planner, Sweep
from hastings.model.report import Report
from hastings.model.starts import Starts, read_init
from hastings.model.summing import remainder, sum_out
from hastings.result import Result
from hastings.scans import FixedScan, Scan
from hastings.targets.builtin import WithConditionals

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

    def present(self, result: Result, steps: Indices | None = None) -> Result:
        return self.report(result, steps)

    @property
    def second_opinion(self) -> Reviewer | None:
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
        self._latents, self._terms = remainder(rolled.latents, rolled.terms, summed)
        self._planner = Planner(g, self._latents, self._terms)
        self._members = [one for latent in self._latents for one in rolled.members[latent]]
        super().__init__(_layout_of(self._members))
        self.report_of = partial(Report, model, rolled, summed)  # Takes the names to keep.
        self._report = self.report_of(keep)
        self.stored = [one.name for latent in self._report.stored for one in rolled.members[latent]]
        chosen = _chosen(kernel)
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
        return _Presented(self._native(), Evaluation.LANES, self._report, width=self._report.width)

    @exclusively
    @np.errstate(all="ignore")
    def _starts(self, chains: int, rng: np.random.Generator) -> Floats:
        model = self._model
        states = Starts(self._graph, model._latents, model._terms, chains, rng).find(self.given)
        if self._members == model._latents:
            return states
        places = places_of(model._latents)
        return np.hstack([states[:, places[v.state] :][:, : v.size] for v in self._members])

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
        return kernels[0] if len(kernels) == 1 else core.fixed_scan(kernels, 0)


def _layout_of(latents: list[Latent]) -> Layout:
    places = places_of(latents)
    low, high = np.concatenate([(latent.low, latent.high) for latent in latents], axis=1)
    integer = np.repeat([v.integer for v in latents], [v.size for v in latents])
    variables = {
        v.name: Variable(places[v.state], v.shape if v.size == v.value.size else (v.size,))
        for v in latents
    }
    return Layout.of(len(low), low, high, integer, variables)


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
