"""What the build takes from other projects is public, and checked."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_bindings_use_nothing_private_of_pybind11():
    for file in (ROOT / "cpp/bindings").glob("*pp"):
        assert not re.search(r"\b(py|pybind11)::detail\b", file.read_text()), file.name


@pytest.mark.parametrize(("major", "accepted"), [(14, True), (15, False), (None, False)])
def test_the_xsimd_that_pythran_carries_is_checked(major, accepted, tmp_path, monkeypatch):
    (record := tmp_path / "pythran-9.dist-info").mkdir()
    (record / "METADATA").write_text("Name: pythran\nVersion: 9\n")
    (folder := tmp_path / "pythran/xsimd/config").mkdir(parents=True)
    if major:
        (folder / "xsimd_config.hpp").write_text(f"#define XSIMD_VERSION_MAJOR {major}\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(probe NONE)\n"
        f'set(Python_EXECUTABLE "{sys.executable}")\ninclude("{ROOT}/cmake/dependencies.cmake")\n'
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    cmake = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
    command = [
        cmake,
        "-S",
        tmp_path,
        "-B",
        tmp_path / "build",
        "-DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode == 0, "There is no xsimd 14" not in done.stderr) == (accepted, accepted)
