"""Runs a test's script in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap


def run_script(folder, source, *arguments, launcher=(), **environment):
    """What it prints. Its folder is on its path, as for any script."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    done = subprocess.run(
        [*launcher, sys.executable, script, *map(str, arguments)],
        env=os.environ | environment,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
