"""Total variation between the law of a finite chain and its stationary law."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings.theory import linear_algebra

_BUDGET = 1e11  # Multiplications: about a minute.
_MOST_FOR_SQUARING = 2048
_MOST_DOUBLINGS = 44  # Rounding error grows with the number of steps.


def _distance(laws: Floats, stationary: Floats) -> float:
    """The largest among the rows."""
    return min(1.0, 0.5 * float(abs(laws - stationary).sum(axis=1).max()))


def _blocks(size: int, start: Floats | None) -> Iterator[Floats]:
    """The given law, or every state in turn, as rows."""
    if start is not None:
        yield start[None]
        return
    for first in range(0, size, 64):
        yield np.eye(min(64, size - first), size, first)


def _most_steps(chain: Any, start: Floats | None) -> int:
    size = chain.shape[0]
    each = getattr(chain, "nnz", size**2 / 8) + 4 * size
    return int(_BUDGET / (each * (size if start is None else 4) + 2e4))


def _too_long(chain: Any, start: Floats | None) -> ValueError:
    source = "every one" if start is None else "one"
    return ValueError(
        f"From {source} of these {chain.shape[0]:,} states, the distance can be followed for at "
        f"most {_most_steps(chain, start):,} steps, and this needs more. "
        + ("Give a start, or use absolute_gap." if start is None else "Use absolute_gap.")
    )


def by_step(chain: Any, stationary: Floats, start: Floats | None, steps: int) -> Floats:
    if steps > _most_steps(chain, start):
        raise _too_long(chain, start)
    distances = np.zeros(steps + 1)
    for laws in _blocks(len(stationary), start):
        for step in range(steps + 1):
            laws = laws @ chain if step else laws
            distances[step] = max(distances[step], _distance(laws, stationary))
    return distances


def first_within(chain: Any, stationary: Floats, start: Floats | None, tolerance: float) -> int:
    """The distance never grows, so the first step within the tolerance can be searched for."""
    if len(stationary) <= _MOST_FOR_SQUARING:
        return _by_squaring(linear_algebra.dense(chain), stationary, start, tolerance)
    longest, most = 0, _most_steps(chain, start)
    for laws in _blocks(len(stationary), start):
        step = 0
        while step < longest or _distance(laws, stationary) > tolerance:
            if step == most:
                raise _too_long(chain, start)
            laws, step = laws @ chain, step + 1
        longest = step
    return longest


def _by_squaring(chain: Floats, stationary: Floats, start: Floats | None, tolerance: float) -> int:
    laws = np.eye(len(chain)) if start is None else start[None]
    if _distance(laws, stationary) <= tolerance:
        return 0
    powers = [chain]
    while _distance(powers[-1] if start is None else laws @ powers[-1], stationary) > tolerance:
        if len(powers) > _MOST_DOUBLINGS:
            raise ValueError(
                f"The distance is still above {tolerance} after {2.0**_MOST_DOUBLINGS:.0e} steps, "
                "past which rounding would decide. Raise the tolerance, or use absolute_gap."
            )
        squared = powers[-1] @ powers[-1]
        squared[squared < 1e-100] = 0  # Subnormal numbers are slow.
        powers.append(squared / squared.sum(axis=1, keepdims=True))
    outside = 0
    for exponent in reversed(range(len(powers) - 1)):
        if _distance(later := laws @ powers[exponent], stationary) > tolerance:
            laws, outside = later, outside + 2**exponent
    return outside + 1
