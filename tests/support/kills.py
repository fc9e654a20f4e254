"""Kills checkpointed runs at random moments, and checks what each leaves behind.

It is a script so that it can fork from a process with one thread.
"""

import itertools
import os
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import hastings as hs
from hastings.io.storage import checkpoint
from runs import assert_equal, short

NAMES = ["black box", "marginalised", "extras", "traced", "adaptive scan", "own proposal"]


def keep_writing(options, path):
    """Short turns, so that most kills fall in a read or a write."""
    checkpoint._MOST_SECONDS = checkpoint._LEAST_SECONDS = 0
    for seconds in itertools.cycle([0.002, 0.002, 0.06]):
        hs.sample(**options, checkpoint=path, max_time=seconds)


def main(folder, wanted=100):
    warnings.simplefilter("ignore", hs.ConvergenceWarning)
    rng, kills, torn = np.random.default_rng(0), 0, 0
    for turn, name in enumerate(itertools.cycle(NAMES)):
        options = short(name, warmup=1000, draws=1500, thin=2, rng=turn, threads=1)
        whole, path, saved = hs.sample(**options), folder / str(turn), range(0)
        for _ in range(10):
            if (child := os.fork()) == 0:
                try:
                    keep_writing(options, path)
                finally:
                    os._exit(1)
            time.sleep(rng.uniform(0, 0.05))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            kills, torn = kills + 1, torn + Path(f"{path}-journal").exists()
            if not path.exists():
                assert not saved
                continue
            partial = hs.load(path)
            steps = partial._resumption.steps
            assert steps.stop - steps.step >= saved.stop - saved.step
            saved = steps
            for variable in [] if partial._resumption.warming_up else whole:
                np.testing.assert_array_equal(partial[variable], whole[variable][:, : len(steps)])
            if partial._resumption.finished:
                break
        assert_equal(hs.sample(**options, checkpoint=path), whole)
        assert_equal(hs.load(path), whole)
        if kills >= wanted:
            return print(wanted, "kills, of which", torn, "were in the midst of a write")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
