"""The transition matrix of a kernel on a finite target."""

from functools import reduce, singledispatch
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse
from scipy import special
from scipy.sparse import csr_array

from hastings._common import checks as check
from hastings._common.checks import Floats, Indices
from hastings._core import core
from hastings.kernels.base import Hastings, Kernel, as_kernel
from hastings.kernels.context import Context
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.proposals import BaseProposal, Independence, MatrixProposal, RandomWalk
from hastings.kernels.scans import FixedScan, RandomScan
from hastings.kernels.user_draws import is_discrete
from hastings.theory import kernel_parts, linear_algebra
from hastings.theory.state_space import States

_MOVES_AT_ONCE = 1 << 20
_MOST_ENTRIES_FOR_ORDERS = 2**31


class NoMatrixError(ValueError):
    """The probabilities of a kernel's moves cannot be computed."""


def transition_matrix(kernel: Any, target: Any, *, sparse: bool = False) -> Any:
    """P[x, y] is the probability that one step of `kernel` goes from state x to state y.

    `target` is a `targets.Finite`, a small `targets.Ising`, or a `Target` of bounded integers.
    The rows are those of `states(target)`. With `sparse`, the result is a SciPy CSR array.
    """
    as_sparse = check.flag("sparse", sparse)
    matrix = matrix_on(as_kernel("kernel", kernel), States(target))
    return csr_array(matrix) if as_sparse else linear_algebra.dense(matrix)


def states(target: Any) -> Any:
    """The states of a finite target, one in each row, in C order."""
    return States(target).points.astype(np.int64)


def matrix_on(kernel: Kernel, space: States) -> Any:
    kernel_parts.require_fixed(kernel)
    context = Context(space.target, space.layout, 1, 0)
    kernel._build(context)  # So that what `sample` refuses is refused in the same words.
    return _matrix(kernel, space, context)


@singledispatch
def _matrix(kernel: Kernel, space: States, context: Context) -> Any:
    raise _unknown_update(kernel, "Use Gibbs or Hastings")


def _unknown_update(kernel: Kernel, advice: str) -> NoMatrixError:
    return NoMatrixError(
        f"kernel has no computable matrix: the probabilities of its {type(kernel).__name__} update "
        f"are not known. {advice}, or use check_invariance."
    )


@_matrix.register
def _random_scan(kernel: RandomScan, space: States, context: Context) -> Any:
    shares = zip(kernel.probabilities, kernel.kernels, strict=True)
    return linear_algebra.stored(sum(p * _matrix(part, space, context) for p, part in shares if p))


@_matrix.register
def _fixed_scan(kernel: FixedScan, space: States, context: Context) -> Any:
    parts = [_matrix(part, space, context) for part in kernel.kernels]
    if kernel.order == "permuted":
        return _mean_over_orders(parts)
    return reduce(_then, (parts[k] for k in kernel_parts.in_order(kernel)))


def _then(first: Any, second: Any) -> Any:
    return linear_algebra.stored(first @ second)


def _mean_over_orders(parts: list[Any]) -> Any:
    """The mean for a set of kernels follows from those for its subsets with one fewer."""
    count, size = len(parts), parts[0].shape[0]
    if count * 2**count * max(size, 200) ** 2 > _MOST_ENTRIES_FOR_ORDERS:
        raise NoMatrixError(
            f"kernel permutes {count} kernels on {size:,} states, which is too many orders to "
            "average. Use fewer kernels, or another order."
        )
    means = {frozenset([k]): part for k, part in enumerate(parts)}
    for length in range(2, count + 1):
        subsets = map(frozenset, combinations(range(count), length))
        means = {s: sum(_then(means[s - {k}], parts[k]) for k in s) / length for s in subsets}
    return linear_algebra.stored(means.popitem()[1])


@_matrix.register
def _gibbs(kernel: Gibbs, space: States, context: Context) -> Any:
    """Each state goes to its fibre, and from there to a state of that fibre."""
    if kernel.draw is not None:
        raise _unknown_update(kernel, "Leave draw out")
    fibres = space.fibres(kernel._indices(space.layout))
    logs = space.log_density[fibres]
    empty = logs.max(axis=1, keepdims=True) == -np.inf
    laws = np.where(empty, 0, special.softmax(np.where(empty, 0, logs), axis=1))
    rows, shape = np.indices(fibres.shape)[0].ravel(), (len(fibres), space.size)
    member = csr_array((np.ones(space.size), (rows, fibres.ravel())), shape)
    redraw = csr_array((laws.ravel(), (rows, fibres.ravel())), shape)
    stuck = linear_algebra.diagonal(member.T @ empty.ravel().astype(float))
    return linear_algebra.stored(member.T @ redraw + stuck)


