"""The arguments of `sample`, and its result."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hastings as hs
from invariance import unchecked
from posteriors import assert_marginals, standard_normal
from runs import black_box

NAMED = black_box(standard_normal, names=["a", "<b>"])
GAUSSIAN = hs.targets.Gaussian([0, 0])


@pytest.fixture(scope="module")
def result():
    return hs.sample(NAMED, [0, 1], rng=1)


def test_result_is_indexed_by_name(result):
    assert result["x"].shape == (*result.log_density.shape, 2)
    np.testing.assert_array_equal(result["<b>"], result["x"][..., 1])
    assert list(result) == ["a", "<b>"]
    assert "x" in result
    with pytest.raises(KeyError, match=r"'c'.*'a'"):
        result["c"]


def test_expectation(result):
    estimate = result.expectation(lambda x: x**2)
    assert estimate.value == pytest.approx((result["x"] ** 2).mean(axis=(0, 1)))
    assert result.expectation(lambda x: x["a"] ** 2).error == pytest.approx(estimate.error[0])
    assert result.expectation("a").value == pytest.approx(result["a"].mean())
    with pytest.raises(ValueError, match="first two axes"):
        result.expectation(lambda x: x[0] ** 2)


def test_summary(result):
    summary = result.summary()
    assert summary.row("a")["95%"] == np.quantile(result["a"], 0.95)
    assert summary.to_pandas().loc["<b>", "sd"] == pytest.approx(result["<b>"].std(ddof=1))
    assert str(summary).splitlines()[0].split()[:3] == ["mean", "mcse", "sd"]
    assert "&lt;b&gt;" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


def test_plan_and_pickle(result):
    assert hs.instruction_set in str(result.plan)
    assert result.plan.traced is False
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result))["a"], result["a"])


def test_thinning_and_warm_up_select_from_one_chain():
    options = {"kernel": hs.RandomWalk(1), "chains": 3, "rng": 1}
    whole = unchecked(GAUSSIAN, draws=200, warmup=0, **options)
    part = unchecked(GAUSSIAN, draws=21, warmup=53, thin=7, **options)
    np.testing.assert_array_equal(part["x"], whole["x"][:, 59::7])
    assert part.evaluations == 3 * 201


def test_automatic_thinning_keeps_evenly_spaced_states():
    options = {"kernel": hs.RandomWalk(0.2), "chains": 4, "warmup": 0, "rng": 1}
    thinned = hs.sample(GAUSSIAN, **options)
    thin, draws = thinned.plan.thin, thinned["x"].shape[1]
    assert thin > 4
    whole = hs.sample(GAUSSIAN, draws=thinned.evaluations // 4 - 1, **options)
    np.testing.assert_array_equal(thinned["x"], whole["x"][:, ::-thin][:, :draws][:, ::-1])


def test_starts_for_each_chain_are_used_exactly():
    init = np.array([[0.5, 1], [2, 3], [4, 5]])
    result = unchecked(GAUSSIAN, init, kernel=hs.RandomWalk(1e9), draws=1, warmup=0, rng=1)
    np.testing.assert_array_equal(result["x"][:, 0], init)


def test_one_start_is_dispersed_inside_the_support():
    target = black_box(lambda x: 0.0 if 0 <= x[0] < 1e-5 else -np.inf)
    starts = unchecked(target, [0], kernel=hs.RandomWalk(1e9), chains=9, draws=1, warmup=0, rng=1)[
        "x"
    ]
    assert len(np.unique(starts)) == 9
    assert np.all((starts >= 0) & (starts < 1e-5))


@pytest.mark.parametrize(
    "init",
    [
        (1, 2),
        np.float32([1, 2]),
        np.int8([1, 0, 2])[::2],
        pd.Series([1, 2]),
        {"<b>": 2, "a": 1},
        pd.Series({"<b>": 2, "a": 1}),
    ],
)
def test_init_as_users_hold_it(init):
    draws = (unchecked(NAMED, start, draws=5, warmup=5, rng=1)["x"] for start in (init, [1.0, 2.0]))
    np.testing.assert_array_equal(*draws)


def test_seeds():
    def draws(rng):
        return unchecked(GAUSSIAN, draws=5, rng=rng)["x"]

    np.testing.assert_array_equal(draws(3), draws(np.random.default_rng(3)))
    assert not np.any(draws(3) == draws(4))
    assert not np.any(draws(None) == draws(None))


def test_progress_bar_changes_no_draw(capsys, result):
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(hs.sample(NAMED, [0, 1], rng=1, progress=True)["x"], result["x"])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_long_run_shows_a_bar_where_someone_is_watching(place, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", screen)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with pytest.warns(hs.ConvergenceWarning, match="max_time"):
        hs.sample(
            GAUSSIAN, kernel=hs.RandomWalk(1), draws=1000, thin=10**9, max_time=1.1, threads=1
        )
    assert ("evaluations" in screen.getvalue()) == (place != "pipe")


def test_asymmetric_independence_proposal_is_corrected():
    result = hs.sample(hs.targets.Gaussian(0), kernel=hs.Independence(stats.norm(1, 2)), rng=1)
    assert_marginals(result, {0: stats.norm})


def call(target=standard_normal, init=(0, 0), **options):
    return lambda: hs.sample(target, init, **options)


BAD_INPUT = {
    "target must be": call(3),
    "init is missing": call(init=None),
    r"init\[1\] is nan": call(init=[0, np.nan]),
    "init must hold real numbers": call(init=["a", "b"]),
    "rows of equal length": call(init=[[0, 1], [0]]),
    "init is empty": call(init=[]),
    r"got shape \(1, 1, 2\)": call(init=[[[0, 0]]]),
    "init has 3 coordinates, but the target has 2": call(GAUSSIAN, [0, 0, 0]),
    "chains is 3, but init has 2 rows": call(init=np.eye(2), chains=3),
    "chains must be from 1": call(chains=0),
    "draws must be a whole number; got 2.5": call(draws=2.5),
    "warmup must be from 0": call(warmup=-1),
    "thin must be a whole number": call(thin="2"),
    "ess must be positive": call(ess=0),
    "max_time must be positive": call(max_time=-1),
    "threads must be from 1": call(threads=0),
    "rng must be": call(rng=-1),
    "keep names 'z'": call(keep=["z"]),
    "use thin to run longer, and keep": call(draws=10**13),
    "kernel must be a kernel": call(kernel=hs.RandomWalk),
    r"never moves x\[1\]": call(kernel=hs.Hastings(hs.RandomWalk(), on=0)),
    "indices run from 0 to 1": call(kernel=hs.Hastings(hs.RandomWalk(), on=[0, 2])),
    r"lists x\[0\] twice": call(kernel=hs.Hastings(hs.RandomWalk(), on=[0, 1, 0])),
    r"scale has shape \(3,\)": call(kernel=hs.RandomWalk([1, 1, 1])),
    r"cov has shape \(3, 3\)": call(kernel=hs.RandomWalk(cov=np.eye(3) + 1)),
    "dist has 3 dimensions": call(kernel=hs.Independence(stats.multivariate_normal(np.zeros(3)))),
    "draw must return 2 real values": call(kernel=hs.Proposal(lambda x, rng: 1.0, symmetric=True)),
    "draw gave nan": call(kernel=hs.Proposal(lambda x, rng: x * np.nan, symmetric=True)),
    "must return a probability": call(kernel=hs.Hastings(hs.RandomWalk(1), lambda x, y: 2)),
    "Sum its terms": call(lambda x: -(x**2)),
    "returned None": call(lambda x: None),
    "one value for each row": call(hs.Target(lambda x: -np.sum(x**2), vectorized=True)),
    "names has 1 entries": call(hs.Target(standard_normal, names=["a"])),
    "within the bounds": call(hs.Target(standard_normal, bounds=[(1, 2), (None, None)])),
    r"bounds\[0\] is \(1.0, 0.0\)": lambda: hs.Target(standard_normal, bounds=[(1, 0)]),
    r"\(low, high\) pair": lambda: hs.Target(standard_normal, bounds=(0, 1)),
    "more than once": lambda: hs.Target(standard_normal, names=["a", "a"]),
    "args must be a tuple": lambda: hs.Target(standard_normal, args=np.ones(3)),
    "scale must be positive": lambda: hs.RandomWalk([1, 0]),
    "one of scale, cov": lambda: hs.RandomWalk(1, cov=1),
    "positive definite": lambda: hs.RandomWalk(cov=[[1, 2], [2, 1]]),
    "cov must be symmetric": lambda: hs.targets.Gaussian([0, 0], [[1, 0.5], [0, 1]]),
    "y must be 0 or 1": lambda: hs.targets.LogisticRegression(np.eye(2), [0, 2]),
    "frozen SciPy law": lambda: hs.targets.Product(stats.poisson(3)),
    "or symmetric=True": lambda: hs.Proposal(lambda x, rng: x),
    "acceptance must be one of": lambda: hs.Hastings(hs.RandomWalk(), "metropolos"),
    "at most 1": lambda: hs.Hastings(hs.RandomWalk(), lambda r: r**0.5),
    "must be balanced": lambda: hs.Hastings(hs.RandomWalk(), lambda r: min(1, r * r)),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_explained(message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        BAD_INPUT[message]()
