"""Linear algebra on transition matrices, which are dense arrays or, if large and mostly zero,
sparse ones. Small problems are solved directly, and large ones by what their structure allows."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import csgraph, linalg

from hastings._common.checks import Floats

SMALL = 1000
_MOST_FOR_ALL_EIGENVALUES = 4000


def stored(matrix: Any) -> Any:
    """In whichever form is quicker to work with."""
    size = matrix.shape[0]
    filled = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
    return sparse.csr_array(matrix) if size > SMALL and filled < size**2 / 8 else dense(matrix)


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def part(matrix: Any, rows: Any, columns: Any) -> Any:
    if len(rows) == len(columns) == matrix.shape[0]:
        return matrix
    return matrix[rows][:, columns]


def diagonal(values: Floats) -> Any:
    return sparse.dia_array((values[None], [0]), shape=(len(values), len(values)))


def generator(chain: Any) -> Any:
    """I - P. Its diagonal sums what leaves each state, since 1 - P[x, x] would cancel."""
    moves = chain - diagonal(chain.diagonal())
    return diagonal(moves.sum(axis=1)) - moves


def is_banded(matrix: Any) -> bool:
    """Whether a sparse factorisation stays sparse. These are the chains that mix slowly."""
    if not sparse.issparse(matrix):
        return False
    pattern = sparse.csr_matrix(matrix)
    position = np.argsort(csgraph.reverse_cuthill_mckee(pattern))
    rows, columns = pattern.nonzero()
    return bool(abs(position[rows] - position[columns]).max(initial=0) < matrix.shape[0] / 16)


def solve(matrix: Any, right: Floats) -> Floats:
    if matrix.shape[0] > SMALL:
        if is_banded(matrix):
            return np.asarray(linalg.splu(sparse.csc_matrix(matrix)).solve(right))
        if right.ndim == 1 and (found := _iterate(matrix, right)) is not None:
            return found
    return np.asarray(scipy.linalg.lu_solve(scipy.linalg.lu_factor(dense(matrix)), right))


def _iterate(matrix: Any, right: Floats) -> Floats | None:
    """Quick if the chain mixes well. Each round gains five digits."""
    found = np.zeros_like(right)
    for _ in range(3):
        change, failed = linalg.gmres(
            matrix, right - matrix @ found, atol=0, restart=150, maxiter=2
        )
        if failed:
            return None
        found += change
    return found


def stationary_law(chain: Any) -> Floats:
    """Of an irreducible chain."""
    if (law := _law_if_reversible(chain)) is None:
        law = _law_by_censoring(chain) if chain.shape[0] <= SMALL else _law_by_solving(chain)
    return np.asarray(law / law.sum())


def _law_if_reversible(chain: Any) -> Floats | None:
    """Detailed balance along a spanning tree fixes the law, with full relative accuracy."""
    size = chain.shape[0]
    order, parents = csgraph.breadth_first_order(graph(chain), 0)
    children = order[1:]
    if size == 1:
        return np.ones(1)
    back = np.ravel(chain[children, parents[children]])
    if not back.all():
        return None
    ratios = np.log(np.ravel(chain[parents[children], children])) - np.log(back)
    logs = np.zeros(size)
    for child, ratio in zip(children, ratios, strict=True):
        logs[child] = logs[parents[child]] + ratio
    law = np.exp(logs - logs.max())
    return law if balance(chain, law)[1] else None


def balance(chain: Any, law: Floats) -> tuple[float, bool]:
    """The largest gap between opposite flows, and whether every gap is mere rounding."""
    size, defect, balanced = len(law), 0.0, True
    stride = size if sparse.issparse(chain) else 256
    for first in range(0, size, stride):
        rows = slice(first, first + stride)
        out, back = chain[rows] * law[rows, None], chain[:, rows].T * law[None]
        gaps = abs(out - back)
        defect = max(defect, float(gaps.max()))
        balanced &= bool((gaps - 1e-9 * (out + back)).max() <= 1e-290)
    return defect, balanced


def _law_by_censoring(chain: Any) -> Floats:
    """Grassmann, Taksar and Heyman (1985). It never subtracts, so a rare move is not lost."""
    work, size = dense(chain).copy(), chain.shape[0]
    for k in range(size - 1):
        work[k, k + 1 :] += work[k, :k] @ work[:k, k + 1 :]
        work[k + 1 :, k] += work[k + 1 :, :k] @ work[:k, k]
        work[k + 1 :, k] /= max(work[k, k + 1 :].sum(), 1e-300)
    law = np.ones(size)
    for k in range(size - 2, -1, -1):
        law[k] = law[k + 1 :] @ work[k + 1 :, k]
        law[k:] /= max(law[k], 1.0)
    return law


def _law_by_solving(chain: Any) -> Floats:
    guess = np.ones(chain.shape[0])
    for _ in range(20):
        guess = guess @ chain
    heavy = int(guess.argmax())
    leaving = np.ravel(dense(chain[[heavy]]))
    others = np.delete(np.arange(len(guess)), heavy)
    visits = solve(part(generator(chain), others, others).T, leaving[others])
    return np.insert(np.maximum(visits, 0), heavy, 1.0)


def graph(chain: Any) -> Any:
    """A graph with the chain's classes, for `csgraph`, which takes tiny dense entries for zero."""
    if sparse.issparse(chain):
        return sparse.csr_matrix(chain)
    edges = chain > 0
    if edges[0].all() and edges[:, 0].all():  # The edges of state 0 tell all, in far less memory.
        edges[1:, 1:] = False
    return sparse.csr_matrix(edges)


