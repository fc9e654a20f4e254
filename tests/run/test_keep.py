"""What `keep` leaves out is held to the same checks: on its draws while those take little memory,
and past that on running sums."""

import re
from dataclasses import replace

import numba
import numpy as np
import pytest

import hastings as hs
from invariance import unchecked
from runs import assert_equal, assert_same_draws

SHORT = {"chains": 8, "draws": 1000}
LONG = {"chains": 8, "draws": 25_000}  # Too many to hold.


def pair(log_density, bound=None, **options):
    """A standard normal `a`, and `b`."""
    return hs.Target(
        lambda x: -0.5 * x[0] ** 2 + log_density(x[1]),
        names=["a", "b"],
        bounds=[None, bound],
        **options,
    )


def moving_b_by(proposal):
    kernels = [hs.Hastings(hs.RandomWalk(2.4), on="a"), hs.Hastings(proposal, on="b")]
    return {"kernel": hs.FixedScan(kernels), "warmup": 200}


def bell(b):
    return -0.5 * b**2


def two_bells(b):
    return np.logaddexp(bell(b - 50), bell(b + 50))


def starts(first, rest):
    return {"init": [[0, first]] + [[0, rest]] * 7}


FAULTS = {
    "slow": (
        pair(bell),
        moving_b_by(hs.RandomWalk(0.01)),
        "few effective draws of b|disagree on b",
    ),
    "frozen": (pair(bell), moving_b_by(hs.RandomWalk(1e30)), "stuck: b"),
    "one chain apart": (
        pair(two_bells),
        moving_b_by(hs.RandomWalk(2.4)) | starts(50, -50),
        "disagree on b",
    ),
    "lingering at a pole": (
        pair(lambda b: -0.9 * np.log(b) - b, (0, None)),
        moving_b_by(hs.RandomWalk(0.3)),
        "draws of b|on b",
    ),
    "crowding a bound": (
        pair(lambda b: -0.9 * np.log1p(-b), (0, 1)),
        {"kernel": hs.Independence(), "warmup": 500},
        "b come as close to a bound",
    ),
    "flat": (pair(lambda b: 0 * b), {}, "of b ran off|on b|beyond the draws of b"),
    "rising": (pair(lambda b: b), {}, "of b ran off|on b|stuck: b"),
    "floor": (pair(lambda b: np.logaddexp(bell(b), -20)), {}, "far beyond the draws of b"),
}


def with_and_without(target, keep="a", **options):
    options = {"init": [0.5, 0.5], "rng": 1, "threads": 1} | options
    return unchecked(target, keep=keep, **options), unchecked(target, **options)