@_matrix.register
def _hastings(kernel: Hastings, space: States, context: Context) -> Any:
    block = kernel._indices(space.layout)
    fibres, rule = space.fibres(block), kernel._rule.native(context, block)
    values = space.points[fibres[0]][:, block]
    forward, lost = _proposal(kernel.proposal, values, block, space, context)
    backward, staying, pieces = csr_array(forward.T), np.zeros(space.size), []
    staying[fibres] = lost + forward.diagonal()
    seen = values if kernel._rule.kind == "of_states" else values[:, :0]
    stride = max(1, _MOVES_AT_ONCE * len(values) // (len(fibres) * forward.nnz + 1))
    for first in range(0, len(values), stride):
        rows = forward[first : first + stride].tocoo()
        moving = rows.row + first != rows.col
        a, b, q = rows.row[moving], rows.col[moving], rows.data[moving]
        if not len(q):
            continue
        with np.errstate(divide="ignore"):
            log_factors = np.log(np.ravel(backward[first : first + stride][a, b])) - np.log(q)
        x, y = fibres[:, a + first].ravel(), fibres[:, b].ravel()
        a, b, q, log_factors = (np.tile(v, len(fibres)) for v in (a + first, b, q, log_factors))
        alpha = core.acceptance_probabilities(
            rule, seen[a].T, seen[b].T, space.log_density[y] + log_factors, space.log_density[x]
        )
        # The rejected mass is summed, since 1 less the rest could fake a self-loop. A ratio that
        # is 1 but for rounding could too.
        alpha[alpha > 1 - 1e-13] = 1
        staying += np.bincount(x, q * (1 - alpha), space.size)
        pieces.append((q * alpha, x.astype(np.int32), y.astype(np.int32)))
    every = np.arange(space.size, dtype=np.int32)
    masses, x, y = map(np.concatenate, zip(*pieces, (staying, every, every), strict=True))
    return linear_algebra.stored(scipy.sparse.coo_array((masses, (x, y)), (space.size, space.size)))


@singledispatch
def _proposal(
    proposal: BaseProposal, values: Floats, block: Indices, space: States, context: Context
) -> tuple[Any, Floats]:
    """The chance of proposing each of the block's values from each, and of proposing none."""
    raise _not_normalised(proposal)


def _not_normalised(proposal: BaseProposal) -> NoMatrixError:
    return NoMatrixError(
        f"kernel has no computable matrix: its {type(proposal).__name__} does not give "
        "normalised probabilities. Use Proposal.from_matrix, or check_invariance."
    )


def _with_lost_mass(matrix: Any) -> tuple[Any, Floats]:
    lost = 1 - matrix.sum(axis=1)
    return matrix, np.where(lost > 1e-12, lost, 0)


@_proposal.register
def _given_matrix(
    proposal: MatrixProposal, values: Floats, block: Indices, space: States, context: Context
) -> tuple[Any, Floats]:
    low, high = space.layout.low[block], space.layout.high[block]
    lengths = (high - low + 1).astype(np.intp)
    rows = ((values - low) @ (lengths.prod() // lengths.cumprod())).astype(np.intp)
    unused = ~np.isin(np.arange(len(proposal.matrix)), rows)
    inside = linear_algebra.part(proposal.matrix, rows, rows)
    return csr_array(inside), (proposal.matrix @ unused)[rows]


@_proposal.register
def _independence(
    proposal: Independence, values: Floats, block: Indices, space: States, context: Context
) -> tuple[Any, Floats]:
    if not is_discrete(proposal.dist):
        raise _not_normalised(proposal)
    law = np.exp(kernel_parts.ScipyLaw(proposal.dist, block, context).log_density(values))
    return _with_lost_mass(csr_array(np.ones((len(values), 1))) @ csr_array(law[None]))


@_proposal.register
def _rounded_walk(
    walk: RandomWalk, values: Floats, block: Indices, space: States, context: Context
) -> tuple[Any, Floats]:
    lengths, spacing = space.shape[block], space.spacing
    assert walk._factor is not None
    scales = walk._factor.sized(len(lengths))
    if scales.ndim == 2 or (walk.increments == "student_t" and len(lengths) > 1):
        raise NoMatrixError(
            "kernel has no computable matrix: its RandomWalk rounds steps that depend on each "
            "other. Give a scale and independent increments, or move one coordinate at a time."
        )
    factors = []
    for length, scale in zip(lengths, scales, strict=True):
        edges = (spacing * np.arange(length) + np.array([[-0.5], [0.5]])) / scale
        chances = np.subtract(*kernel_parts.increment_tail(walk, edges))
        steps = np.flatnonzero(chances[abs(np.arange(1 - length, length))]) + 1 - length
        steps = steps if steps.size else np.zeros(1, int)
        factors.append(scipy.sparse.diags(chances[abs(steps)], steps, (length, length), "csr"))
    return _with_lost_mass(csr_array(reduce(scipy.sparse.kron, factors)))
