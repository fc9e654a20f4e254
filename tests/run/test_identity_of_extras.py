"""Extra values that depend on the point alone must stay as they were. Others need not."""

import itertools
import os

import numpy as np
import pytest

import hastings as hs
from runs import bell, black_box, quiet

pytestmark = quiet
WALK = {"init": [0.0], "kernel": hs.RandomWalk(2.0), "warmup": 0, "draws": 300, "rng": 1}


def returning(extra):
    return black_box(bell if extra is None else lambda x: (bell(x), extra(x[0])))


CHANGES = {
    "a scale": (lambda x: 2 * x, lambda x: 2.1 * x),
    "an event": (lambda x: x > 0, lambda x: x > 0.5),
    "an event that was never seen": (lambda x: x > 9, lambda x: x > 2),
    "an event that is no longer seen": (lambda x: float(x > 2), lambda x: float(x > 9)),
    "a count": (lambda x: int(3 * x), lambda x: int(4 * x)),
    "a payoff": (lambda x: max(x, 0.0), lambda x: 100 * max(x, 0.0)),
    "a huge number": (lambda x: 1e30 * np.exp(x), lambda x: 2e30 * np.exp(x)),
    "a number that may be NaN": (np.sqrt, lambda x: np.sqrt(2 * x)),
    "a complex number": (lambda x: 1 + 1j * x, lambda x: 1 - 1j * x),
    "a label": (lambda x: "high" if x > 0 else "low", lambda x: "high" if x > 1 else "low"),
    "a ragged list": (lambda x: [x] * (1 + (x > 0)), lambda x: [-x] * (1 + (x > 0))),
    "a length": (lambda x: [x], lambda x: [x, x]),
    "a key": (lambda x: {"a": x}, lambda x: {"b": x}),
    "the first": (None, lambda x: x),
    "the last": (lambda x: x, None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_extras_are_refused(change, tmp_path):
    before, now = map(returning, CHANGES[change])
    hs.sample(before, **WALK, checkpoint=tmp_path / "run")
    assert hs.load(tmp_path / "run", before).extend(draws=1)["x"].shape[1] == 301
    with pytest.raises(ValueError, match="extra values"):
        hs.load(tmp_path / "run", now).extend(draws=1)


def test_only_extras_that_depend_on_the_point_alone_count():
    rng, calls = np.random.default_rng(0), itertools.count()

    def target(scale, host):
        def extra(x):
            drawn = rng.random(), rng.random() < 0.1, rng.poisson(np.exp(x)), next(calls)
            return {"flux": scale * x, "at": (*drawn, host, f"{host}/{x}.txt", "ok")}

        return returning(extra)

    result = hs.sample(target(2.0, 1234.5), **WALK)
    for host in range(4000, 4010):
        result = result.extend(draws=30, target=target(2.0, host))
    with pytest.raises(ValueError, match="extra values"):
        result.extend(draws=1, target=target(2.1, 1234.5))


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("digits", [2, 15])
@pytest.mark.parametrize("kind", [bool, float, lambda hit: not hit, lambda hit: 0 if hit else 7])
def test_a_flag_of_a_cache_does_not_count(kind, digits, integer):
    def target(scale=1):
        met = set()

        def log_density(x):
            hit = (key := tuple(x.round(digits))) in met
            met.add(key)
            return -0.05 * x @ x, {"cached": kind(hit), "flux": scale * x[0]}

        return black_box(log_density, integer=integer)

    for seed in range(3):
        result = hs.sample(warm := target(), [0, 0], warmup=20, draws=100, rng=seed)
        for same in warm, target():
            assert result.extend(draws=1, target=same)["x"].shape[1] == 101
    with pytest.raises(ValueError, match="extra values"):
        result.extend(draws=1, target=target(2))


def test_the_numbers_of_workers_do_not_count():
    target = black_box(lambda x: (-0.5 * x @ x, os.getpid()))
    result = hs.sample(target, **WALK, pool=2)
    assert result.extend(draws=1, pool=2).extend(draws=1)["x"].shape[1] == 302
