"""What a pool gains, and what checkpoints and the progress bar cost. All by the wall clock."""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import hastings as hs
from bench.report import Table
from hastings.io.storage.checkpoint import Checkpoint
from hastings.run.progress import ProgressBar

SECONDS = 30


def two_workers() -> str:
    def log_density(x: np.ndarray) -> float:
        until = time.thread_time() + 0.01
        while time.thread_time() < until:
            pass
        return -0.5 * x @ x

    seconds = []
    for pool in None, 2:
        began = time.perf_counter()
        hs.sample(hs.Target(log_density, trace=False), np.ones(3), rng=1, pool=pool)
        seconds.append(time.perf_counter() - began)
    return f"{seconds[0] / seconds[1]:.2f}×"


@contextlib.contextmanager
def clocked(owner: type, name: str, spent: list[float]) -> Iterator[None]:
    method = getattr(owner, name)

    def timed(*args: Any) -> Any:
        began = time.perf_counter()
        try:
            return method(*args)
        finally:
            spent.append(time.perf_counter() - began)

    with mock.patch.object(owner, name, timed):
        yield


def upkeep(target: Any, *init: Any, **options: Any) -> str:
    """Two runs differ by more than this share, so the time is taken where it is spent."""
    spent: list[float] = []
    with contextlib.ExitStack() as stack:
        for owner, names in {
            Checkpoint: "begin write_if_due finish",
            ProgressBar: "update close",
        }.items():
            for name in names.split():
                stack.enter_context(clocked(owner, name, spent))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "run"
        hs.sample(
            target,
            *init,
            **options,
            max_time=SECONDS,
            checkpoint=path,
            progress=True,
            rng=1,
            threads=1,
        )
        return f"{sum(spent) / SECONDS:.1%}, for {path.stat().st_size / 1e6:.0f} MB"


def tables() -> list[Table]:
    function = hs.Target(lambda x: -0.5 * x @ x, trace=False)
    builtin = hs.targets.Gaussian(np.zeros(100))
    rows = [
        ["Speed of a default run on two processes, at 10 ms an evaluation", two_workers()],
        [
            f"Checkpoints and the bar, in {SECONDS} s of a quick Python function thinned by 10",
            upkeep(function, np.ones(5), draws=10**6, thin=10),
        ],
        [
            "The same on a slow random walk in 100 dimensions, with default thinning",
            upkeep(builtin, kernel=hs.RandomWalk(0.01), ess=10_000),
        ],
    ]
    return [Table("long_runs", ["Work", "Measured"], rows)]
