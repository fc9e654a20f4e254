"""One step of a kernel as a function of given uniforms: the update scheme φ(x, u₁, u₂)."""

from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._core import core
from hastings.kernels.base import Hastings, as_kernel
from hastings.kernels.context import Context
from hastings.kernels.proposals import (
    BaseProposal,
    Independence,
    MatrixProposal,
    Proposal,
    RandomWalk,
)
from hastings.kernels.user_draws import check_drawn
from hastings.run.request import as_target
from hastings.targets.builtin.elliptical import EllipticalMixture
from hastings.theory import kernel_parts, linear_algebra, short_runs
from hastings.theory.matrices import matrix_on
from hastings.theory.state_space import States


def update(kernel: Any, target: Any, x: ArrayLike, u1: ArrayLike, u2: ArrayLike = 0.0) -> Any:
    """The state after x: the proposal ψ(x, `u1`) if `u2` is below its acceptance probability.

    `x` is a point, or rows of points. `u1` holds the uniforms that the proposal turns into its
    draw by inversion, and `u2` is one uniform; each is shared by all points, or has a row for
    each. A kernel other than `Hastings` needs a finite target, and inverts its matrix by `u1`.
    """
    kernel, target = as_kernel("kernel", kernel), as_target(target)
    kernel_parts.require_fixed(kernel)
    given = check.finite_array("x", x, [0, 1, 2])
    first, second = _uniforms("u1", u1, [0, 1, 2]), _uniforms("u2", u2, [0, 1])
    points, first, second = _aligned(np.atleast_2d(given), np.atleast_2d(first), second.ravel())
    layout = target._layout(points.shape[1])
    short_runs.require_support("x", target, layout, points)
    if isinstance(kernel, Hastings):
        context, block = Context(target, layout, len(points), 0), kernel._indices(layout)
        kernel._build(context)  # So that what `sample` refuses is refused in the same words.
        candidates, log_factors = _propose(kernel.proposal, points[:, block], first, block, context)
        scheme, prepared = kernel._scheme(block, context), target._prepare(layout)
        with prepared.running():
            moved = core.offered_step(
                scheme,
                prepared.native,
                layout.native(),
                points.T,
                candidates.T,
                log_factors,
                second,
            ).T
    else:
        space = States(target)
        moved = space.points[_invert(matrix_on(kernel, space), space.index(points), first)]
    moved = layout.as_user_sees(moved)
    return moved if given.ndim == 2 or len(moved) > 1 else moved.reshape(given.shape)[()]


def _uniforms(name: str, value: ArrayLike, ndim: list[int]) -> Floats:
    array = check.finite_array(name, value, ndim)
    check.require(name, array, (array >= 0) & (array < 1), "at least 0 and below 1")
    return array


