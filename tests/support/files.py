"""For the tests of saved results and checkpoints. As a plugin, it gives them its fixtures.

PYTEST_DONT_REWRITE
"""

import time
from contextlib import contextmanager

import pytest

import hastings as hs
from hastings.io.storage import checkpoint
from runs import bell, black_box


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a run? #1 100% é.hastings"


@pytest.fixture
def eager(monkeypatch):
    """Writes at every pause."""
    monkeypatch.setattr(checkpoint, "_MOST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)


@contextmanager
def left_alone(path, match, error=hs.FileError):
    before = path.read_bytes()
    with pytest.raises(error, match=match):
        yield
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def dawdling(act):
    """A density that takes long enough to be checkpointed, and calls `act` on the way."""
    calls = 0

    def log_density(x):
        nonlocal calls
        if (calls := calls + 1) % 400 == 0:
            time.sleep(0.06)
            act()
        return bell(x)

    return black_box(log_density)


WALK = {"init": [0.0, 0.0], "kernel": hs.RandomWalk(1.0), "warmup": 0, "draws": 1500, "rng": 1}
