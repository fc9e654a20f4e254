import time
import uuid
from collections.abc import Callable
from pathlib import Path

from hastings._base import FileError
from hastings._warn import warn
from hastings.result import Result
from hastings.storage import database, results

_LEAST_SECONDS, _MOST_SECONDS, _TIME_SHARE = 1.0, 600.0, 0.015

Collect = Callable[[int], Result]
"""The run so far. It need hold only the draws after the given step."""


class Checkpoint:
    """A file that follows a run. Each write adds the new draws, and replaces the run's state."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = uuid.uuid4().hex
        self._last_writer = "", 0
        self._saved_to = -1  # Draws after this step are made again on resuming, and rewritten.
        self._reached = -1
        self._due = 0.0
        self._failing = False

    def read(self) -> Result | None:
        if database.is_vacant(self.path):
            return None
        with database.reading(self.path) as file:
            self._last_writer = file.writer()
            return results.read(file)

    def begin(self, held: Result | None, collect: Collect) -> None:
        """`held` is what the file holds, if the run goes on from there. The path is tried at once,
        so that a bad one is reported before there is anything to lose."""
        if held:
            self._saved_to, self._reached = (
                held._resumption.snapshot.covers,
                held._resumption.last_step,
            )
        else:
            self._saved_to = self._reached = -1
        self._due = time.monotonic() + _LEAST_SECONDS
        if database.is_vacant(self.path):
            self._write(collect, 0)
        else:
            database.require_writable(self.path)

    def tend(self, collect: Collect) -> None:
        if (began := time.monotonic()) < self._due:
            return
        try:
            self._write(collect, patience=0.2)
        except TimeoutError:
            pass  # A reader is at work, and the next write makes up for this one.
        except OSError as error:
            if not self._failing:
                warn(f"The checkpoint was not updated, and the run goes on: {error}")
            self._failing = True
        now = time.monotonic()
        self._due = now + min(max((now - began) / _TIME_SHARE, _LEAST_SECONDS), _MOST_SECONDS)

    def finish(self, result: Result) -> str | None:
        """Says what went wrong, if anything did. The draws matter more than the error."""
        try:
            self._write(lambda _: result, patience=60)
        except (OSError, FileError, TypeError) as error:
            return (
                f"The checkpoint was not updated: {error} The result is whole; save it elsewhere."
            )
        return None

    def _write(self, collect: Collect, patience: float) -> None:
        new = database.is_vacant(self.path)
        after = -1 if new else self._saved_to
        result = collect(after)
        if (
            not (new or result._resumption.finished)
            and result._resumption.last_step < self._reached
        ):
            return
        with (
            database.creating(self.path) if new else database.updating(self.path, patience) as file
        ):
            if not new and (last := file.writer()) != self._last_writer and last[0] != self._name:
                raise FileError(
                    f"Another run has written to {self.path}. Give each run its own checkpoint."
                )
            results.write(result, file, self._name, after)
        self._saved_to, self._failing = result._resumption.snapshot.covers, False
