"""What the file system offers, and how a finished file takes its name."""

import fcntl
import functools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def has_locks(path: Path) -> bool:
    """Lustre and NFS may be mounted without them."""
    try:
        return _folder_has_locks(path.parent)
    except OSError:
        # A last resort, since closing a file drops every lock that the process holds on it.
        with path.open("rb") as file:
            return _can_lock(file)


@functools.lru_cache(maxsize=64)
def _folder_has_locks(folder: Path) -> bool:
    with tempfile.TemporaryFile(dir=folder) as file:
        return _can_lock(file)


def _can_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)  # Another has the lock.
    return True


def beside(path: Path, suffix: str) -> Path | None:
    """None if the name would be too long."""
    name = path.name + suffix
    fits = len(os.fsencode(name)) <= os.pathconf(path.parent, "PC_NAME_MAX")
    return path.with_name(name) if fits else None


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty, hidden file in the same folder. It is removed unless it is published."""
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, path: Path) -> None:
    """The draft's content must be on the disk already."""
    with suppress(OSError):
        shutil.copymode(path, draft)
    os.replace(draft, path)
    # Until then a power cut could undo the rename. Some file systems do not offer it.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
