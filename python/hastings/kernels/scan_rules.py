"""The rule by which a random scan adapts its selection probabilities, as the core takes it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core
from hastings.selection import History, VarianceRule, checked_weights, require_disjoint

ScanRule = Literal["adaptive"] | VarianceRule | Callable[[History], ArrayLike]


def native_rule(rule: ScanRule, blocks: Sequence[Indices], layout: Layout) -> core.SelectionRule:
    if not callable(rule):
        require_disjoint("kernels", blocks, layout)
        if isinstance(rule, VarianceRule):
            return core.SelectionRule.variance(rule._sized(layout.dim))
        return core.SelectionRule.gap()

    def suggest(arrays: tuple[Floats, Floats], *rest: Any) -> Floats:
        history = History(layout.as_user_sees(arrays[0].copy()), arrays[1].copy(), *rest)
        return checked_weights(
            "the weights from the rule for probabilities", rule(history), len(blocks)
        )

    return core.SelectionRule.python(suggest)
