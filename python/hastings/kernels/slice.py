"""Slice sampling, of one coordinate at a time."""

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.layout import Indexer
from hastings._core import core
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context


class Slice(Kernel):
    """Slice sampling of each coordinate of `on` in turn, real or integer.

    `width` is the first guess at a slice's length: a number, or one for each coordinate. It
    affects only the cost, and by default is learned during warm-up.
    """

    def __init__(self, width: ArrayLike | None = None, on: Indexer | None = None) -> None:
        self.width = None if width is None else check.positive_array("width", width, [0, 1])
        super().__init__(on)

    def _build(self, context: Context) -> core.Kernel:
        indices = self._indices(context.layout)
        context.moves(indices)
        if self.width is not None and self.width.shape not in ((), indices.shape):
            raise ValueError(
                f"width has {self.width.size} entries, but must be for {len(indices)} coordinates."
            )
        widths = np.broadcast_to(np.array(self.width), indices.shape).tolist()
        steps = list(
            map(core.slice, indices.tolist(), widths, context.layout.integer[indices].tolist())
        )
        return steps[0] if len(steps) == 1 else core.fixed_scan(steps, 0)
