"""Checksummed records in an SQLite file. Its transactions make each write all or nothing."""

import errno
import itertools
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hastings._common.errors import FileError
from hastings.io.storage import disk, records

VERSION = 1
_APPLICATION_ID = 0x48415354  # "HAST"
_PART_BYTES = 1 << 24
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, first_step INTEGER NOT NULL, last_step INTEGER NOT NULL,
    part INTEGER NOT NULL, checksum INTEGER NOT NULL, content BLOB NOT NULL);
CREATE INDEX by_step ON parts (last_step);
CREATE TABLE writer (name TEXT NOT NULL, writes INTEGER NOT NULL);
INSERT INTO writer VALUES ('', 0);
"""
_HEAD = -1  # In place of the steps.
_PATIENCE = 60.0  # Seconds to wait for a writer.
_BRIEF_WAIT = 0.02  # The longest that SQLite waits at a time, since it cannot hear Ctrl-C.
_LONGEST_PATH = 500  # In bytes. SQLite opens none over 512, its journal's included.


class Stamp(NamedTuple):
    """Tells one write from any other. All saved results have the same `writer` and `writes`."""

    writer: str
    writes: int
    checksum: int


class Database:
    """Within one transaction. The head describes the run, and each chunk holds some draws."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def stamp(self) -> Stamp:
        query = "SELECT name, writes, (SELECT sum(checksum) FROM parts WHERE last_step = ?) "
        return Stamp(*self._execute(query + "FROM writer", [_HEAD]).fetchone())

    def head(self) -> Any:
        ((_, _, head),) = self._read("last_step = ?")
        return head

    def chunks(self) -> Iterator[tuple[int, int, Any]]:
        """The first step, the last and the record of each, in the order written."""
        return self._read("+last_step != ?")

    def replace_head(self, head: Any, writer: str) -> None:
        self._execute("DELETE FROM parts WHERE last_step = ?", [_HEAD])
        self.add_chunk(_HEAD, _HEAD, head)
        self._execute("UPDATE writer SET name = ?, writes = writes + 1", [writer])

    def add_chunk(self, first: int, last: int, record: Any) -> None:
        content = memoryview(records.dumps(record))
        for part, start in enumerate(range(0, len(content), _PART_BYTES)):
            piece = content[start : start + _PART_BYTES]
            row = [first, last, part, _checksum(first, last, part, piece), piece]
            self._execute("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def keep_chunks_touching(self, first: int, last: int) -> None:
        self._execute("DELETE FROM parts WHERE last_step > ? AND last_step < ?", [_HEAD, first])
        self._execute("DELETE FROM parts WHERE last_step > ? AND first_step > ?", [last, last])

    def _read(self, condition: str) -> Iterator[tuple[int, int, Any]]:
        query = (
            "SELECT id - part, first_step, last_step, part, checksum, content FROM parts "
            f"WHERE {condition} ORDER BY id"
        )
        rows = self._execute(query, [_HEAD])
        for (_, first, last), parts in itertools.groupby(rows, lambda row: row[:3]):
            pieces = []
            for *_, part, checksum, piece in parts:
                if checksum != _checksum(first, last, part, piece):
                    raise ValueError("a checksum does not match")
                pieces.append(piece)
            yield first, last, records.loads(b"".join(pieces))


def _checksum(first: int, last: int, part: int, piece: Any) -> int:
    return zlib.crc32(piece, zlib.crc32(f"{first} {last} {part}".encode()))


def is_vacant(path: Path) -> bool:
    """An empty file, such as a temporary one, holds nothing to lose."""
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def is_updatable(path: Path) -> bool:
    """A write in place needs locks, and a name for its journal. Else the file is replaced whole."""
    return disk.has_locks(path) and bool(disk.beside(path, "-journal"))


@contextmanager
def reading(path: Path, patience: float = _PATIENCE) -> Iterator[Database]:
    """Whatever the content fails to provide is reported as damage."""
    with _transaction(path, "DEFERRED", patience) as connection:
        try:
            yield Database(connection)
        except (ValueError, TypeError, LookupError, EOFError, AttributeError) as error:
            raise _damaged(path, error) from None


@contextmanager
def updating(path: Path) -> Iterator[Database]:
    """Raises `TimeoutError` at once if anyone else is using the file."""
    with _transaction(path, "EXCLUSIVE", patience=0) as connection:
        yield Database(connection)
        connection.execute("COMMIT")


def require_writable(path: Path) -> None:
    """A rename would take no notice of the file's permissions. A journal needs the folder's."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    with disk.draft_of(path):
        pass


@contextmanager
def creating(
    path: Path, patience: float = _PATIENCE, approve: Callable[[Database], Any] | None = None
) -> Iterator[Database]:
    """The file appears, or takes the place of an older one of ours, only when it is whole. Readers
    of the older one keep it. `approve` sees it at the last moment, and may raise."""
    if not is_vacant(path):
        with reading(path, patience):
            pass
    require_writable(path)
    with disk.draft_of(path) as draft, ExitStack() as held:
        with _connected(draft, "nolock=1", shown=path) as connection:
            connection.executescript("PRAGMA journal_mode = MEMORY;" + _SCHEMA + "BEGIN;")
            yield Database(connection)
            connection.execute("COMMIT")
        if not is_vacant(path):  # Keeps out a writer, whose journal would go by the same name.
            older = held.enter_context(_transaction(path, "IMMEDIATE", patience))
            if approve:
                approve(Database(older))
        # What belonged to another file must not be played into this one.
        for suffix in "-journal", "-wal", "-shm":
            if companion := disk.beside(path, suffix):
                companion.unlink(missing_ok=True)
        disk.publish(draft, path)


@contextmanager
def _transaction(path: Path, kind: str, patience: float) -> Iterator[sqlite3.Connection]:
    """Raises `TimeoutError` if others hold the file for longer than `patience`."""
    if not path.is_file():
        os.close(os.open(path, os.O_RDWR | os.O_NONBLOCK))  # For the system's own error.
        raise _unrelated(path)
    # Where there are no locks, no file is changed once it has its name.
    kind, mode = (kind, "mode=rw") if disk.has_locks(path) else ("DEFERRED", "immutable=1")
    deadline = time.monotonic() + patience
    with _connected(path, mode, shown=path) as connection:
        while True:
            try:
                connection.execute(f"BEGIN {kind}")
                _identify(path, connection)
                break
            except sqlite3.OperationalError as error:
                if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
                connection.rollback()
        yield connection


@contextmanager
def _connected(path: Path, mode: str, shown: Path) -> Iterator[sqlite3.Connection]:
    if (length := len(os.fsencode(path))) > _LONGEST_PATH:
        raise OSError(
            f"{shown} cannot be used: it needs a path of {length} bytes, and SQLite takes at most "
            f"{_LONGEST_PATH}. Give a path in a folder nearer the root."
        )
    options: dict[str, Any] = {"timeout": _BRIEF_WAIT, "isolation_level": None, "uri": True}
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", **options)) as connection:
            connection.executescript("PRAGMA secure_delete = OFF; PRAGMA trusted_schema = OFF;")
            yield connection
    except sqlite3.DatabaseError as error:
        match _code_of(error):
            case sqlite3.SQLITE_NOTADB:
                raise _unrelated(shown) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                raise _damaged(shown, error) from None
            case sqlite3.SQLITE_BUSY:
                raise TimeoutError(f"Another program has kept {shown} locked.") from None
        raise OSError(f"{shown} cannot be used: {error}.") from None


def _code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def _identify(path: Path, connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise _unrelated(path)
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise FileError(
            f"{path} is in format {version}, and this release of hastings reads up to format "
            f"{VERSION}. Upgrade hastings. The file was left as it is."
        )


def _unrelated(path: Path) -> FileError:
    return FileError(
        f"{path} is not a result or a checkpoint of hastings. Give another path. The file was "
        "left as it is."
    )


def _damaged(path: Path, error: Exception) -> FileError:
    return FileError(
        f"{path} is damaged ({error}). Restore it from a copy, with its -journal file if it had "
        "one, or give another path. The file was left as it is."
    )
