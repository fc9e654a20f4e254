"""Events that few draws hit, or few miss, get errors that cover the truth."""

import pickle

import numpy as np
import pytest
from scipy import signal, special, stats

import hastings as hs
from invariance import FALSE_ALARM

PROBABILITIES = np.array([1e-6, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.1, 0.5])
LIMITS = stats.norm.isf(PROBABILITIES)
RUNS = {
    "default": {},
    "slow and unthinned": {"kernel": hs.RandomWalk(0.3), "chains": 4, "draws": 8000, "warmup": 300},
}


def normal_run(seed=1, **options):
    return hs.sample(hs.targets.Gaussian(0), rng=seed, threads=1, **options)


def covers(values, errors, truths):
    """Whether each column is within 1.96 errors 93 times in 100, as ordinary means are, and
    beyond 4.5 errors at most once in 500."""
    misses = abs(np.array(values) - truths)
    return all(
        np.all(
            (misses > width * np.array(errors)).sum(axis=0)
            <= stats.binom(len(misses), rate).isf(FALSE_ALARM / misses.shape[1])
        )
        for width, rate in [(1.96, 0.07), (4.5, 0.002)]
    )


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize("name", RUNS)
@pytest.mark.slow
def test_intervals_cover_at_every_probability(name):
    """Of events, and of events weighted by x. The errors of the plain formula do not."""
    truths = np.r_[PROBABILITIES, stats.norm.pdf(LIMITS)]
    values, errors, plain = [], [], []
    for seed in range(300 if name == "default" else 60):
        result = normal_run(seed, **RUNS[name])
        estimate = result.expectation(lambda x: np.dstack([x > LIMITS, x * (x > LIMITS)]))
        values.append(estimate.value)
        errors.append(estimate.error)
        shares = estimate.value[: len(LIMITS)]
        plain.append(np.sqrt(shares * (1 - shares) / result.summary()["ess_bulk"]))
    assert covers(values, errors, truths)
    assert not covers(np.array(values)[:, : len(LIMITS)], plain, PROBABILITIES)


@pytest.mark.parametrize("kind", [bool, np.int8, int, np.float32, float])
def test_an_event_that_never_or_always_happens_has_an_error(kind):
    result = normal_run()
    never = result.expectation(lambda x: (x[..., 0] > 9).astype(kind))
    always = result.expectation(lambda x: (x[..., 0] < 9).astype(kind))
    assert (never.value, always.value) == (0, 1)
    assert 1 / result.log_density.size < never.error == always.error < 4 / 1000
    assert str(never).startswith("0 ± 0.00")


