"""No argument crashes or hangs the interpreter, or meets an error that was not written for it."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_bad_arguments_are_refused_clearly():
    script = Path(__file__).parents[1] / "support/bad_arguments.py"
    done = subprocess.run([sys.executable, script, "1", "4000"], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == 0, f"The last case was {lines[-1:]}.\n{done.stderr[-3000:]}"
    assert [line for line in lines if line.startswith("UNCLEAR")] == []
    assert len(lines) == 4000
