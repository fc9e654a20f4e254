"""Kernels made of other kernels."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.kernels.base import Kernel, as_kernel
from hastings.kernels.context import Context
from hastings.kernels.proposals import BaseProposal
from hastings.kernels.scan_rules import ScanRule, native_rule
from hastings.selection import History, VarianceRule, checked_weights

_ORDERS = ("forward", "symmetric", "permuted")


class Scan(Kernel):
    def __init__(self, kernels: Iterable[Kernel | BaseProposal]) -> None:
        if not np.iterable(kernels):
            raise TypeError(f"kernels must be a list of kernels; got {check.show(kernels)}.")
        self.kernels = [as_kernel(f"kernels[{k}]", kernel) for k, kernel in enumerate(kernels)]
        if not self.kernels:
            raise ValueError("kernels is empty. Give at least one.")
        super().__init__(None)

    def _indices(self, layout: Layout) -> Indices:
        return np.unique(np.concatenate([kernel._indices(layout) for kernel in self.kernels]))

    def _effect(self, layout: Layout) -> float:
        return min(kernel._effect(layout) for kernel in self.kernels)


class FixedScan(Scan):
    """One step applies every kernel.

    `order` is "forward"; "symmetric", there and back with the last kernel once, which is
    reversible; or "permuted", a fresh random order at each step.
    """

    def __init__(self, kernels: Iterable[Kernel | BaseProposal], order: str = "forward") -> None:
        super().__init__(kernels)
        self.order = check.choice("order", order, _ORDERS)

    def _build(self, context: Context) -> core.Kernel:
        return core.fixed_scan(
            [kernel._build(context) for kernel in self.kernels], _ORDERS.index(self.order)
        )


class RandomScan(Scan):
    """One step applies one kernel, chosen at random.

    Parameters
    ----------
    probabilities
        None for equal ones, or weights. Or a rule, which is applied between epochs, and then
        floored and smoothed: "adaptive" maximises the pseudo-spectral gap; "variance" or a
        `VarianceRule` minimises the error of one mean; and a function `rule(history)` of a
        `selection.History` returns weights of your own.
    costs
        For a rule: what each kernel's update costs, in any unit. By default, the coordinates that
        it draws plus the evaluations that it makes.
    keep_adapting
        Go on applying the rule after warm-up, in ever smaller steps.
    """

    def __init__(
        self,
        kernels: Iterable[Kernel | BaseProposal],
        probabilities: ArrayLike
        | str
        | VarianceRule
        | Callable[[History], ArrayLike]
        | None = None,
        *,
        costs: ArrayLike | None = None,
        keep_adapting: bool = False,
    ) -> None:
        super().__init__(kernels)
        count = len(self.kernels)
        self.keep_adapting = check.flag("keep_adapting", keep_adapting)
        self.costs = (
            None
            if costs is None
            else checked_weights("costs", check.positive_array("costs", costs), count)
        )
        self.probabilities = np.full(count, 1 / count)  # With a rule, only at the start.
        self.rule: ScanRule | None = None
        if isinstance(probabilities, str):
            name = check.choice("probabilities", probabilities, ("adaptive", "variance", "uniform"))
            if name != "uniform":
                self.rule = VarianceRule() if name == "variance" else "adaptive"
        elif callable(probabilities) or isinstance(probabilities, VarianceRule):
            self.rule = probabilities
        elif probabilities is not None:
            self.probabilities = checked_weights("probabilities", probabilities, count)
        if self.rule is None and (costs is not None or keep_adapting):
            raise ValueError('costs and keep_adapting need a rule. Pass probabilities="adaptive".')

    def _effect(self, layout: Layout) -> float:
        return super()._effect(layout) / len(self.kernels)

    def _build(self, context: Context) -> core.Kernel:
        layout = context.layout
        if self.rule is None:
            used = np.flatnonzero(self.probabilities)  # One that is never chosen moves nothing.
            return core.random_scan(
                [self.kernels[k]._build(context) for k in used], self.probabilities[used]
            )
        blocks = [kernel._indices(layout) for kernel in self.kernels]
        rule = native_rule(self.rule, blocks, layout)
        costs = np.empty(0) if self.costs is None else self.costs
        updates = core.Updates(
            [block.tolist() for block in blocks],
            costs,
            [kernel._effect(layout) for kernel in self.kernels],
        )
        return core.adaptive_scan(
            [kernel._build(context) for kernel in self.kernels], rule, updates, self.keep_adapting
        )
