import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hastings._common.errors import FileError, warn
from hastings.io.storage import database, results
from hastings.io.storage.database import Database, Stamp
from hastings.results.result import Result

_LEAST_SECONDS, _MOST_SECONDS, _TIME_SHARE = 1.0, 600.0, 0.015
_LAST_PATIENCE = 0.5  # Seconds that the last write waits for another writer. Ctrl-C waits too.

Collect = Callable[[int], Result]
"""The run so far. It need hold only the draws after the given step."""

_Form = tuple[int, set[str]]


def _form_of(result: Result) -> _Form:
    """If this changes, the draws in the file are out of date: thinning merges their statistics."""
    return result._resumption.steps.step, set(result.sample_stats)


class Checkpoint:
    """A file that follows a run. Each write adds the new draws, and replaces the run's state. If
    that cannot be done in place, as while someone reads the file, a new file takes its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = uuid.uuid4().hex
        self._found: Stamp | None = None  # When the run began.
        self._left: Stamp | None = None  # When the file had the draws up to `_saved_to`.
        self._saved_to = -1  # Draws after this step are made again on resuming, and rewritten.
        self._form: _Form | None = None  # Of the draws in the file.
        self._reached = -1
        self._due = 0.0
        self._failing = False

    def read(self) -> Result | None:
        if database.is_vacant(self.path):
            return None
        with database.reading(self.path) as file:
            self._found = self._left = file.stamp()
            return results.read(file)

    def begin(self, held: Result | None, collect: Collect) -> None:
        """`held` is what the file holds, if the run goes on from there. The path is tried at once,
        so that a bad one is reported before there is anything to lose."""
        if held:
            self._form = _form_of(held)
            self._saved_to, self._reached = (
                held._resumption.snapshot.covers,
                held._resumption.last_step,
            )
        else:
            self._saved_to = self._reached = -1
        self._due = time.monotonic() + _LEAST_SECONDS
        if database.is_vacant(self.path):
            self._write(collect, patience=0)
        else:
            database.require_writable(self.path)

    def write_if_due(self, collect: Collect) -> None:
        if (began := time.monotonic()) < self._due:
            return
        try:
            self._write(collect, patience=0)
        except OSError as error:
            if not self._failing:
                warn(f"The checkpoint was not updated, and the run goes on: {error}")
            self._failing = True
        now = time.monotonic()
        self._due = now + min(max((now - began) / _TIME_SHARE, _LEAST_SECONDS), _MOST_SECONDS)

    def finish(self, result: Result) -> str | None:
        """Says what went wrong, if anything did. The draws matter more than the error."""
        try:
            self._write(lambda _: result, _LAST_PATIENCE)
        except (OSError, FileError, TypeError) as error:
            return (
                f"The checkpoint was not updated: {error} The result is whole; save it elsewhere."
            )
        return None

    def _write(self, collect: Collect, patience: float) -> None:
        exists = not database.is_vacant(self.path)
        after = self._saved_to if exists and database.is_updatable(self.path) else -1
        result = collect(after)
        reached = result._resumption.finished or result._resumption.last_step >= self._reached
        if exists and not reached:
            return
        if after >= 0 and result.sample_stats and _form_of(result) != self._form:
            after, result = -1, collect(-1)
        stamp = None
        if exists and database.is_updatable(self.path):
            with suppress(OSError), database.updating(self.path) as file:
                if self._own_stamp(file) == self._left:
                    stamp = results.write(result, file, self._name, after)
        if stamp is None:
            result = collect(-1) if after >= 0 else result
            with database.creating(self.path, patience, self._own_stamp) as file:
                stamp = results.write(result, file, self._name, after=-1)
        self._left, self._saved_to, self._failing = stamp, result._resumption.snapshot.covers, False
        self._form = _form_of(result)

    def _own_stamp(self, file: Database) -> Stamp:
        """It may be of an earlier write, if a copy has been put back."""
        if (stamp := file.stamp()) != self._found and stamp.writer != self._name:
            raise FileError(
                f"Another run has written to {self.path}. Give each run its own checkpoint."
            )
        return stamp
