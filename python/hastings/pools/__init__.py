"""Evaluates the chains' proposals side by side, on other processes or machines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hastings._compiled import is_instance
from hastings._warn import warn
from hastings.pools.base import Workers
from hastings.pools.borrowed import Cluster, Mapped
from hastings.pools.processes import Processes
from hastings.pools.worker import Job


@contextmanager
def employ(
    pool: Any, functions: Sequence[Callable[[Any], Any]], errors: dict[str, Any], chains: int
) -> Iterator[Workers]:
    job = Job(functions, errors)
    if isinstance(pool, int):
        workers: Workers = Processes(job, min(pool, chains))
    elif is_instance(pool, "distributed", "Client"):
        workers = Cluster(job, pool)
    else:
        workers = Mapped(job, pool)
    abruptly = True
    try:
        if (offered := pool if isinstance(pool, int) else workers.count or 0) > chains:
            warn(
                f"pool has {offered} workers, but {chains} chains can keep only {chains} busy. "
                f"Pass chains={offered} to use them all.",
            )
        yield workers
        abruptly = False
    finally:
        workers.close(abruptly)
