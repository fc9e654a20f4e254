"""Ways to propose a move. `Hastings` turns one into a kernel."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common import reading
from hastings._common.checks import Floats, Indices
from hastings._common.covariance import CholeskyFactor
from hastings._common.layout import Layout
from hastings._common.recipes import Recorded
from hastings._core import core
from hastings.kernels.context import Context
from hastings.kernels.user_draws import BufferedIndependence, draw_rows
from hastings.targets.builtin.elliptical import (
    BoundedGaussian,
    EllipticalMixture,
    TruncatedGaussian,
)

_INCREMENTS = ("normal", "uniform", "student_t", "bactrian")


class BaseProposal(Recorded, abc.ABC):
    @abc.abstractmethod
    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        """The core's Hastings kernel with this proposal."""


class RandomWalk(BaseProposal):
    """Proposes the current point plus a symmetric step, which is rounded for integers.

    Parameters
    ----------
    scale, cov
        The step's standard deviation (a number or a vector), or its covariance. Either stays
        fixed, and is in your coordinates. With neither, the step is learned.
    increments
        "normal", "uniform", "bactrian" (two humps, best on one coordinate), or "student_t" with
        `df` degrees of freedom.
    adapt
        What is learned: "covariance" (adaptive Metropolis), "robust" (Vihola's rule, which needs
        no moments) or "scale" (one factor on the coordinates' initial scales).
    keep_adapting
        Go on learning after warm-up, in ever smaller steps and within fixed limits.
    """

    def __init__(
        self,
        scale: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        increments: str = "normal",
        df: float = 5.0,
        adapt: str | None = None,
        keep_adapting: bool = False,
    ) -> None:
        self.increments = check.choice("increments", increments, _INCREMENTS)
        self.df = check.positive("df", df)
        self.adapt = (
            None
            if adapt is None
            else check.choice("adapt", adapt, ("covariance", "robust", "scale"))
        )
        self.keep_adapting = check.flag("keep_adapting", keep_adapting)
        if (scale is not None) + (cov is not None) + bool(adapt or keep_adapting) > 1:
            raise ValueError(
                "Give one of scale, cov, or adapt and keep_adapting: a given step stays fixed."
            )
        self._factor = None if cov is None else CholeskyFactor.of_covariance("cov", cov)
        if scale is not None:
            self._factor = CholeskyFactor("scale", check.positive_array("scale", scale, [0, 1]))

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        if self._factor is not None:
            return core.random_walk(scheme, *self._fixed_step(indices, context.layout))
        rule = self.adapt or ("covariance" if len(indices) > 1 else "scale")
        return core.learned_walk(scheme, self._increments(), rule, self.keep_adapting)

    def _increments(self) -> core.Increments:
        return core.Increments(_INCREMENTS.index(self.increments), self.df)

    def _fixed_step(
        self, indices: Indices, layout: Layout
    ) -> tuple[core.Shape, core.Increments, list[int]]:
        """Its shape, its law, and the places in the block where it is rounded."""
        assert self._factor is not None
        integers = np.flatnonzero(layout.integer[indices]).tolist()
        return self._factor.native(len(indices)), self._increments(), integers


class Directional(BaseProposal):
    """Moves along one axis at a time, of a frame learned from the draws.

    `method` is "metropolis", with a tuned step for each axis, or "gibbs": an exact draw along the
    axis for a builtin Gaussian, and a slice-sampling step for any other target. With
    `keep_adapting` the frame goes on turning after warm-up, ever more rarely.
    """

    def __init__(self, method: str = "metropolis", *, keep_adapting: bool = False) -> None:
        self.method = check.choice("method", method, ("metropolis", "gibbs"))
        self.keep_adapting = check.flag("keep_adapting", keep_adapting)

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        require_real("Directional", indices, context.layout)
        target, whole = context.target, not context.layout.block(indices)
        if self.method == "gibbs" and whole and isinstance(target, BoundedGaussian):
            return target._law.directional(self.keep_adapting)
        return core.directional(scheme, self.method == "gibbs", self.keep_adapting)


class MatrixProposal(BaseProposal):
    """See `Proposal.from_matrix`."""

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = check.probabilities("matrix", matrix, [2])
        if self.matrix.shape[0] != self.matrix.shape[1]:
            raise ValueError(f"matrix must be square; got shape {self.matrix.shape}.")
        check.require("matrix", self.matrix, self.matrix >= 0, "zero or more")
        totals = self.matrix.sum(axis=1)
        check.require("matrix.sum(axis=1)", totals, abs(totals - 1) < 1e-6, "1 for every row")
        self.matrix /= totals[:, None]

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        if (values := context.layout.values(indices)) != len(self.matrix):
            raise ValueError(
                f"matrix has {len(self.matrix)} rows, but the block has {values:.0f} states. It "
                "needs a row for each state of a block of bounded integers."
            )
        return core.matrix_proposal(scheme, self.matrix, context.layout.ranges(indices))


