"""Evaluates the chains' proposals side by side, on other processes or machines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hastings._common.checks import is_instance
from hastings._common.errors import warn
from hastings.pools.audit import Audited
from hastings.pools.base import Workers
from hastings.pools.borrowed import Cluster, Mapped, initializer_of
from hastings.pools.processes import Processes
from hastings.pools.worker import Evaluator


@contextmanager
def open_pool(
    pool: Any, functions: Sequence[Callable[[Any], Any]], errors: dict[str, Any], chains: int
) -> Iterator[Audited]:
    evaluator = Evaluator(functions, errors)

    def start_workers(evaluator: Evaluator, by_value: bool) -> Workers:
        if isinstance(pool, int):
            return Processes(evaluator, by_value, min(pool, chains))
        return (Cluster if is_instance(pool, "distributed", "Client") else Mapped)(
            evaluator, by_value, pool
        )

    audited = Audited(evaluator, start_workers, initializer_of(pool))
    abruptly = True
    try:
        if (offered := pool if isinstance(pool, int) else audited.workers.count or 0) > chains:
            warn(
                f"pool has {offered} workers, but {chains} chains can keep only {chains} busy. "
                f"Pass chains={offered} to use them all.",
            )
        yield audited
        abruptly = False
    finally:
        audited.workers.close(abruptly)
