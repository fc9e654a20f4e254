"""Kernels: the transitions that move a chain and leave its target unchanged."""

import abc

from hastings._common import checks as check
from hastings._common.checks import Indices
from hastings._common.layout import Indexer, Layout
from hastings._common.recipes import Recorded
from hastings._core import core
from hastings.kernels.acceptance import Acceptance, AcceptanceRule
from hastings.kernels.context import Context
from hastings.kernels.proposals import BaseProposal


class Kernel(Recorded, abc.ABC):
    """The base of all kernels. A kernel is a description, and any number of runs can share it."""

    def __init__(self, on: Indexer | None = None) -> None:
        self.on = on

    @abc.abstractmethod
    def _build(self, context: Context) -> core.Kernel: ...

    def _indices(self, layout: Layout) -> Indices:
        return layout.select("on", self.on)

    def _effect(self, layout: Layout) -> float:
        """Roughly how much of an exact draw of its block one step is worth."""
        return 1.0


class Hastings(Kernel):
    """Proposes a move, then accepts it or stays.

    Parameters
    ----------
    proposal
        A `RandomWalk`, an `Independence`, a `Proposal` or any other proposal.
    acceptance
        "metropolis", "barker", a function `g(r)` of the Hastings ratio with g(r) = r g(1/r) and
        g ≤ 1, or a function `alpha(x, y)` of the block's values, whose balance is up to you.
    on
        The block to move: an index or a variable's name, or a list of them. By default, everything.
    """

    def __init__(
        self,
        proposal: BaseProposal,
        acceptance: Acceptance = "metropolis",
        on: Indexer | None = None,
    ) -> None:
        if not isinstance(proposal, BaseProposal):
            raise TypeError(
                "proposal must be a proposal such as RandomWalk() or Proposal(draw, ...); got "
                f"{check.show(proposal)}."
            )
        super().__init__(on)
        self.proposal, self.acceptance = proposal, acceptance
        self._rule = AcceptanceRule(acceptance)

    def _effect(self, layout: Layout) -> float:
        return 0.6 / (0.6 + len(self._indices(layout)))  # A tuned walk's, on a Gaussian.

    def _scheme(self, indices: Indices, context: Context) -> core.Scheme:
        """What the core's kernel needs besides its proposal."""
        return core.Scheme(self._rule.native(context, indices), context.moves(indices))

    def _build(self, context: Context) -> core.Kernel:
        indices = self._indices(context.layout)
        return self.proposal._build(self._scheme(indices, context), indices, context)


def as_kernel(argument: str, kernel: object) -> Kernel:
    if isinstance(kernel, BaseProposal):
        return Hastings(kernel)
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"{argument} must be a kernel or a proposal, such as RandomWalk(); got "
            f"{check.show(kernel)}."
        )
    return kernel
