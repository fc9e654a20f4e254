"""The installed package: its instruction sets, and its C++ library."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import hastings as hs
from hastings._core import INSTRUCTION_SETS, supported_sets

ROOT = Path(__file__).parents[2]


def run(*command, **environment):
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.slow
def test_program_outside_the_tree_builds_through_find_package(tmp_path):
    source, build = (
        shutil.copytree(ROOT / "docs/examples/cpp", tmp_path / "example"),
        tmp_path / "build",
    )
    cmake = shutil.which("cmake", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    run(cmake, "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={hs.cmake_prefix()}")
    run(cmake, "--build", build, "--parallel", "2")
    value, error = map(float, re.findall(r"\d+\.\d+", run(build / "example")))
    assert abs(value - 13) < 5 * error < 3


def left_out(name):
    """Of this build. `make test-sets` builds them all, and fails without one."""
    return name in supported_sets and not find_spec(f"hastings._core_{name}")


@pytest.mark.parametrize("name", [name for name in INSTRUCTION_SETS if not left_out(name)])
def test_variable_lowers_the_instruction_set_and_never_raises_it(name):
    chosen = run(
        sys.executable, "-c", "import hastings; print(hastings.instruction_set)", HASTINGS_SIMD=name
    )
    assert chosen == (name if name in supported_sets else supported_sets[-1])


def test_import_needs_only_numpy():
    loaded = run(sys.executable, "-c", "import sys, hastings; print(*sys.modules)").split()
    assert not {"scipy", "pandas", "tqdm", "numba", "matplotlib"} & set(loaded)