class Independence(BaseProposal):
    """Proposes a fresh draw from `dist`, whose tails should be no lighter than the target's.

    `dist` is a `targets.Gaussian`, `StudentT` or `GaussianMixture`, or a frozen SciPy law; a law
    on the line applies to each coordinate. With none, a t law is fitted during warm-up.
    """

    def __init__(self, dist: Any = None) -> None:
        scipy_like = hasattr(dist, "rvs") and (hasattr(dist, "logpdf") or hasattr(dist, "logpmf"))
        builtin = isinstance(dist, EllipticalMixture) and not isinstance(dist, TruncatedGaussian)
        if not (dist is None or scipy_like or builtin):
            raise TypeError(
                f"dist must be a frozen SciPy law, or a Gaussian, StudentT or GaussianMixture from "
                f"hastings.targets; got {check.show(dist)}."
            )
        self.dist = dist

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        if self.dist is None or isinstance(self.dist, EllipticalMixture):
            require_real("Independence with a continuous law", indices, context.layout)
        if self.dist is None:
            return core.learned_independence(scheme)
        if isinstance(self.dist, EllipticalMixture):
            if self.dist.dim != len(indices):
                raise ValueError(
                    f"dist has {self.dist.dim} dimensions, but must propose {len(indices)} "
                    "coordinates."
                )
            return core.independence(scheme, self.dist._components(), self.dist._df)
        context.calls_python = True
        return core.python_proposal(
            scheme, BufferedIndependence(self.dist, indices, context), "Independence"
        )


class Proposal(BaseProposal):
    """Your own proposal.

    `draw(x, rng)` gets one chain's block and a NumPy Generator, and returns the proposed block.
    `log_density(y, x)` is log q(y given x), up to a constant. Give it, or say that the proposal
    is `symmetric`.
    """

    def __init__(
        self,
        draw: Callable[[Any, np.random.Generator], ArrayLike],
        log_density: Callable[[Any, Any], float] | None = None,
        symmetric: bool = False,
    ) -> None:
        self.draw = check.function("draw", draw)
        self.symmetric = check.flag("symmetric", symmetric)
        self.log_density = (
            None if log_density is None else check.function("log_density", log_density)
        )
        if log_density is None and not symmetric:
            raise ValueError(
                "Proposal needs log_density(y, x), or symmetric=True if q(y given x) equals "
                "q(x given y). Without one of them the draws would be wrong."
            )

    @staticmethod
    def from_matrix(matrix: ArrayLike) -> MatrixProposal:
        """On bounded integers: `matrix[i, j]` is the probability of proposing the block's j-th
        state from its i-th, in C order."""
        return MatrixProposal(matrix)

    def _build(self, scheme: core.Scheme, indices: Indices, context: Context) -> core.Kernel:
        context.calls_python = True
        return core.python_proposal(
            scheme, lambda x, chains: self._propose(x, chains, indices, context), "Proposal"
        )

    def _propose(
        self, current: Floats, chains: list[int], indices: Indices, context: Context
    ) -> tuple[Floats, Any]:
        """A candidate for each row, and the log Hastings factors."""
        x = context.layout.as_user_sees(current, indices)
        y = draw_rows(self.draw, x, chains, indices, context)
        if self.log_density is None:
            return y, np.zeros(len(y))
        return y, list(map(self._log_factor, x, context.layout.as_user_sees(y, indices)))

    def _log_factor(self, x: Any, y: Any) -> float:
        assert self.log_density is not None
        values = [self.log_density(y.copy(), x.copy()), self.log_density(x.copy(), y.copy())]
        numbers = [reading.returned("the proposal's log_density", value) for value in values]
        try:
            forward, backward = (float(number.item()) for number in numbers)
        except (TypeError, ValueError):
            raise ValueError(
                f"The proposal's log_density must return one number; got {check.show(values[0])}. "
                "Sum its terms."
            ) from None
        if not (np.isfinite(forward) and backward < np.inf):
            raise ValueError(
                f"The proposal's log_density is {forward} for the move from {x} to {y}, which draw "
                f"made, and {backward} for the way back. Make the two functions agree."
            )
        return backward - forward


def require_real(what: str, indices: Indices, layout: Layout) -> None:
    if (whole := indices[layout.integer[indices]]).size:
        raise ValueError(
            f"{what} cannot move {layout.label(whole[0])}, which is an integer. Leave it out of "
            "on=."
        )