def symmetrised(chain: Any) -> Any:
    """D^½ P D^-½ of a reversible chain, without dividing by a probability that may be tiny."""
    root = chain.sqrt() if sparse.issparse(chain) else np.sqrt(chain)
    return root * root.T


def eigenvalues(chain: Any, reversible: bool) -> Any:
    if (size := chain.shape[0]) > _MOST_FOR_ALL_EIGENVALUES:
        raise ValueError(
            f"This needs every eigenvalue, and those are computed for at most "
            f"{_MOST_FOR_ALL_EIGENVALUES:,} states; P has {size:,}. Use total_variation from a "
            "start instead."
        )
    if reversible:
        return np.linalg.eigvalsh(dense(symmetrised(chain)))[::-1]
    values = np.linalg.eigvals(dense(chain))
    return values[np.argsort(-values.real, kind="stable")]


def second_eigenvalue(chain: Any, reversible: bool, modulus: bool) -> float:
    """The second largest real part or modulus, of an irreducible chain."""
    if chain.shape[0] == 1:
        return 0.0
    values = _leading(chain, reversible, modulus) if chain.shape[0] > SMALL else None
    values = eigenvalues(chain, reversible) if values is None else values
    return min(1.0, float(np.sort(abs(values) if modulus else values.real)[-2]))


def _leading(chain: Any, reversible: bool, modulus: bool) -> Any:
    options = {
        "v0": np.random.default_rng(0).standard_normal(chain.shape[0]),
        "return_eigenvectors": False,
        "tol": 1e-11,
        "maxiter": 200,
    }
    try:
        if not reversible:
            return linalg.eigs(chain, 3, which="LM" if modulus else "LR", **options)
        matrix = symmetrised(chain)
        if not is_banded(matrix):
            return linalg.eigsh(matrix, 2, which="LM" if modulus else "LA", **options)
        # The spectrum crowds at 1, and inverting spreads it out.
        matrix = sparse.csc_matrix(matrix @ matrix if modulus else matrix)
        values = linalg.eigsh(matrix, 2, sigma=1 + 1e-9, **options)
        return np.sqrt(abs(values)) if modulus else values
    except linalg.ArpackError:
        return None