def test_the_error_follows_the_effective_size_and_not_the_draws():
    options = {"kernel": hs.RandomWalk(0.3), "chains": 4, "warmup": 300}
    whole, thinned = (normal_run(draws=20_000 // thin, thin=thin, **options) for thin in (1, 10))
    ess = whole.summary()["ess_bulk"].item()
    assert ess < whole.log_density.size / 30
    for result in whole, thinned:
        assert result.expectation(lambda x: x > 9).error == pytest.approx(2 / ess, rel=0.3)


def test_a_constant_integer_has_one_error_by_name_by_function_and_in_the_summary(tmp_path):
    target = hs.Target(
        lambda x: -0.5 * x[0] ** 2 - 50 * (x[1] - 1990) ** 2,
        integer=[False, True],
        names=["z", "year"],
        trace=False,
    )
    kernel = hs.FixedScan([hs.Hastings(hs.RandomWalk(0.5), on=0), hs.Slice(on=1)])
    result = hs.sample(target, [0, 1990], kernel=kernel, rng=1)
    result.save(tmp_path / "run")
    estimate = result.expectation("year")
    assert estimate.value == 1990
    assert 3 / result.log_density.size < estimate.error < 4 / 1000
    assert estimate.error == result.expectation(lambda x: x["year"]).error
    assert estimate.error == hs.load(tmp_path / "run").expectation("year").error
    for summary in result.summary(), result.summary("year"):
        assert summary.row("year")["mcse"] == estimate.error


def test_the_log_density_shows_the_pace_of_what_is_not_kept():
    target = hs.Target(
        lambda x: -0.5 * x[0] ** 2 - 50 * x[1] ** 2, integer=[False, True], names=["z", "k"]
    )
    kernel = hs.FixedScan([hs.Hastings(hs.RandomWalk(0.3), on=0), hs.Slice(on=1)])
    result = hs.sample(target, [0, 0], kernel=kernel, draws=8000, keep="k", rng=1)
    assert result.expectation("k").error > 20 / result.log_density.size


def test_an_array_of_draws_takes_its_pace_from_ess_or_from_its_other_quantities():
    slow = signal.lfilter([1], [1, -0.98], np.random.default_rng(1).normal(size=(4, 10_000)))
    ess = hs.diagnostics.mixing(slow).ess_bulk
    assert hs.diagnostics.mean(slow > 99).error == pytest.approx(2 / slow.size, rel=0.02)
    assert hs.diagnostics.mean(slow > 99, ess=ess).error == pytest.approx(2 / ess, rel=0.02)
    both = np.dstack([slow, slow > 99])
    assert hs.diagnostics.mean(both).error[1] == pytest.approx(2 / ess, rel=0.05)
    assert hs.Summary(["a", "b"], both, [])["mcse"][1] == hs.diagnostics.mean(both).error[1]
    with pytest.raises(ValueError, match="ess must be positive"):
        hs.diagnostics.mean(slow, ess=0)


@pytest.mark.parametrize("probability", [1e-3, 0.1, 0.5])
def test_many_hits_keep_the_plain_error_however_slow_the_rest_of_the_run(probability):
    hits = np.random.default_rng(1).random((4, 250_000)) < probability
    plain = np.sqrt(probability * (1 - probability) / hits.size)
    assert hs.diagnostics.mean(hits, ess=1000).error == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize(("usual", "weight"), [(0, 1000), (0, -1e-9), (7.5, 0.25), (1, -1)])
def test_the_error_of_a_weighted_event_scales_with_its_weight(usual, weight):
    hits = np.zeros((4, 500))
    hits[0, 100] = hits[2, 300:303] = 1
    expected = abs(weight) * hs.diagnostics.mean(hits).error
    assert hs.diagnostics.mean(usual + weight * hits).error == pytest.approx(expected)


def assigned(array, where, value):
    array[where] = value
    return array


def guarded(a):
    loss = 9 * (a > 8)
    if (a < -8).any():
        raise SystemExit
    return loss


WEIGHTED = {
    "percent": (lambda x: 100 * (x[..., 0] > 9), 100),
    "by name": (lambda x: (x["x"][..., 0] > 9) * 1e-9, 1e-9),
    "always": (lambda x: 50.0 * (x[..., 0] < 9), 50),
    "either side": (lambda x: 7 * ((x < -9) | (x > 9))[..., 0], 7),
    "never together": (lambda x: ((x > 1) * (x < -1) * 7)[..., 0], 7),
    "chosen": (lambda x: np.where(np.linalg.norm(x, axis=-1) > 9, 30.0, 2.0), 28),
    "cast": (lambda x: (abs(x) > 9).any(axis=-1).astype(np.float32) / 4, 0.25),
    "an array": (lambda x: (x > [8, 9]) * [2, 3], [2, 3]),
    "a product": (lambda x: 5 * (x[..., 0] > 8) * (x[..., 0] < 9), 5),
    "a product of two misses": (lambda x: 5 * (x[..., 0] > 8) * (x[..., 0] < -8), 5),
    "a product of two hits": (lambda x: 5 * (x[..., 0] > 1) * (x[..., 0] < -1), 5),
    "nested": (lambda x: np.where(x > -9, np.where(x > 8, 6, 0), 0)[..., 0], 6),
    "a sum": (lambda x: 6 * (x * [1, -1] > 8).sum(axis=-1), 6),
    "a dot": (lambda x: np.dot(x * [1, -1] > 8, [3, 4]), 4),
    "selected": (lambda x: np.select([x[..., 0] > 8, x[..., 0] < -8], [3, 4]), 4),
    "among the draws": (lambda x: 8 * np.isclose(x[..., 0], 0.1, 1e-9, 0), 8),
    "masked": (lambda x: assigned(np.full(x.shape[:2], 0.5), x[..., 0] > 9, 8), 7.5),
    "guarded": (lambda x: guarded(x[..., 0]), 9),
    "no condition": (lambda x: 9 * np.heaviside(x[..., 0] - 7, 0), 9),
    "not to be reversed": (lambda x: np.array([0.0])[(x[..., 0] > 9).astype(int)], 1),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_the_weight_of_an_event_that_no_draw_hit_is_read_from_the_function(name):
    result, (function, weight) = normal_run(), WEIGHTED[name]
    plain = result.expectation(lambda x: x[..., 0] > 9).error
    estimate = result.expectation(function)
    assert estimate.error / plain == pytest.approx(weight, rel=1e-6, abs=0)
    assert estimate.value == pytest.approx(
        function({"x": result["x"]} if name == "by name" else result["x"])[0, 0]
    )


HEAVY = 1e6
UNSEEN = {
    "step": lambda a, b: HEAVY * (a > 6),
    "band": lambda a, b: HEAVY * (a > 6) * (a < 7),
    "slab": lambda a, b: HEAVY * (a > 6) * (abs(b) < 0.5),
    "tiers": lambda a, b: 1.0 * (b > 1) + HEAVY * (a > 6),
    "unseen_tiers": lambda a, b: 1.0 * (a > 6) + HEAVY * (a > 9),
    "fee": lambda a, b: np.where(a < -6, -HEAVY, 1e-9),
    "floor": lambda a, b: np.maximum(HEAVY * (a - 6), 1e-12),
    "clipped": lambda a, b: np.clip(HEAVY * (a - 6), 0, None),
    "apart": lambda a, b: HEAVY * (a > 1) * (a < -1),
}


@pytest.fixture(scope="module")
def losses():
    model = hs.Model()
    a, b = (model.latent(name, hs.Normal(0, sd=1)) for name in "ab")
    for name, loss in UNSEEN.items():
        model.derive(name, loss(a, b))
    model.derive("event", a > 6)
    return model


@pytest.mark.parametrize("name", UNSEEN)
def test_an_unseen_loss_has_its_weight_however_it_is_asked_for(name, losses, tmp_path):
    whole, kept = (hs.sample(losses, keep=keep, rng=1) for keep in (None, [name]))
    kept.save(tmp_path / "run")
    errors = [
        whole.expectation(lambda x: UNSEEN[name](x["a"], x["b"])).error,
        whole.summary().row(name)["mcse"],
    ]
    for result in kept, hs.load(tmp_path / "run"), pickle.loads(pickle.dumps(kept)):
        errors += [result.expectation(name).error, result.summary()["mcse"].item()]
    weights = np.array(errors) / whole.expectation("event").error
    # A ramp has no one weight. Its mean excess is 0.16 of its slope.
    low, high = (0.16, 20) if name in ("floor", "clipped") else (0.9, 1.1)
    assert np.all((low * HEAVY < weights) & (weights < high * HEAVY)), weights


def test_a_derived_loss_on_integers_has_its_weight():
    model = hs.Model()
    model.derive("rare", HEAVY * model.latent("k", hs.Poisson(rate=1e-9)))
    model.derive("all", HEAVY * (model.latent("z", hs.Bernoulli(p=0.3), shape=20).sum() == 20))
    result = hs.sample(model, rng=1)
    errors = result.summary(["rare", "all"])["mcse"]
    assert errors == pytest.approx(HEAVY * result.expectation("k").error)


SMOOTH = [
    lambda a, b: a,
    lambda a, b: a**10,
    lambda a, b: b - a**2,
    lambda a, b: b / a,
    lambda a, b: a**-2,
    lambda a, b: np.exp(3 * a),
    lambda a, b: np.log(a),
    lambda a, b: np.tan(a),
    lambda a, b: special.expit(a - 10),
    lambda a, b: np.exp(-((a - 5) ** 2)),
    lambda a, b: (a - a.mean()) ** 2,
    lambda a, b: a / np.maximum(b, 1e-12),
    lambda a, b: np.where(b > 0, np.log(b), -1e10),
    lambda a, b: np.arctan2(a, b),
]


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
def test_smooth_functions_keep_their_errors():
    """On a thin, curved ridge, with poles not far from it."""
    model = hs.Model()
    a = model.latent("a", hs.Normal(1, sd=0.1))
    model.latent("b", hs.Normal(a**2, sd=0.05))
    for seed in range(10):
        result = hs.sample(model, kernel=hs.Slice(), chains=32, draws=100, warmup=50, rng=seed)
        for g in SMOOTH:
            plain = hs.diagnostics.mean(g(result["a"], result["b"]))
            assert result.expectation(lambda x, g=g: g(x["a"], x["b"])) == plain


def test_guards_leave_the_errors_of_derived_variables():
    model = hs.Model()
    a, b = (model.latent(name, hs.Normal(1, sd=0.1)) for name in "ab")
    for k, g in enumerate(SMOOTH[-3:]):
        model.derive(f"d{k}", g(a, b))
    model.derive("event", (a > 1.1) / np.maximum(b, 1e-12))
    result = hs.sample(model, rng=1)
    guarded = result.expectation(lambda x: (x["a"] > 1.1) / np.maximum(x["b"], 1e-12))
    assert (
        guarded
        == result.expectation("event")
        == result.expectation(lambda x: (x["a"] > 1.1) / x["b"])
    )
    for name in "d0", "d1", "d2":
        plain = hs.diagnostics.mean(result[name]).error
        assert result.expectation(name).error == pytest.approx(plain, rel=0.01)
        assert result.summary().row(name)["mcse"] == pytest.approx(plain, rel=0.01)


def test_a_function_sees_only_the_draws_and_cannot_change_them():
    result, calls = normal_run(), []
    before = result["x"].copy()

    def doubled(x):
        calls.append(np.array(x))
        x *= 2
        return x

    result.expectation(doubled)
    assert len(calls) == 1
    result.expectation(lambda x: 5 * (doubled(x) > 99))
    for seen in *calls, result["x"]:
        np.testing.assert_array_equal(seen, before)


@pytest.mark.parametrize("hidden", [lambda a: a, np.asarray])
def test_reversed_conditions_steer_nothing(hidden):
    result, strays, kept = normal_run(), [], {}

    def loss(x):
        kept["loss"] = 7 * (x[..., 0] > 9)
        if hidden(x > 9).any():
            strays.append("a branch")
        _ = (x < -9).any() and strays.append("the rest of a line")
        left, rate = np.full(x.shape, 3), hidden(1 * (x < 9))
        while (left > 0).any():
            left = left - rate
        return kept["loss"]

    assert result.expectation(loss).error == 7 * result.expectation(lambda x: x > 9).error
    assert not strays
    assert not kept["loss"].any()


def test_a_constant_weight_is_that_of_an_event_that_always_happened():
    error = hs.diagnostics.mean(np.full((4, 500), 1e-9)).error
    assert error == pytest.approx(
        1e-9 * hs.diagnostics.mean(np.ones((4, 500))).error, abs=0, rel=1e-6
    )


def test_a_hit_in_the_middle_draw_counts():
    hits = np.zeros((4, 101))
    hits[1, 50] = 1
    assert hs.diagnostics.mean(hits).error == pytest.approx(5**0.5 / hits.size, rel=0.02)


def test_coupled_chains_allow_for_what_no_pair_did():
    options = {"kernel": hs.RandomWalk(2), "pairs": 500, "rng": 1}
    target = hs.targets.Gaussian(0)
    estimate = hs.theory.unbiased_estimate(target, 1, lambda x: np.c_[x > 9, x < 9], **options)
    assert estimate.value == pytest.approx([0, 1])
    assert estimate.error == pytest.approx(2 / 500, rel=0.02)
    late = hs.theory.coupling_bound(target, 1, **options).at(1000)
    assert (late.value, late.error) == pytest.approx((0, 2 / 500), rel=0.02)
