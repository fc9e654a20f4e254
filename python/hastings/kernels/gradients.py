"""Proposals that follow the gradient of the log density."""

from collections.abc import Callable
from typing import ClassVar

from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common.checks import Indices
from hastings._common.covariance import CholeskyFactor
from hastings._core import core
from hastings.kernels.context import Context
from hastings.kernels.proposals import BaseProposal, require_real

_METRICS = ("auto", "diagonal", "low_rank", "dense")  # As in the core.
_MOST_DENSE = 2000

_Builder = Callable[[core.Scheme, float | None, int | None, core.Shape | None, int], core.Kernel]


class _GradientProposal(BaseProposal):
    _builder: ClassVar[_Builder]
    steps: int | None = None

    def __init__(
        self, step_size: float | None = None, *, metric: str | ArrayLike | None = None
    ) -> None:
        self.step_size = None if step_size is None else check.positive("step_size", step_size)
        if metric is None:
            metric = "auto" if step_size is None else 1.0
        self.metric = metric
        self._kind, self._factor = 0, None
        if isinstance(metric, str):
            self._kind = _METRICS.index(check.choice("metric", metric, _METRICS))
        else:
            self._factor = CholeskyFactor.of_covariance("metric", metric)

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        require_real(type(self).__name__, indices, context.layout)
        if _METRICS[self._kind] == "dense" and len(indices) > _MOST_DENSE:
            raise ValueError(
                f"metric is 'dense', which cannot be learned for {len(indices):,} coordinates. Use "
                "'low_rank' or 'diagonal'."
            )
        shape = None if self._factor is None else self._factor.native(len(indices))
        return type(self)._builder(scheme, self.step_size, self.steps, shape, self._kind)


class Langevin(_GradientProposal):
    """Proposes y = x + (h²/2) M g + h √M z, where g is the gradient and z is standard normal.

    Parameters
    ----------
    step_size
        h. By default it is learned.
    metric
        M, which should be like the target's covariance. A number, a vector of variances or a
        matrix stays fixed, and is in your coordinates. "diagonal", "low_rank" and "dense" are
        learned, with bounds transformed away, and "auto" chooses among them. The default is
        "auto", or the identity if `step_size` is given.
    """

    _builder = core.langevin


class BarkerProposal(_GradientProposal):
    """Proposes a normal step whose coordinates are each more likely to point uphill.

    It is a little slower than `Langevin`, but a steep gradient cannot throw it far. The parameters
    are those of `Langevin`.
    """

    _builder = core.barker_proposal


class Hamiltonian(_GradientProposal):
    """Proposes the end of a trajectory of `steps` leapfrog steps from a fresh momentum.

    `step_size` and `metric`, the inverse of the mass matrix, are as for `Langevin`. A learned step
    size varies a little from one trajectory to the next, and a given one does not. By default
    `steps` is learned too.
    """

    _builder = core.hamiltonian

    def __init__(
        self,
        step_size: float | None = None,
        steps: int | None = None,
        *,
        metric: str | ArrayLike | None = None,
    ) -> None:
        super().__init__(step_size, metric=metric)
        self.steps = None if steps is None else check.count("steps", steps, most=10**5)
