"""The errors and warnings that cross layers."""

import contextlib
import inspect
import os
import warnings
from pathlib import Path


class NotTraced(Exception):
    """Why a function has to be called as it is. It may come before the run, or during it."""


class FileError(ValueError):
    """A file is not what it has to be: damaged, too new, of another run, or not ours at all."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Points at the user's line, however deep in the package it is called."""
    frame, level = inspect.currentframe(), 1
    inside = (f"{Path(__file__).parents[1]}{os.sep}", inspect.getfile(contextlib))
    while frame and frame.f_code.co_filename.startswith(inside):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
