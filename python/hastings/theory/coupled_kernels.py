"""Turns a kernel into the core's coupled version of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._core import core
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.context import Context
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.proposals import (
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

    def couple(self, kernel: Kernel) -> core.Coupled:
        if isinstance(kernel, RandomScan):
            used = np.flatnonzero(kernel.probabilities)
            parts = [self.couple(kernel.kernels[k]) for k in used]
            return core.coupled_at_random(parts, kernel.probabilities[used].tolist(), False)
        if isinstance(kernel, FixedScan):
            parts = [self.couple(part) for part in kernel.kernels]
            if kernel.order == "permuted":
                return core.coupled_at_random(parts, [1.0] * len(parts), True)
            return core.coupled_in_turn([parts[k] for k in kernel_parts.in_order(kernel)])
        block = kernel._indices(self._context.layout)
        if isinstance(kernel, Hastings):
            return self._hastings(kernel, block)
        if isinstance(kernel, Gibbs) and kernel.draw is None:
            return self._gibbs(kernel, block)
        raise _cannot(f"{type(kernel).__name__} update")

    def _gibbs(self, kernel: Gibbs, block: Indices) -> core.Coupled:
        target = self._context.target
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

    def _hastings(self, kernel: Hastings, block: Indices) -> core.Coupled:
        context, proposal = self._context, kernel.proposal
        scheme = kernel._scheme(block, context)
        if isinstance(proposal, RandomWalk):
            if proposal.increments in ("normal", "student_t"):
                self.offered.add("reflection")
            step = proposal._fixed_step(block, context.layout)
            return core.coupled_walk(scheme, *step, self._coupling != "maximal")
        if isinstance(proposal, Independence):
            if isinstance(law := proposal.dist, EllipticalMixture):
                return core.coupled_independence(scheme, law._components(), law._df)
            return core.coupled_python(scheme, _shared(kernel_parts.ScipyLaw(law, block, context)))
        if isinstance(proposal, MatrixProposal):
            return core.common_numbers(kernel._build(context))
        if isinstance(proposal, Proposal) and proposal.log_density is not None:
            return core.coupled_python(scheme, _by_rejection(proposal, block, context))
        raise _cannot(type(proposal).__name__)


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