def _aligned(*arrays: Floats) -> list[Floats]:
    lengths = [len(array) for array in arrays]
    if len(set(lengths) - {1}) > 1:
        raise ValueError(f"x, u1 and u2 have {lengths} rows. Give each the same number, or one.")
    return [np.repeat(array, max(lengths) // len(array), axis=0) for array in arrays]


def _columns(u: Floats, count: int) -> Floats:
    if u.shape[1] != count:
        raise ValueError(
            f"u1 has {u.shape[1]} uniforms for each point, but this kernel takes {count}. For "
            f"several points, give an array of shape (points, {count})."
        )
    return np.maximum(u, 2.0**-60)  # The quantile at 0 may be infinite.


def _invert(matrix: Any, rows: Indices, u: Floats) -> Indices:
    chosen, uniforms = np.empty(len(rows), np.intp), _columns(u, 1)[:, 0]
    for row in np.unique(rows):
        sums = np.cumsum(linear_algebra.dense(matrix[[row]]))
        chosen[rows == row] = np.searchsorted(sums / sums[-1], uniforms[rows == row], "right")
    return chosen


@singledispatch
def _propose(
    proposal: BaseProposal, x: Floats, u: Floats, block: Indices, context: Context
) -> tuple[Floats, Floats]:
    """The candidates and their log Hastings factors."""
    raise _no_quantiles(proposal)


def _no_quantiles(proposal: BaseProposal) -> ValueError:
    return ValueError(
        f"kernel's {type(proposal).__name__} has no quantile function to give u1 to. Use a "
        "RandomWalk, a Proposal, or an Independence with a builtin law or a SciPy law on the line."
    )


@_propose.register
def _walk(
    proposal: RandomWalk, x: Floats, u: Floats, block: Indices, context: Context
) -> tuple[Floats, Floats]:
    assert proposal._factor is not None
    steps = proposal._factor.times(_increments(proposal, u, len(block)))
    return x + np.where(context.layout.integer[block], np.rint(steps), steps), np.zeros(len(x))


@_propose.register
def _given_matrix(
    proposal: MatrixProposal, x: Floats, u: Floats, block: Indices, context: Context
) -> tuple[Floats, Floats]:
    low = context.layout.low[block]
    shape = (context.layout.high[block] - low + 1).astype(np.intp)
    a = np.asarray(np.ravel_multi_index(tuple((x - low).astype(np.intp).T), tuple(shape)))
    b = _invert(proposal.matrix, a, u)
    with np.errstate(divide="ignore"):
        log_factors = np.log(proposal.matrix[b, a]) - np.log(proposal.matrix[a, b])
    return low + np.column_stack(np.unravel_index(b, tuple(shape))), log_factors


@_propose.register
def _independence(
    proposal: Independence, x: Floats, u: Floats, block: Indices, context: Context
) -> tuple[Floats, Floats]:
    if isinstance(proposal.dist, EllipticalMixture):
        y = _from_mixture(proposal.dist, u)
        return y, proposal.dist.log_density(x) - proposal.dist.log_density(y)
    if not hasattr(proposal.dist, "ppf"):
        raise _no_quantiles(proposal)
    y = np.asarray(proposal.dist.ppf(_columns(u, len(block))), float)
    check_drawn("dist", y, block, context.layout)
    law = kernel_parts.ScipyLaw(proposal.dist, block, context)
    return y, law.log_density(x) - law.log_density(y)


@_propose.register
def _own(
    proposal: Proposal, x: Floats, u: Floats, block: Indices, context: Context
) -> tuple[Floats, Floats]:
    context._streams.update({k: _GivenUniforms(row) for k, row in enumerate(u)})  # type: ignore[misc]
    y, log_factors = proposal._propose(x, list(range(len(x))), block, context)
    return y, np.asarray(log_factors, float)


def _elliptical(u: Floats, dim: int, df: float) -> Floats:
    """A t law in several dimensions takes one more uniform, for its common factor."""
    if df == np.inf or dim == 1:
        u = _columns(u, dim)
        return np.asarray(special.ndtri(u) if df == np.inf else special.stdtrit(df, u))
    u = _columns(u, dim + 1)
    return np.asarray(special.ndtri(u[:, :dim]) * np.sqrt(df / special.chdtri(df, u[:, dim:])))


def _increments(walk: RandomWalk, u: Floats, dim: int) -> Floats:
    if walk.increments in ("normal", "student_t"):
        return _elliptical(u, dim, np.inf if walk.increments == "normal" else walk.df)
    u = _columns(u, dim)
    low, high = np.full(u.shape, -8.0), np.full(u.shape, 8.0)
    for _ in range(56):
        middle = (low + high) / 2
        beyond = kernel_parts.increment_tail(walk, -middle) > u
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return low


def _from_mixture(law: EllipticalMixture, u: Floats) -> Floats:
    """With several components, the last uniform chooses one."""
    chosen = np.zeros(len(u), np.intp)
    if len(law._means) > 1:
        u = _columns(u, law.dim + 1)
        chosen, u = _invert(law._weights[None], chosen, u[:, -1:]), u[:, :-1]
    y = _elliptical(u, law.dim, law._df)
    for k, (mean, factor) in enumerate(zip(law._means, law._factors, strict=True)):
        y[chosen == k] = mean + factor.times(y[chosen == k])
    return y


class _GivenUniforms:
    """Stands in for a NumPy Generator, and makes each variate from the next uniform."""

    def __init__(self, uniforms: Floats) -> None:
        self._uniforms, self._used = _columns(uniforms[None], len(uniforms))[0], 0

    def random(self, size: Any = None) -> Any:
        shape = () if size is None else size
        first, self._used = self._used, self._used + int(np.prod(shape))
        if self._used > len(self._uniforms):
            raise ValueError(
                f"u1 has {len(self._uniforms)} uniforms for each point, but draw takes at least "
                f"{self._used}."
            )
        return self._uniforms[first : self._used].reshape(shape)[()]

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self._for(size, low, high)

    def integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return low + (np.subtract(high, low) * self._for(size, low, high)).astype(np.int64)

    def choice(self, a: Any, size: Any = None, p: Any = None) -> Any:
        options = np.asarray(a) if np.ndim(a) else np.arange(a)
        sums = np.cumsum(np.ones(len(options)) if p is None else p)
        return options[np.searchsorted(sums / sums[-1], self.random(size), "right")]

    def standard_normal(self, size: Any = None) -> Any:
        return special.ndtri(self.random(size))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.multiply(scale, special.ndtri(self._for(size, loc, scale)))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return np.multiply(scale, -np.log1p(-self._for(size, scale)))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return np.multiply(scale, special.gammaincinv(shape, self._for(size, shape, scale)))

    def __getattr__(self, name: str) -> Any:
        offered = ", ".join(method for method in vars(type(self)) if not method.startswith("_"))
        raise AttributeError(f"draw calls rng.{name}, but given uniforms drive only {offered}.")

    def _for(self, size: Any, *parameters: Any) -> Any:
        return self.random(np.broadcast(0, *parameters).shape if size is None else size)
