"""Writes the stub of the compiled core that is installed, to the path given. See `make stub`."""

import re
import sys
import tempfile
from pathlib import Path

import pybind11_stubgen

from hastings._core import core

HEADER = '''"""The compiled core, for mypy. `make stub` writes this file from cpp/bindings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import CapsuleType

'''

# In order. What is left is the same for every instruction set, and short enough to read.
REWRITES = {
    r"^(from|import|__all__)\b.*\n": "",
    r"^(\w+: \w+) = .*": r"\1",
    r"\b(collections\.abc|numpy\.typing|typing_extensions|typing)\.": "",
    r"\bnumpy\.": "np.",
    # A float has __int__, so SupportsInt would let mypy pass one, which pybind11 refuses.
    r"SupportsInt( \| SupportsIndex)?": "SupportsIndex",
    r"SupportsFloat( \| SupportsIndex)?": "float",
    r', "\[[^"]*\]"': "",
    r"Annotated\[(ArrayLike|NDArray\[np\.\w+\])(, np\.\w+)?\]": r"\1",
}


def stub() -> str:
    with tempfile.TemporaryDirectory() as folder:
        pybind11_stubgen.main([core.__name__, "--exit-code", "--output-dir", folder])
        (generated,) = Path(folder).rglob("*.pyi")
        text = generated.read_text()
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return HEADER + text


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stub())
