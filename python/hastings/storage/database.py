"""Checksummed records in an SQLite file. Its transactions make each write all or nothing."""

import errno
import itertools
import os
import shutil
import sqlite3
import uuid
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from hastings._base import FileError
from hastings.storage import records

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


class Database:
    """Within one transaction. The head describes the run, and each chunk holds some draws."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def writer(self) -> tuple[str, int]:
        """Who wrote last, and how many writes there have been."""
        name, writes = self._execute("SELECT name, writes FROM writer").fetchone()
        return name, writes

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


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """Whatever the content fails to provide is reported as damage."""
    with _connected(path, patience=60) as connection:
        connection.execute("BEGIN")
        _identify(path, connection)
        try:
            yield Database(connection)
        except (ValueError, TypeError, LookupError, EOFError, AttributeError) as error:
            raise _damaged(path, error) from None


@contextmanager
def updating(path: Path, patience: float) -> Iterator[Database]:
    """Raises `TimeoutError` if readers hold the file for longer than `patience`."""
    with _connected(path, patience) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        _identify(path, connection)
        yield Database(connection)
        connection.execute("COMMIT")


def require_writable(path: Path) -> None:
    """By a write that is rolled back, since the journal needs the directory too."""
    with suppress(TimeoutError), _connected(path, patience=1) as connection:
        connection.executescript("BEGIN; UPDATE writer SET writes = writes + 1; ROLLBACK;")


@contextmanager
def creating(path: Path) -> Iterator[Database]:
    """The file appears, or takes the place of an older one of ours, only when it is whole."""
    if not is_vacant(path):
        with reading(path):
            pass
    # A rename would take no notice of the file's permissions.
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with _connected(draft, 0, shown=path) as connection:
            connection.executescript("PRAGMA journal_mode = MEMORY;" + _SCHEMA + "BEGIN;")
            yield Database(connection)
            connection.execute("COMMIT")
        # The journal of a file that was deleted must not be played into this one.
        path.with_name(path.name + "-journal").unlink(missing_ok=True)
        with suppress(OSError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _connected(
    path: Path, patience: float, shown: Path | None = None
) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        os.close(os.open(path, os.O_RDWR | os.O_NONBLOCK))  # For the system's own error.
        raise _unrelated(path)
    uri, shown = f"{path.as_uri()}?mode=rw", shown or path
    try:
        with closing(sqlite3.connect(uri, patience, isolation_level=None, uri=True)) as connection:
            connection.executescript("PRAGMA secure_delete = OFF; PRAGMA trusted_schema = OFF;")
            yield connection
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                raise _unrelated(shown) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                raise _damaged(shown, error) from None
            case sqlite3.SQLITE_BUSY:
                raise TimeoutError(f"Another process has kept {shown} locked.") from None
        raise OSError(f"{shown} cannot be used: {error}.") from None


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
