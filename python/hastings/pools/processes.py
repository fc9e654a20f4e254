"""Local worker processes.

They are fresh interpreters, which is safe whatever threads this one has, and unlike those of
multiprocessing they do not run the user's script again. Each talks straight to the sampler, since
the queues of an executor would add a millisecond to every step.
"""

import itertools
import os
import random
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from hastings._common.checks import Floats
from hastings.pools import worker
from hastings.pools.base import Workers, death, received
from hastings.pools.worker import Evaluator, Reply

_SECONDS_TO_LEAVE, _QUICK_SECONDS = 2.0, 0.1
# Even NumPy may be found only through a path that the user's script has added.
_LAUNCH = """
import runpy, sys
sys.path[:], sys.argv[:] = sys.argv[4:], sys.argv[1:4]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Processes(Workers):
    count: int

    def __init__(self, evaluator: Evaluator, by_value: bool, count: int) -> None:
        super().__init__(evaluator, by_value)
        self.count, self._quick = count, False
        self._processes: dict[Any, subprocess.Popen[bytes]] = {}
        self._lifeline = Pipe(duplex=False)  # It closes however this process ends.

    def _start(self) -> None:
        payload, paths = self._payload, [path for path in sys.path if isinstance(path, str)]
        launch = [sys.executable, "-uP", "-c", _LAUNCH, worker.__file__]
        for _ in range(self.count):
            ours, theirs = Pipe()
            with theirs:
                handles = theirs.fileno(), self._lifeline[0].fileno()
                self._processes[ours] = subprocess.Popen(
                    [*launch, *map(str, handles), *paths],
                    stdin=subprocess.DEVNULL,
                    pass_fds=handles,
                    start_new_session=True,
                )
        for connection in self._processes:
            with suppress(ConnectionError):  # The death is reported with the first point.
                connection.send((worker.numpy_random.get_bit_generator(), random.getstate()))
                connection.send_bytes(payload)
        del self._payload

    def _replies(self, which: int, points: Floats) -> list[Reply]:
        if not self._processes:
            self._start()
        replies: list[Reply] = [(None, None)] * len(points)
        waiting = list(range(len(points)))[::-1]
        rows: dict[Any, deque[int]] = {connection: deque() for connection in self._processes}
        # A second point in hand saves a worker the wait for the next, but cannot go to one that is
        # free sooner. It has to fit in the socket's buffer.
        depth = 2 if self._quick and points[0].nbytes < 16_384 else 1
        began = time.monotonic()
        try:
            while waiting or any(rows.values()):
                for held, (connection, queue) in itertools.product(range(depth), rows.items()):
                    if waiting and len(queue) == held:
                        queue.append(waiting.pop())
                        connection.send((which, points[queue[-1]]))
                ready: list[Any] = wait([c for c, queue in rows.items() if queue])
                for connection in ready:
                    replies[rows[connection][0]] = connection.recv()
                    rows[connection].popleft()
        except (EOFError, ConnectionError):
            error = death(self._processes[connection].wait())
            error.point = points[rows[connection][0]]  # type: ignore[attr-defined]
            raise error from None
        self._quick = time.monotonic() - began < _QUICK_SECONDS
        return list(map(received, replies))

    def close(self, abruptly: bool = False) -> None:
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
