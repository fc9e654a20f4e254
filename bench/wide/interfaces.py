"""Runs an everyday workload through each of the ways to give `sample` a target."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from scipy.special import gammaln

import hastings as hs
from bench.harness import Run
from bench.wide.attempt import attempt
from bench.workloads.everyday import Everyday

INTERFACES = ["Plain", "Vectorised", "Numba", "Traced", "Model"]
BLACK_BOXES, BLACK_BOX_TIME = INTERFACES[:3], 2.0


@numba.extending.overload(gammaln)
def _gammaln_in_numba(values):
    if isinstance(values, numba.types.Array):
        return lambda values: np.array([math.lgamma(value) for value in values])
    return lambda values: math.lgamma(values)


@cache
def jitted(function: Callable[..., float]) -> Any:
    return numba.njit(function)


def run(workload: Everyday, interface: str, **options: Any) -> Run:
    data, start = workload.data, workload.start

    def model() -> hs.Model:
        workload.model(m := hs.Model(), *data)
        return m

    if interface == "Model":
        return attempt(model, **options)
    if interface in BLACK_BOXES:
        options.setdefault("max_time", BLACK_BOX_TIME)
    function = workload.log_densities if interface == "Vectorised" else workload.log_density
    if interface == "Numba":
        function = jitted(function)
        function(start, *data)  # Compiles it, off the clock.
    choices = {"vectorized": interface == "Vectorised", "trace": interface == "Traced"}
    return attempt(lambda: hs.Target(function, args=data, **choices), start, **options)


def measure(kind: type[Everyday], sizes: list[int], interfaces: list[str]) -> dict[Any, Run | str]:
    """By size and interface. A black box that has failed is not tried at a larger size."""
    runs: dict[Any, Run | str] = {}
    for interface in interfaces:
        # The first run pays for imports.
        run(kind(kind.sizes[0], np.random.default_rng(1)), interface, max_time=0.01)
        for size in sizes:
            try:
                runs[size, interface] = last = run(kind(size, np.random.default_rng(1)), interface)
            except TypeError as error:
                if "cannot express" not in str(error):
                    raise
                runs[size, interface] = "refused"
                break
            if interface in BLACK_BOXES and not last.converged:
                break
    return runs
