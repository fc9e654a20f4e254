"""Loads the compiled core that suits this processor."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")

_processor = import_module("hastings._processor")
supported_sets: tuple[str, ...] = INSTRUCTION_SETS[: _processor.level + 1]

_ceiling = os.environ.get("HASTINGS_SIMD", "").lower() or INSTRUCTION_SETS[-1]
if _ceiling not in INSTRUCTION_SETS:
    raise ImportError(
        f"HASTINGS_SIMD is {_ceiling!r}. Set it to one of {', '.join(INSTRUCTION_SETS)}, or unset "
        "it."
    )

instruction_set: str = _ceiling if _ceiling in supported_sets else supported_sets[-1]
if TYPE_CHECKING:
    from hastings._core import core as core
else:
    core = import_module(f"hastings._core_{instruction_set}")


def cmake_prefix() -> Path:
    """The directory to put in CMAKE_PREFIX_PATH, so that `find_package(hastings)` works."""
    return Path(core.__file__).parent