@pytest.mark.parametrize("length", [SHORT, LONG], ids=["held", "summed"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_run_that_is_flagged_without_keep_is_flagged_with_it(name, length):
    target, options, complaint = FAULTS[name]
    kept, whole = with_and_without(target, **options, **length)
    assert kept.plan.traced  # Or the run would store everything, as it does of a Python function.
    assert kept.keys() == ["a"]
    for result in whole, kept:
        assert re.search(complaint, " ".join(result.problems)), result.problems
    assert length is LONG or kept.problems == whole.problems


@pytest.mark.parametrize("length", [SHORT, LONG], ids=["held", "summed"])
def test_integers_that_never_left_a_common_start_are_flagged(length):
    target = hs.Target(
        numba.njit(lambda x: -(x[2] ** 2) if x[0] == x[1] else -np.inf),
        integer=[True, True, False],
        bounds=[(0, 1), (0, 1), None],
        names=["j", "k", "a"],
    )
    scan = hs.FixedScan([hs.Gibbs(on=0), hs.Gibbs(on=1), hs.Slice(on=2)])
    for result in with_and_without(target, init=np.zeros((8, 3)), kernel=scan, **length):
        assert "all started at one state" in " ".join(result.problems)


HEALTHY = {
    "normal": pair(bell),
    "far and narrow": pair(lambda b: bell((b - 1e6) / 1e-3)),
    "no mean": pair(lambda b: -np.log1p(b**2)),
    "pole": pair(lambda b: -0.7 * np.log(b) - b, (0, None)),
    "rare integer": pair(lambda b: -7 * b, (0, 1), integer=[False, True]),
    "constant integer": pair(lambda b: -99 * b, (0, 1), integer=[False, True]),
}


@pytest.mark.parametrize("chains", [1, 5, 32])
@pytest.mark.parametrize("name", HEALTHY)
def test_a_sound_run_is_not_flagged_for_what_it_leaves_out(name, chains):
    options = {"chains": chains, "draws": 200_000 // chains, "keep": "a", "rng": 1}
    if name == "no mean":
        options |= moving_b_by(hs.Independence(hs.targets.StudentT(0, 4, df=1)))
    assert hs.sample(HEALTHY[name], [0, 1], **options).converged


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (pair(lambda b: 2 * b - np.exp(b)), {"init": [0, 0]}),
        (pair(bell), {"init": [0, 9], "kernel": moving_b_by(hs.RandomWalk(0.2))["kernel"]}),
        (hs.targets.HierarchicalNormal(np.arange(12.0)), {"init": None, "keep": "mu"}),
    ],
    ids=["tuned", "slow to warm up", "builtin"],
)
def test_keep_changes_nothing_about_a_small_run(target, options):
    kept, whole = with_and_without(target, **options)
    (name,) = kept.keys()
    np.testing.assert_array_equal(kept[name], whole[name])
    assert kept.converged
    assert (kept.evaluations, kept.plan.warmup) == (whole.evaluations, whole.plan.warmup)


def crowd(dim=300):
    """Independent normals, of which the last mixes far more slowly than the rest."""
    target = hs.Target(lambda x: -0.5 * np.sum(x**2), names=[f"v{i}" for i in range(dim)])
    exact = hs.Independence(hs.targets.Gaussian(np.zeros(dim - 1)))
    scan = [hs.Hastings(exact, on=range(dim - 1)), hs.Hastings(hs.RandomWalk(0.5), on=dim - 1)]
    return {"target": target, "init": np.zeros(dim), "kernel": hs.FixedScan(scan), "warmup": 100}


def test_a_run_goes_on_until_what_it_leaves_out_has_its_effective_size():
    kept = hs.sample(**crowd(), keep="v0", rng=1)
    steps = kept.log_density.shape[1] * kept.plan.thin
    same = unchecked(**crowd(), draws=steps // 4, thin=4, keep="v299", rng=1)
    # Holding the R-hat of so many coordinates to 1.01 takes about 4,000.
    assert 750 < same.summary()["ess_bulk"].item() < 6000
    # It held every draw at first, and then outgrew that.
    assert_equal(hs.sample(**crowd(), keep="v0", rng=1, threads=1), kept)


@pytest.mark.parametrize(
    ("length", "trace"),
    [(SHORT, True), (LONG, True), (SHORT, False)],
    ids=["held", "summed", "stored"],
)
def test_an_unseen_event_takes_its_pace_from_what_is_left_out(length, trace, tmp_path):
    """The log density hardly depends on `b`, so it does not show how slow that is."""
    target = pair(lambda b: 1e-9 * b, (0, 1), trace=trace)
    kept, whole = with_and_without(target, **moving_b_by(hs.RandomWalk(0.05)), **length)
    kept.save(tmp_path / "run")
    expected = whole.expectation(lambda x: x["a"] > 9).error
    assert expected > 50 / whole.log_density.size
    for result in kept, hs.load(tmp_path / "run"):
        error = result.expectation(lambda x: x["a"] > 9).error
        assert error == pytest.approx(expected, rel=0.5 if length is LONG else 1e-9)


def test_an_unseen_derived_event_takes_its_pace_from_what_is_left_out():
    model = hs.Model()
    model.derive("event", model.latent("u", hs.Normal(0, sd=1)) > 9)
    model.latent("w", hs.Normal(0, sd=1), shape=50)
    options = {"init": None, "kernel": {"u": hs.RandomWalk(0.05)}, "warmup": 500} | SHORT
    kept, whole = with_and_without(model, keep=["event"], **options)
    assert kept.expectation("event") == whole.expectation("event")


def test_running_sums_give_about_the_true_effective_size():
    """The slow coordinate takes 23 steps for each effective draw. Of 20 estimates, each good to
    15%, the median is good to 4%."""
    sizes = []
    for seed in range(20):
        problems = unchecked(**crowd(), chains=8, draws=800, keep="v0", rng=seed).problems
        found = re.search(r"of v299: (\d+) in the bulk", " ".join(problems))
        sizes.append(int(found[1]) if found else np.inf)
    assert 0.75 < np.median(sizes) / (8 * 800 / 23) < 1.15


@pytest.mark.parametrize("length", [SHORT, LONG], ids=["held", "summed"])
def test_a_run_is_the_same_on_any_threads_and_after_a_pause(length, tmp_path):
    target, options, _ = FAULTS["slow"]
    options = options | length | {"init": [0, 0], "keep": "a", "rng": 1}
    whole = unchecked(target, **options, threads=1)
    assert_equal(unchecked(target, **options, threads=3), whole)
    unchecked(target, **options | {"draws": 500}).save(tmp_path / "run")
    with pytest.warns(hs.ConvergenceWarning, match=r"\bb\b"):
        longer = hs.load(tmp_path / "run", target).extend(draws=length["draws"] - 500)
    assert_same_draws(longer, whole)


def test_memory_for_what_is_left_out_does_not_grow_with_the_run(tmp_path):
    target = hs.targets.HierarchicalNormal(np.linspace(-3, 3, 2000))
    sizes = []
    for draws in 100, 400:
        unchecked(target, chains=16, draws=draws, keep="mu", rng=1).save(tmp_path / "run")
        sizes.append((tmp_path / "run").stat().st_size)
    one_draw = 8 * 16 * target.dim
    assert sizes[1] < 1.1 * sizes[0] < 8 * one_draw


def test_keep_changes_nothing_when_sampling_turns_back_into_warm_up():
    retuned = 0
    for seed in range(20):
        kept, whole = with_and_without(HEALTHY["no mean"], kernel=hs.RandomWalk(), rng=seed)
        np.testing.assert_array_equal(kept["a"], whole["a"])
        assert kept.problems == whole.problems
        steps = np.array(kept.plan.adaptation_steps)
        retuned += np.any(steps[1:] > 1.6 * steps[:-1] + 20)  # Longer than any epoch of warm-up.
    assert retuned


def test_another_build_judges_what_is_left_out_by_the_draws_that_it_adds():
    target, options, _ = FAULTS["one chain apart"]
    first = unchecked(target, **options, **SHORT, keep="a", rng=1)
    snapshot = replace(first._resumption.snapshot, build=1)
    foreign = replace(first, _resumption=replace(first._resumption, snapshot=snapshot))
    for draws, complaint in (2, "too few draws to judge"), (1000, "disagree on b"):
        with pytest.warns(UserWarning, match=f"another build|{complaint}"):
            assert complaint in foreign.extend(draws=draws).problems[0]
