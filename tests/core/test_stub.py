"""The stub, against which mypy checks every call of the core, is true of the core."""

import ast
import sys
from pathlib import Path

from scripts import run_command

ROOT = Path(__file__).parents[2]


def declarations(path):
    """Whatever the formatter has done to them."""
    return ast.unparse(ast.parse(path.read_text())).splitlines()


def test_the_stub_is_what_the_bindings_give(tmp_path):
    run_command(sys.executable, ROOT / "cpp/bindings/stub.py", fresh := tmp_path / "core.pyi")
    kept = ROOT / "python/hastings/_core/core.pyi"
    assert declarations(kept) == declarations(fresh), "Run `make stub`."
