"""Turns a kernel into the core's coupled version of it."""

from collections.abc import Callable
from functools import singledispatchmethod
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._core import core
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.context import Context
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.proposals import (
    BaseProposal,
    Independence,
    MatrixProposal,
    Proposal,
    RandomWalk,
)
from hastings.kernels.scans import FixedScan, RandomScan
from hastings.targets import HierarchicalNormal, Ising, TruncatedGaussian
from hastings.targets.builtin.elliptical import BoundedGaussian, EllipticalMixture
from hastings.theory import kernel_parts

PairFunction = Callable[[Floats, Floats, Floats], Floats]


class Coupler:
    """`offered` collects the names of the couplings that the kernel's parts can have."""

    def __init__(self, context: Context, coupling: str | None) -> None:
        self._context, self._coupling = context, coupling
        self.offered = {"maximal"}

    @singledispatchmethod
    def couple(self, kernel: Kernel) -> core.Coupled:
        raise _cannot(f"{type(kernel).__name__} update")

    @couple.register
    def _random_scan(self, kernel: RandomScan) -> core.Coupled:
        used = np.flatnonzero(kernel.probabilities)
        parts = [self.couple(kernel.kernels[k]) for k in used]
        return core.coupled_at_random(parts, kernel.probabilities[used].tolist(), permute=False)

    @couple.register
    def _fixed_scan(self, kernel: FixedScan) -> core.Coupled:
        parts = [self.couple(part) for part in kernel.kernels]
        if kernel.order == "permuted":
            return core.coupled_at_random(parts, [1.0] * len(parts), permute=True)
        return core.coupled_in_turn([parts[k] for k in kernel_parts.in_order(kernel)])

    @couple.register
    def _gibbs(self, kernel: Gibbs) -> core.Coupled:
        if kernel.draw is not None:
            raise _cannot("Gibbs update")
        target, block = self._context.target, kernel._indices(self._context.layout)
        if isinstance(target, BoundedGaussian):
            if not isinstance(target, TruncatedGaussian):
                self.offered.add("reflection")
            return core.coupled_gaussian(target._law, block.tolist())
        if isinstance(target, HierarchicalNormal) and block.max() >= len(target.y):
            return core.coupled_top_level(
                target._law, len(target.y) in block, len(target.y) + 1 in block
            )
        if isinstance(target, Ising):
            self.offered.add("monotone")
        return core.common_numbers(kernel._build(self._context))

    @couple.register
    def _hastings(self, kernel: Hastings) -> core.Coupled:
        block = kernel._indices(self._context.layout)
        return self._proposal(kernel.proposal, kernel._scheme(block, self._context), block)

    @singledispatchmethod
    def _proposal(
        self, proposal: BaseProposal, scheme: core.Scheme, block: Indices
    ) -> core.Coupled:
        raise _cannot(type(proposal).__name__)

    @_proposal.register
    def _walk(self, proposal: RandomWalk, scheme: core.Scheme, block: Indices) -> core.Coupled:
        if proposal.increments in ("normal", "student_t"):
            self.offered.add("reflection")
        step = proposal._fixed_step(block, self._context.layout)
        return core.coupled_walk(scheme, *step, reflect=self._coupling != "maximal")

    @_proposal.register
    def _independence(
        self, proposal: Independence, scheme: core.Scheme, block: Indices
    ) -> core.Coupled:
        if isinstance(law := proposal.dist, EllipticalMixture):
            return core.coupled_independence(scheme, law._components(), law._df)
        return core.coupled_python(
            scheme, _shared(kernel_parts.ScipyLaw(law, block, self._context))
        )

    @_proposal.register
    def _matrix(
        self, proposal: MatrixProposal, scheme: core.Scheme, block: Indices
    ) -> core.Coupled:
        return core.common_numbers(proposal._build(scheme, block, self._context))

    @_proposal.register
    def _own(self, proposal: Proposal, scheme: core.Scheme, block: Indices) -> core.Coupled:
        if proposal.log_density is None:
            raise _cannot("Proposal")
        return core.coupled_python(scheme, _by_rejection(proposal, block, self._context))


def _cannot(what: str) -> ValueError:
    return ValueError(
        f"kernel cannot be coupled: there is no coupling for its {what}. Use RandomWalk, "
        "Independence, a Proposal with log_density, or the target's own Gibbs updates."
    )


def _shared(law: kernel_parts.ScipyLaw) -> PairFunction:
    def propose(x: Floats, y: Floats, coupled: Floats) -> Floats:
        candidates, log_factors = law(x, [])
        for_y = law.log_density(y) - law.log_density(candidates)
        return np.stack([np.column_stack([candidates, f]) for f in (log_factors, for_y)], axis=1)

    return propose


def _by_rejection(proposal: Proposal, block: Indices, context: Context) -> PairFunction:
    """The maximal coupling of a user's proposals."""
    rng, density = context.stream(0), proposal.log_density
    assert density is not None

    def seen(values: Floats) -> Any:
        return context.layout.as_user_sees(values.copy(), block)

    def draw(state: Floats) -> Floats:
        """A candidate, followed by its log Hastings factor."""
        return np.append(*proposal._propose(state[None], [0], block, context))

    def favours(candidate: Floats, own: Floats, other: Floats) -> bool:
        ours, theirs = (density(seen(candidate[:-1]), seen(state)) for state in (own, other))
        return not np.asarray(theirs - ours).item() >= -rng.exponential()

    def partner(first: Floats, x: Floats, y: Floats) -> Floats:
        if not favours(first, x, y):
            return np.append(first[:-1], proposal._log_factor(seen(y), seen(first[:-1])))
        while not favours(second := draw(y), y, x):
            pass
        return second

    def propose(x: Floats, y: Floats, coupled: Floats) -> Floats:
        found = np.empty((len(x), 2, len(block) + 1))
        for row in range(len(x)):
            found[row] = first = draw(x[row])
            if coupled[row, 0]:
                found[row, 1] = partner(first, x[row], y[row])
        return found

    return propose
