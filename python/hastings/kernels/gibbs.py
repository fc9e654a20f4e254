"""Updates that draw a block exactly, from its conditional law."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._common.layout import Indexer
from hastings._core import core
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.kernels.user_draws import draw_rows
from hastings.targets.builtin.base import WithConditionals

_MOST_VALUES = 100_000
_CHECKED_STEPS = 20


class Gibbs(Kernel):
    """Redraws the block `on` from its law given everything else.

    `draw(x, rng)` gets one chain's whole state and a NumPy Generator, and returns the block's new
    values. With none, the target's own conditional is used: a builtin's, or for bounded integers
    of any target, the one found by evaluating each of their values.
    """

    def __init__(
        self,
        draw: Callable[[Any, np.random.Generator], ArrayLike] | None = None,
        on: Indexer | None = None,
    ) -> None:
        if draw is not None and not callable(draw):
            raise TypeError(
                f"draw must be a function draw(x, rng); got {check.show(draw)}. To name a block, "
                "write Gibbs(on=...)."
            )
        self.draw = draw
        super().__init__(on)

    def _build(self, context: Context) -> core.Kernel:
        indices = self._indices(context.layout)
        context.moves(indices)
        if self.draw is not None:
            return self._from_function(self.draw, indices, context)
        target = context.target
        own = target._conditional(indices) if isinstance(target, WithConditionals) else None
        return _enumeration(indices, context) if own is None else own

    @staticmethod
    def _from_function(draw: Callable[..., Any], indices: Indices, context: Context) -> core.Kernel:
        context.calls_python = True
        layout = context.layout
        low, high = layout.low[indices], layout.high[indices]
        bounded = np.isfinite(low).any() or np.isfinite(high).any()

        def redraw(states: Floats, chains: list[int]) -> Floats:
            drawn = draw_rows(draw, layout.as_user_sees(states), chains, indices, context)
            if bounded and (outside := np.argwhere((drawn < low) | (drawn > high))).size:
                row, k = outside[0]
                raise ValueError(
                    f"draw gave {drawn[row, k]} for {layout.label(indices[k])}, which is outside "
                    f"its support, the bounds ({low[k]}, {high[k]}). Make the two agree."
                )
            return drawn

        return core.python_gibbs(redraw, indices.tolist(), _CHECKED_STEPS)


def _enumeration(indices: Indices, context: Context) -> core.Kernel:
    layout = context.layout
    if (values := layout.values(indices)) > _MOST_VALUES:
        why = (
            f"has {values:.3g} values, and the limit is {_MOST_VALUES:,}"
            if values < np.inf
            else "is not a block of bounded integers"
        )
        raise ValueError(
            "Gibbs has no draw function for the block that starts with "
            f"{layout.label(indices[0])}. "
            f"The target has no conditional of its own for it, and it {why}. Give draw, a smaller "
            "block, or use Slice or Hastings."
        )
    return core.enumerate(layout.ranges(indices))
