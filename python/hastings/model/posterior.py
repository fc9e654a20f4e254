"""A model made ready for one run: what the chains hold, and how that becomes the result."""

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings import _arguments as check
from hastings._arguments import Floats, Indices
from hastings._base import Evaluation, Prepared
from hastings._layout import Layout, Variable
from hastings._native import core
from hastings.graph import Node, Program, Unsupported, gradient
from hastings.kernels import Kernel, as_kernel
from hastings.model.expressions import Substitution
from hastings.model.model import Model
from hastings.model.parts import Latent, places_of
from hastings.model.planner import Planner, Sweep
from hastings.model.report import Report
from hastings.model.starts import Starts, read_init
from hastings.model.statistics import compressed
from hastings.model.summing import sum_out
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

    @exclusively
    def present(self, result: Result, steps: Indices | None = None) -> Result:
        return self.report(result, steps)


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
        summed = sum_out(g, model._latents, model._terms) if kernel is None else []
        gone = {part for s in summed for part in (s.latent, *s.terms)}
        self._latents = [latent for latent in model._latents if latent not in gone]
        self._terms = [term for term in model._terms if term not in gone] + [
            s.marginal for s in summed
        ]
        self._planner = Planner(g, self._latents, self._terms)
        super().__init__(_layout_of(self._latents))
        self._report = Report(model, summed, keep)
        self.stored = [latent.name for latent in self._report.stored]
        chosen = _chosen(kernel)
        moved = np.zeros(self.dim, bool)
        for own in chosen:
            moved[own._indices(self._own_layout)] = True
        rest = [
            latent for latent in self._latents if not moved[self._planner.indices(latent)].all()
        ]
        sweep = [Sweep(self._planner.plan(rest))] if rest else []
        self._needs_gradient = bool(chosen) or sweep[0].needs_gradient
        kernels = [*chosen, *sweep]
        self.kernel = kernels[0] if len(kernels) == 1 else FixedScan(kernels)

    @property
    def _law(self) -> Any:
        g, whole = self._graph, self._graph.input(self.dim)
        parts = [g.sum(term.node) for term in self._terms]
        parts += [latent.auxiliary for latent in self._latents if latent.auxiliary]
        slices = {leaf: g.slice(whole, at, leaf.size) for leaf, at in self._planner.places.items()}
        total = compressed(g, Substitution(g, slices)(g.total(parts)), lambda n: not n.constant)
        outputs: list[Node] = [g.defined(total)]
        try:
            slopes = gradient(g, total, whole) if self._needs_gradient else None
            both = slopes and Program([*outputs, g.scalar(0.0), slopes], self.dim).native
        except Unsupported:
            both = None
        return core.graph_target(Program(outputs, self.dim).native, both, None)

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
        if len(self._latents) == len(model._latents):
            return states
        places = places_of(model._latents)
        return np.hstack([states[:, places[v.state] :][:, : v.size] for v in self._latents])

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
