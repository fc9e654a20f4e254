import contextlib
import inspect
import os
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Points at the user's line, however deep in the package it is called."""
    frame, level = inspect.currentframe(), 1
    inside = (os.path.dirname(__file__) + os.sep, inspect.getfile(contextlib))
    while frame and frame.f_code.co_filename.startswith(inside):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
