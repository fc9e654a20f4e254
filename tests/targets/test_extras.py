"""Whatever a function returns besides its value stays with the right draw, in files too."""

import collections

import numpy as np
import pandas as pd
import pytest

import hastings as hs
from runs import bell, black_box, quiet

pytestmark = quiet
BRIEF = {"init": [0.0], "kernel": hs.RandomWalk(1.0), "warmup": 5, "draws": 20, "rng": 1}
Pair = collections.namedtuple("Pair", ["value", "label"])
BUFFER, RECORDS, SERIES = np.zeros(1), np.zeros(1, "f8,i4"), pd.Series([0.0], ["a"])


def refilled(buffer, x):
    buffer[:] = x
    return buffer


# How the extra is made from the point, and how the point is read back from it.
KINDS = {
    "buffer in a dict": (lambda x: {"v": [refilled(BUFFER, x)]}, lambda e: e["v"][0][0]),
    "buffer in a named tuple": (lambda x: Pair(refilled(BUFFER, x), "s"), lambda e: e[0][0]),
    "reused record": (lambda x: refilled(RECORDS, x)[0], lambda e: e["f0"]),
    "many fields": (lambda x: np.full((), x[0], ",".join(["f8"] * 900)), lambda e: e["f0"]),
    "reused series": (lambda x: refilled(SERIES, x), lambda e: e[0]),
    "frame": (lambda x: pd.DataFrame({"a": x}), lambda e: e[0, 0]),
    "ragged": (lambda x: np.repeat(x, 1 + int(x[0] > 0)), lambda e: e[0]),
    "bytes": (lambda x: x.tobytes(), lambda e: np.frombuffer(e)[0]),
    "with None": (lambda x: (x[0], None if x[0] > 0 else 1.0), lambda e: e[0]),
}


def extended_through(path, extra):
    target = black_box(lambda x: (bell(x), extra(x)))
    hs.sample(target, **BRIEF, checkpoint=path)
    return hs.load(path, target).extend(draws=5, checkpoint=path), hs.load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_extras_stay_with_their_draws(kind, tmp_path):
    extra, read = KINDS[kind]
    for result in extended_through(tmp_path / "run", extra):
        assert [list(map(read, chain)) for chain in result.extras] == result["x"][..., 0].tolist()


def test_empty_extras_load(tmp_path):
    for result in extended_through(tmp_path / "run", lambda x: []):
        assert result.extras.shape == (4, 25, 0)


def test_extras_that_fit_no_array_or_file_cost_no_draws(tmp_path):
    class Stubborn:
        def __array__(self, *_, **__):
            raise RuntimeError("It is on another device.")

    for extra in Stubborn(), np.zeros(1, "f8,O"):
        target = black_box(lambda x, extra=extra: (bell(x), extra))
        with pytest.warns(UserWarning, match="cannot store"):
            result = hs.sample(target, **BRIEF, checkpoint=tmp_path / type(extra).__name__)
        assert result.extras.shape[:2] == (4, 20)
