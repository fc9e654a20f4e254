"""Local worker processes.

They are fresh interpreters, which is safe whatever threads this one has, and unlike those of
multiprocessing they do not run the user's script again. Each talks straight to the sampler, since
the queues of an executor would add a millisecond to every step.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from hastings._arguments import Floats
from hastings.pools import worker
from hastings.pools.base import Workers, death, received
from hastings.pools.worker import Job, Reply

_SECONDS_TO_LEAVE = 2.0


class Processes(Workers):
    count: int

    def __init__(self, job: Job, count: int) -> None:
        super().__init__(job)
        self.count = count
        self._processes: dict[Any, subprocess.Popen[bytes]] = {}
        self._lifeline = Pipe(duplex=False)  # It closes however this process ends.

    def _start(self) -> None:
        payload = self._payload
        for _ in range(self.count):
            ours, theirs = Pipe()
            with theirs:
                handles = theirs.fileno(), self._lifeline[0].fileno()
                self._processes[ours] = subprocess.Popen(
                    [sys.executable, "-uP", worker.__file__, *map(str, handles)],
                    stdin=subprocess.DEVNULL,
                    pass_fds=handles,
                    start_new_session=True,
                )
        for connection in self._processes:
            with suppress(ConnectionError):  # The death is reported with the first point.
                connection.send(sys.path)
                connection.send_bytes(payload)
        del self._payload

    def _replies(self, which: int, points: Floats) -> list[Reply]:
        if not self._processes:
            self._start()
        replies: list[Reply] = [(None, None)] * len(points)
        waiting = list(range(len(points)))[::-1]
        idle: list[Any] = list(self._processes)[::-1]
        busy: dict[Any, int] = {}
        while waiting or busy:
            try:
                while waiting and idle:
                    connection = idle.pop()
                    busy[connection] = row = waiting.pop()
                    connection.send((which, points[row]))
                ready: list[Any] = wait(busy)
                for connection in ready:
                    row = busy.pop(connection)
                    replies[row] = connection.recv()
                    idle.append(connection)
            except (EOFError, ConnectionError):
                error = death(self._cause_of_death(connection))
                error.point = points[row]  # type: ignore[attr-defined]
                raise error from None
        return list(map(received, replies))

    def _cause_of_death(self, connection: Connection) -> str:
        code = self._processes[connection].wait()
        return f"exit status {code}" if code >= 0 else signal.strsignal(-code) or "a signal"

    def close(self, abruptly: bool) -> None:
        try:
            for connection in self._processes:
                connection.close()
            deadline = time.monotonic() + (0 if abruptly else _SECONDS_TO_LEAVE)
            for process in self._processes.values():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
        finally:  # Also if Ctrl-C cuts that wait short.
            for end in self._lifeline:
                end.close()
            for process in self._processes.values():
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # With any simulator that it started.
            for process in self._processes.values():
                process.wait()
