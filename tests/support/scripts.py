"""Runs a command, or a test's script in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap


def run_command(*command, cwd=None, timeout=None, **environment):
    """What it prints. It must succeed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(folder, source, *arguments, launcher=(), **environment):
    """What it prints. Its folder is on its path, as for any script."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    command = *launcher, sys.executable, script, *map(str, arguments)
    return run_command(*command, cwd=folder, timeout=200, **environment)
