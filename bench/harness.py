"""Measures CPU time and memory, in a process that has done nothing else."""

import math
import os
import pickle
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
ROOT = Path(__file__).parents[1]
COLD_ESS = 1000
SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MPLBACKEND": "agg",
    "JAX_ENABLE_X64": "1",
    "JAX_PLATFORMS": "cpu",
    # The second flag has XLA compile a whole loop, not dispatch each of its operations.
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000",
}
# These would hold OpenBLAS to an older processor, and have each import compile its source.
UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}


@dataclass
class Run:
    """What a sampler did. Times are CPU seconds."""

    draws: np.ndarray  # (chain, draw, scored quantity)
    seconds: float  # To make those draws.
    before: float = 0.0  # To define the model, compile and warm up.
    cold: float | None = None  # From defining the model to COLD_ESS, if run on its own.
    evaluations: int | None = None
    needs_burn_in: bool = False
    converged: bool = True  # By the sampler's own checks, if it has any.
    megabytes: float | None = None


def side_by_side(variables: Iterable[np.ndarray]) -> np.ndarray:
    """Joins arrays (chain, draw, ...) into one (chain, draw, quantity)."""
    return np.concatenate([v.reshape(*v.shape[:2], math.prod(v.shape[2:])) for v in variables], -1)


def cpu_seconds() -> float:
    """Of all threads, and of the child processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, float]:
    start = cpu_seconds()
    return work(*args, **kwargs), cpu_seconds() - start


def best_seconds(
    *rivals: Callable[[], object], rounds: int = 3, clock: Callable[[], float] = cpu_seconds
) -> list[float]:
    """The machine may be noisy, so rivals take turns and each keeps its best time."""
    best = [np.inf] * len(rivals)
    for _ in range(rounds):
        for k, rival in enumerate(rivals):
            start = clock()
            rival()
            best[k] = min(best[k], clock() - start)
    return best


def peak_megabytes() -> float:
    """Of this process or of a child. `ru_maxrss` of this one would include its parent's peak."""
    own = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e6


def isolated(function: str, *args: Any, **environment: str) -> Any:
    """Calls "module:name" in a new interpreter, which imports only what that needs."""
    inherited = {name: value for name, value in os.environ.items() if name not in UNSET}
    with tempfile.NamedTemporaryFile() as answer:
        subprocess.run(
            [sys.executable, "-m", "bench.harness", answer.name],
            input=pickle.dumps((function, args)),
            env=inherited | SETTINGS | environment,
            cwd=ROOT,
            check=True,
        )
        return pickle.load(answer)


if __name__ == "__main__":
    # Runs that do not converge are marked in the tables.
    warnings.simplefilter("ignore")
    function, args = pickle.load(sys.stdin.buffer)
    Path(sys.argv[1]).write_bytes(pickle.dumps(resolve_name(function)(*args)))
