"""One run to convergence, within a time limit."""

from collections.abc import Callable
from typing import Any

import numpy as np

import hastings as hs
from bench.harness import Run, side_by_side, timed
from bench.report import figure

MAX_TIME = 6.0
COMPARED = 20  # Coordinates returned, which bounds the time spent in comparing them.


def attempt(define: Callable[[], Any], start: np.ndarray | None = None, **options: Any) -> Run:
    """Times `define`, which gives the target, and the run to the default ESS."""
    options = {"max_time": MAX_TIME, "rng": 1, "threads": 1} | options
    result, seconds = timed(lambda: hs.sample(define(), start, **options))
    draws = side_by_side(result[name] for name in result)[..., :COMPARED].copy()
    return Run(draws, seconds, evaluations=result.evaluations, converged=result.converged)


def milliseconds(run: Run) -> str:
    return figure(1e3 * run.seconds) if run.converged else f"no ({figure(run.seconds)} s)"
