"""What runs on a worker. It imports nothing of the package, so a local process starts quickly."""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

Reply = tuple[Any, str | None]
"""A value, or an exception and its traceback. In either case pickled, if it has to travel."""


@dataclass
class Job:
    """A target's functions, and how NumPy is to treat floating-point errors in them."""

    functions: Sequence[Callable[[Any], Any]]
    errors: dict[str, Any]

    def attempt(self, which: int, x: Any) -> Reply:
        try:
            with np.errstate(**self.errors):
                return self.functions[which](x.copy()), None
        except (Exception, SystemExit) as error:  # Pools wait for ever for a worker that exits.
            return error, traceback.format_exc()


def unpack(payload: bytes) -> Job:
    """A target that cannot be loaded here fails when it is called, where that is reported."""
    try:
        return Job(*pickle.loads(payload))
    except Exception as error:
        error.add_note("A worker could not load the target. It needs the same modules.")

        def fail(x: Any, error: Exception = error) -> None:
            raise error

        return Job([fail, fail], {})


def pack(reply: Reply) -> Reply:
    try:
        return cloudpickle.dumps(reply[0]), reply[1]
    except Exception as error:
        return cloudpickle.dumps(error), (reply[1] or "") + traceback.format_exc()


def _serve(connection: Connection, lifeline: int) -> None:
    def die_with_parent() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    # A simulator that inherited the connection would keep this process's death from showing.
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)
    threading.Thread(target=die_with_parent, daemon=True).start()
    sys.path[:] = connection.recv()
    job = unpack(connection.recv_bytes())
    while (task := connection.recv()) is not None:
        connection.send(pack(job.attempt(*task)))


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
    except (EOFError, ConnectionError):
        sys.exit()
