"""A noisy density is told from a changed one, at a known rate of false alarms."""

import itertools
import time

import numpy as np
import pytest

import hastings as hs
from hastings.run.identity import noise
from runs import bell, black_box, quiet

pytestmark = quiet

NOISES = {
    "normal": lambda x, rng: rng.normal(),
    "wild": lambda x, rng: -abs(rng.standard_cauchy()),
    "growing": lambda x, rng: rng.normal() * (0.1 + abs(x[0])) - 0.5 * (0.1 + abs(x[0])) ** 2,
    "last digits": lambda x, rng: rng.normal(0, 1e-9),
    "slight": lambda x, rng: rng.normal(0, 4e-5),
    "counted": lambda x, rng: np.log(rng.binomial(10, 0.995) / 10),
    "rare misses": lambda x, rng: -np.inf if rng.random() < 0.003 else 0.0,
    "rare failures": lambda x, rng: -1e100 if rng.random() < 0.003 else 0.0,
    "some misses": lambda x, rng: -np.inf if rng.random() < 0.03 else 0.0,
    "misses in the tails": lambda x, rng: -np.inf if rng.random() > np.exp(bell(x)) else 0.0,
    "rare hits": lambda x, rng: -np.inf if rng.random() > 0.02 else 0.0,
}


def noisy(function, kind, seed):
    """It hits at the start, as a run requires."""
    rng, calls = np.random.default_rng(seed), iter(range(4))
    return black_box(lambda x: function(x) + (NOISES[kind](x, rng) if next(calls, -1) < 0 else 0))


def fenced(x, top=0.5, total=1.0, knee=-1e9, centre=0.0):
    if x[0] > top or x[1] + x[2] > total:
        return -np.inf
    return -0.5 * np.sum((x - centre) ** 2) + 0.5 * min(x[1] - knee, 0.0) ** 2


def run_of(target, seed, draws):
    kernel = hs.RandomWalk(1.5)
    return hs.sample(target, np.zeros((4, 3)), kernel=kernel, warmup=0, draws=draws, rng=seed)


@pytest.mark.parametrize("kind", NOISES)
def test_noise_alone_is_not_taken_for_a_change(kind):
    for seed, draws in enumerate([10, 30, 100, 300, 1000]):
        result = run_of(noisy(fenced, kind, seed), seed, draws)
        assert result.extend(draws=1).extend(draws=1)["x"].shape[1] == draws + 2


WIDER, NARROWER, TAIL = [{"top": 5}, {"total": 5}], [{"top": 0.0}], [{"knee": -2.5}]


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("normal", WIDER + NARROWER + TAIL),
        ("wild", WIDER + NARROWER),
        ("some misses", WIDER + TAIL),
    ],
)
def test_a_change_is_seen_through_noise(kind, changes):
    result = run_of(noisy(fenced, kind, 1), 1, 3000)
    for change in [{"centre": 0.5}, *changes]:
        with pytest.raises(ValueError, match="not that of the run"):
            result.extend(draws=1, target=noisy(lambda x, c=change: fenced(x, **c), kind, 2))


@pytest.mark.slow
def test_data_that_move_by_one_deviation_are_seen_through_noise():
    for seed in range(5):
        result = hs.sample(noisy(bell, "normal", seed), [0.0], rng=seed)
        with pytest.raises(ValueError, match="its noisy log density has other values"):
            result.extend(draws=1, target=noisy(lambda x: bell(x - 1), "normal", seed + 9))


def test_a_lack_of_time_does_not_pass_for_agreement(monkeypatch):
    result = run_of(noisy(bell, "normal", 1), 1, 1000)
    clock = itertools.count(time.monotonic(), 10)
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    with pytest.raises(ValueError, match="its noisy log density has other values"):
        result.extend(draws=1, max_time=1, target=noisy(lambda x: bell(x - 1), "normal", 2))


def share_refused(change, seeds):
    alarms = 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(100, 3))
        before, now = -np.exp(points[:, 0]) * rng.exponential(size=(2, 100))
        before[rng.random(100) < 0.2], now[rng.random(100) < 0.2] = -np.inf, -np.inf
        alarms += noise.has_changed(points, before, now + change(points))
    return alarms / seeds


def test_the_rate_of_false_alarms_is_at_most_as_stated(monkeypatch):
    monkeypatch.setattr(noise, "FALSE_ALARMS", 0.1)
    assert 0 < share_refused(lambda points: 0, 1000) <= 0.1
    assert share_refused(lambda points: points @ [0, 1, -1], 50) > 0.5


def test_the_uniform_stratum_is_a_fair_sample_of_the_noise():
    """The draws' own values are raised by 1, on average."""
    result = run_of(noisy(bell, "normal", 1), 1, 3000)
    for _ in range(3):
        result = result.extend(draws=1000)
    sample = result._resumption.identity.sample
    errors = (sample.log_density - bell(sample.points))[sample.strata == 0]
    assert len(errors) == 512
    assert abs(errors.mean()) < 4 / np.sqrt(512)  # False alarms: 6e-5.
    assert len(errors) / sample.limits[0] == pytest.approx(result.evaluations, rel=0.2)
