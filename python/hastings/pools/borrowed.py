"""Pools that belong to the user: anything with `map`, and Dask clients."""

import os
import time
import uuid
from functools import partial
from typing import Any

import numpy as np

from hastings._common import checks as check
from hastings._common.checks import Floats
from hastings.pools.base import Workers, death, received
from hastings.pools.worker import Evaluator, Reply, pack, unpack

_MOST_HELD = 4
_SECONDS_TO_LINGER = 0.05  # So that a quick worker does not take another's copy of the target.
_own: dict[tuple[int, str], Evaluator] = {}  # By process, since a fork inherits them.
_held: dict[str, Evaluator] = {}  # On a worker, with the latest last.

Task = tuple[str, bytes | None, int, Floats | None, float]
"""The run's token, its payload, which function to call, where if anywhere, and a pause."""


def initializer_of(pool: Any) -> Any:
    """The function that it has each worker run first, if any. schwimmbad wraps even None."""
    function = getattr(pool, "_initializer", None)
    while isinstance(function, partial):
        wraps = getattr(function.func, "__module__", "").startswith("schwimmbad")
        function = function.args[0] if wraps else function.func
    return function


def _work(task: Task) -> tuple[str, Any]:
    """A reply, or the worker's name if it needs the payload."""
    token, payload, which, x, pause = task
    if evaluator := _own.get((os.getpid(), token)):
        return "here", None if x is None else evaluator.attempt(which, x)
    if (evaluator := _held.get(token)) is None:
        if payload is None:
            return "missing", (os.uname().nodename, os.getpid())
        evaluator = _held[token] = unpack(payload)
        for old in list(_held)[:-_MOST_HELD]:
            _held.pop(old, None)
    if pause:
        time.sleep(pause)
    return "packed", None if x is None else pack(evaluator.attempt(which, x))


class Mapped(Workers):
    """`map` cannot address a worker, so a point goes without the target, and again with it if the
    worker turns out to lack it. That also serves workers that join later."""

    def __init__(self, evaluator: Evaluator, by_value: bool, pool: Any) -> None:
        super().__init__(evaluator, by_value)
        # The pools of pathos stand for one of the kind that multiprocessing has.
        self._pool = pool._serve() if hasattr(pool, "_serve") else pool
        self._token = uuid.uuid4().hex
        names = "_processes", "_max_workers", "size", "num_workers"
        sizes = (getattr(self._pool, name, None) for name in names)
        self.count = next((size for size in sizes if isinstance(size, int)), None)
        self._have_lacked: set[Any] = set()
        self._members: set[Any] = set()
        _own[os.getpid(), self._token] = evaluator

    def close(self, abruptly: bool = False) -> None:
        del _own[os.getpid(), self._token]

    def _replies(self, which: int, points: Floats) -> list[Reply]:
        replies: dict[int, Reply] = {}
        lacking: set[Any] = set()
        while rows := [row for row in range(len(points)) if row not in replies]:
            tasks = self._tasks(which, list(points[rows]), lacking)
            lacking = set()
            for row, (kind, reply) in zip(rows, self._map(tasks), strict=False):
                if kind == "missing":
                    lacking.add(reply)
                else:
                    replies[row] = reply if kind == "here" else received(reply)
        return [replies[row] for row in range(len(points))]

    def _tasks(self, which: int, points: list[Any], lacking: set[Any]) -> list[Task]:
        """Some pools give a few tasks always to the same few workers. So at first, and for a worker
        that has been passed over, there is a copy of the target for every worker."""
        copies, pause = len(lacking), 0.0
        if lacking and (not self._have_lacked or lacking & self._have_lacked):
            copies = max(copies, self.count or len(self._have_lacked | lacking))
            pause = _SECONDS_TO_LINGER * (copies > 1)
        self._have_lacked |= lacking
        return [
            (self._token, self._payload if k < copies else None, which, x, pause)
            for k, x in enumerate(points + [None] * (copies - len(points)))
        ]

    def _map(self, tasks: list[Task]) -> list[Any]:
        if hasattr(self._pool, "map_async") and isinstance(getattr(self._pool, "_pool", 0), list):
            return self._map_watching_for_deaths(tasks)
        replies = self._pool.map(_work, tasks)
        if not np.iterable(replies) or len(replies := list(replies)) != len(tasks):
            raise TypeError(
                f"pool.map must give a value for each of its {len(tasks)} tasks, in order; got "
                f"{check.show(replies)}."
            )
        return list(replies)

    def _map_watching_for_deaths(self, tasks: list[Task]) -> list[Any]:
        """For the pool of multiprocessing and its copies, whose `map` would wait for ever. Even a
        worker that dies idle can hang it, by taking the lock of the queue along."""
        healthy = (None, 0) if getattr(self._pool, "_maxtasksperchild", None) else (None,)
        self._members.update(self._pool._pool)
        pending = self._pool.map_async(_work, tasks, chunksize=1)
        while pending.wait(0.1) or not pending.ready():
            self._members.update(self._pool._pool)
            if codes := [m.exitcode for m in self._members if m.exitcode not in healthy]:
                raise death(codes[0])
        if len(self._members) > len(self._pool._pool):  # Each holds two file descriptors.
            self._members = {member for member in self._members if member.exitcode != 0}
        return list(pending.get())


class Cluster(Mapped):
    """Dask gives a plugin once to each worker, present or future, and repeats lost tasks."""

    def __init__(self, evaluator: Evaluator, by_value: bool, client: Any) -> None:
        from distributed import WorkerPlugin

        super().__init__(evaluator, by_value, client)
        self.count = sum(client.nthreads().values())

        class Holder(WorkerPlugin):  # type: ignore[misc]
            def __init__(self, token: str, payload: bytes) -> None:
                self.token, self.payload = token, payload

            def setup(self, worker: Any) -> None:
                _hold(self.token, self.payload)

            def teardown(self, worker: Any) -> None:
                _hold(self.token, None)

        client.register_plugin(Holder(self._token, self._payload), name=self._token)

    def close(self, abruptly: bool = False) -> None:
        super().close(abruptly)
        if self._pool.status == "running":
            self._pool.unregister_worker_plugin(self._token)

    def _map(self, tasks: list[Task]) -> list[Any]:
        return list(self._pool.gather(self._pool.map(_work, tasks, pure=False)))


def _hold(token: str, payload: bytes | None) -> None:
    if payload is None:
        _held.pop(token, None)
    else:
        _held[token] = unpack(payload)
