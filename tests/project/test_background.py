"""The tests of Ctrl-C work in a background job too."""

import signal
import subprocess
import sys


def test_this_process_and_its_children_hear_ctrl_c():
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    child = [sys.executable, "-c", "import signal; signal.raise_signal(signal.SIGINT)"]
    assert b"KeyboardInterrupt" in subprocess.run(child, capture_output=True).stderr


def test_they_do_so_when_pytest_starts_with_it_ignored():
    test = f"{__file__}::{test_this_process_and_its_children_hear_ctrl_c.__name__}"
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test]
    subprocess.run(["sh", "-c", 'trap "" INT; exec "$@"', "sh", *pytest], check=True)
