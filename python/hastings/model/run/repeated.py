"""The default kernel on a whole real state, with several steps for each draw where that pays."""

import numpy as np

from hastings._core import core
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Kernel
from hastings.kernels.context import Context
from hastings.model.run.joint_density import JointDensity


class Repeated(Kernel):
    """Steps may cost less than presenting a draw does. Or they are made on a surrogate of the
    density, and then accepted together (delayed acceptance: Liu 2001, section 9.4)."""

    def __init__(self, density: JointDensity, presenting_cost: float) -> None:
        super().__init__()
        self._density, self._presenting_cost = density, presenting_cost

    @np.errstate(all="ignore")
    def _build(self, context: Context) -> core.Kernel:
        density, dim = self._density, context.layout.dim
        overhead = 500 + 80 * dim  # Of proposing and accepting.
        surrogate = density.surrogate() if density.cost > 5 * overhead else None
        if surrogate and 4 * (surrogate.cost + overhead) > density.cost:
            surrogate = None
        per_draw = self._presenting_cost + (density.cost if surrogate else 0)
        steps = int(min(per_draw / ((surrogate or density).cost + overhead), 2 + 3 * dim))
        if steps < 2:
            return Automatic()._build(context)
        reversible = core.automatic(context.moves(np.arange(dim)))
        rough = surrogate.native if surrogate else None
        return core.repeated(reversible, steps, rough, context.layout.native())
