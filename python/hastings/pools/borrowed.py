"""Pools that belong to the user: anything with `map`, and Dask clients."""

import multiprocessing.pool
import os
import uuid
from typing import Any

import numpy as np

from hastings import _arguments as check
from hastings._arguments import Floats
from hastings.pools.base import Workers, death, received
from hastings.pools.worker import Job, Reply, pack, unpack

_MOST_HELD = 4
_own: dict[tuple[int, str], Job] = {}  # By process, since a fork inherits them.
_held: dict[str, Job] = {}  # On a worker, with the latest last.


def _work(task: tuple[str, bytes | None, int, Floats]) -> tuple[str, Any]:
    """A reply, or the worker's name if it needs the payload."""
    token, payload, which, x = task
    if job := _own.get((os.getpid(), token)):
        return "here", job.attempt(which, x)
    if (job := _held.get(token)) is None:
        if payload is None:
            return "missing", (os.uname().nodename, os.getpid())
        if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
            np.random.seed()  # noqa: NPY002 (Forks would all repeat their parent's noise.)
        job = _held[token] = unpack(payload)
        for old in list(_held)[:-_MOST_HELD]:
            _held.pop(old, None)
    return "packed", pack(job.attempt(which, x))


class Mapped(Workers):
    """`map` cannot address a worker, so a point goes without the target, and again with it if the
    worker turns out to lack it. That also serves workers that join later."""

    def __init__(self, job: Job, pool: Any) -> None:
        super().__init__(job)
        self._pool, self._token = pool, uuid.uuid4().hex
        sizes = (getattr(pool, name, None) for name in ("_processes", "_max_workers", "size"))
        self.count = next((size for size in sizes if isinstance(size, int)), None)
        _own[os.getpid(), self._token] = job

    def close(self, abruptly: bool) -> None:
        del _own[os.getpid(), self._token]

    def _replies(self, which: int, points: Floats) -> list[Reply]:
        replies: dict[int, Reply] = {}
        lacking: set[Any] = set()
        while rows := [row for row in range(len(points)) if row not in replies]:
            tasks = [
                (self._token, self._payload if k < len(lacking) else None, which, points[row])
                for k, row in enumerate(rows)
            ]
            lacking = set()
            for row, (kind, reply) in zip(rows, self._map(tasks), strict=True):
                if kind == "missing":
                    lacking.add(reply)
                else:
                    replies[row] = reply if kind == "here" else received(reply)
        return [replies[row] for row in range(len(points))]

    def _map(self, tasks: list[Any]) -> list[Any]:
        if not isinstance(self._pool, multiprocessing.pool.Pool):
            replies = self._pool.map(_work, tasks)
            if not np.iterable(replies) or len(replies := list(replies)) != len(tasks):
                raise TypeError(
                    f"pool.map must give a value for each of its {len(tasks)} tasks, in order; got "
                    f"{check.show(replies)}."
                )
            return list(replies)
        # Its map would wait for ever for the task of a worker that has died.
        members = list(self._pool._pool)  # type: ignore[attr-defined]
        healthy = (None, 0) if getattr(self._pool, "_maxtasksperchild", None) else (None,)
        pending = self._pool.map_async(_work, tasks, chunksize=1)
        while not pending.ready():
            pending.wait(0.1)
            if codes := [m.exitcode for m in members if m.exitcode not in healthy]:
                raise death(f"exit status {codes[0]}")
        return pending.get()


class Cluster(Mapped):
    """Dask gives a plugin once to each worker, present or future, and repeats lost tasks."""

    def __init__(self, job: Job, client: Any) -> None:
        from distributed import WorkerPlugin

        super().__init__(job, client)
        self.count = sum(client.nthreads().values())

        class Holder(WorkerPlugin):  # type: ignore[misc]
            def __init__(self, token: str, payload: bytes) -> None:
                self.token, self.payload = token, payload

            def setup(self, worker: Any) -> None:
                _hold(self.token, self.payload)

            def teardown(self, worker: Any) -> None:
                _hold(self.token, None)

        client.register_plugin(Holder(self._token, self._payload), name=self._token)

    def close(self, abruptly: bool) -> None:
        super().close(abruptly)
        if self._pool.status == "running":
            self._pool.unregister_worker_plugin(self._token)

    def _map(self, tasks: list[Any]) -> list[Any]:
        return list(self._pool.gather(self._pool.map(_work, tasks, pure=False)))


def _hold(token: str, payload: bytes | None) -> None:
    if payload is None:
        _held.pop(token, None)
    else:
        _held[token] = unpack(payload)
