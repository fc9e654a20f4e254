"""A run goes on with its own target, however that is rounded, and with no other."""

import dataclasses
import gc
import pickle
import sys
import weakref
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.stats

import hastings as hs
from hastings.graph import Graph
from hastings.model.analysis.conditional import Conditional
from hastings.run.identity import digests
from plans import never_marginalise
from runs import (
    RUNS,
    Y,
    assert_equal,
    bell,
    black_box,
    from_another_build,
    mixture,
    quiet,
    short,
)
from scripts import run_command

pytestmark = [quiet, pytest.mark.filterwarnings("ignore:The run was made by another build")]


def refused(match="not that of the run"):
    return pytest.raises(ValueError, match=match)


def through_a_file(result, folder):
    result.save(folder / "run")
    return hs.load(folder / "run")


def shaped(x, top, total, hole, knee, centre):
    """Each argument after the first sets an edge, a tail or the data."""
    if x[0] > top or x[1] + x[2] > total or abs(x[3]) < hole:
        return -np.inf
    tail = 0.5 * min(x[3] - knee, 0.0) ** 2
    return -0.5 * np.sum((x - centre) ** 2) + tail


SETTINGS = {"top": 0.5, "total": 1.0, "hole": 0.3, "knee": -1e9, "centre": 0.0}
START = [0.0, 0.0, 0.0, 1.0]
CHANGES = {
    "a wider bound": {"top": 10.0},
    "a slightly wider bound": {"top": 0.7},
    "a narrower bound": {"top": 0.4},
    "a wider constraint": {"total": 2.0},
    "a narrower constraint": {"total": 0.7},
    "a closed hole": {"hole": 0.0},
    "a heavier tail": {"knee": -3.5},
    "moved data": {"centre": 0.001},
}
jitted = numba.njit(shaped)
FORMS = {
    "plain": lambda args: black_box(shaped, args=args),
    "never -inf": lambda args: black_box(lambda x: max(shaped(x, *args), -1e10)),
    "vectorized": lambda args: black_box(lambda x: [shaped(y, *args) for y in x], vectorized=True),
    "compiled": lambda args: hs.Target(jitted, args=args),
    "traced": lambda args: hs.Target(shaped, args=args),
}


def target_of(form, **change):
    return FORMS[form](tuple((SETTINGS | change).values()))


@pytest.fixture(scope="module", params=FORMS)
def run_of_a_form(request, tmp_path_factory):
    """Only a change where the run called the function can show. This walk is all but sure to reach
    each, where a tuned kernel may never try the far tail."""
    walk = {"kernel": hs.RandomWalk(1.5), "chains": 4, "warmup": 0, "draws": 4000}
    result = hs.sample(target_of(request.param), START, **walk, rng=1)
    assert result.plan.traced == (request.param == "traced")
    return request.param, through_a_file(result, tmp_path_factory.mktemp("identity"))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "build", [lambda result: result, from_another_build], ids=["this", "other"]
)
def test_a_changed_function_is_refused(run_of_a_form, change, build):
    form, result = run_of_a_form
    with refused():
        build(result).extend(draws=1, target=target_of(form, **CHANGES[change]))


@pytest.mark.parametrize(
    "build", [lambda result: result, from_another_build], ids=["this", "other"]
)
def test_an_unchanged_function_goes_on(run_of_a_form, build):
    form, result = run_of_a_form
    longer = build(result).extend(draws=1, target=target_of(form))
    np.testing.assert_array_equal(longer["x"][:, :-1], result["x"])


@pytest.mark.parametrize("seed", range(3))
def test_the_default_kernel_s_calls_show_a_slightly_wider_bound(seed):
    result = hs.sample(target_of("never -inf"), START, rng=seed)
    with refused():
        result.extend(draws=1, target=target_of("never -inf", top=0.7))


def test_a_black_box_is_called_only_where_it_was_before_and_seldom(tmp_path):
    calls = []
    target = black_box(lambda x: calls.append(x.tobytes()) or shaped(x, *SETTINGS.values()))
    result = hs.sample(target, START, rng=1, checkpoint=tmp_path / "run")
    assert len(calls) == result.evaluations
    hs.sample(target, START, rng=1, checkpoint=tmp_path / "run")
    assert set(calls[result.evaluations :]) < set(calls[: result.evaluations])
    assert len(calls) < 1.03 * result.evaluations


def test_an_edge_that_only_an_earlier_turn_met_is_remembered(tmp_path):
    options = {"init": [1.0], "rng": 1, "checkpoint": tmp_path / "run"}

    def below(top):
        return black_box(lambda x: -5 * (x[0] - 3) ** 2 if x[0] < top else -np.inf)

    result = hs.sample(below(2), **options)
    for _ in range(3):
        result = result.extend(draws=1, checkpoint=options["checkpoint"])
    with pytest.raises(hs.FileError, match=r"at \[2\.\d+\] was -inf"):
        hs.sample(below(10), **options)


def test_an_allowed_state_of_an_integer_target_is_noticed():
    def target(forbidden):
        return black_box(lambda k: -np.inf if k[0] == forbidden else -0.1 * k[0] ** 2, integer=True)

    result = hs.sample(target(2), [0], rng=1)
    with refused(r"at \[2\.0\] was -inf"):
        result.extend(draws=1, target=target(99))


def box(tops, outside=-np.inf):
    return black_box(lambda x: outside if (x > tops).any() else -0.5 * x @ x)


@pytest.mark.parametrize(("dim", "draws"), [(3, 30), (24, 2000)])
def test_every_side_of_a_box_is_tried(dim, draws):
    tops, kernel = np.ones(dim), hs.RandomWalk(1.5 / np.sqrt(dim))
    result = hs.sample(box(tops), np.zeros(dim), kernel=kernel, warmup=0, draws=draws, rng=1)
    result.extend(draws=1)
    for side in np.eye(dim):
        with refused("was -inf"):
            result.extend(draws=1, target=box(tops + 8 * side))


def test_every_entry_of_a_table_that_was_drawn_is_tried():
    table = np.zeros(400)
    target = black_box(lambda k: table[k[0]], integer=True, bounds=[(0, 399)])
    result = hs.sample(target, [100], draws=300, rng=1)
    result.extend(draws=1)
    for state in np.unique(result["x"]).astype(int)[::40]:
        table[state] = 8
        with refused(rf"at \[{state}\.0\]"):
            result.extend(draws=1)
        table[state] = 0


@pytest.mark.parametrize("effect", [1e-7, 1e-3])
def test_a_value_may_depend_a_little_on_the_other_rows_of_a_call(effect):
    def target(centre):
        return black_box(lambda x: bell(x - centre) + effect / len(x), vectorized=True)

    options = {"kernel": hs.RandomWalk(1.0), "chains": 3, "draws": 100, "rng": 1}
    result = hs.sample(target(0), [0.0], **options)
    assert result.extend(draws=1)["x"].shape[1] == 101
    with refused():
        result.extend(draws=1, target=target(0.05))


def test_float32_may_round_otherwise_on_the_same_machine():
    def target(y):
        return black_box(lambda x: -np.sum((y - np.float32(x[0])) ** 2))

    y = np.random.default_rng(0).normal(size=500).astype(np.float32)
    for seed in range(5):
        result = hs.sample(target(y), [0.0], draws=20, rng=seed)
        assert result.extend(draws=1, target=target(np.sort(y)))["x"].shape[1] == 21


def far_off(x, edge=1e6, mode=1e5, table=(0.0, 1.0, 2.0)):
    if abs(x[0] * x[1]) > edge:
        return -np.inf
    return np.logaddexp(bell(x), bell(x - mode)) + np.interp(x[0], [1e3, 2e3, 3e3], table)


@pytest.mark.parametrize("change", [{"edge": 2e6}, {"mode": 2e5}, {"table": (0.0, 1.0, 3.0)}])
def test_a_trace_is_compared_whole(change, tmp_path):
    result = hs.sample(far_off, [0.0, 0.0], draws=20, rng=1)
    assert result.plan.traced
    for earlier in result, through_a_file(result, tmp_path), pickle.loads(pickle.dumps(result)):
        with refused("other operations, constants or data"):
            earlier.extend(draws=1, target=hs.Target(far_off, kwargs=change))
        assert_equal(earlier.extend(draws=1, target=far_off), result.extend(draws=1))


def test_a_large_trace_is_compared_whole_and_not_held():
    def fit(edge):
        y = np.random.default_rng(0).normal(size=100_000)
        return lambda x: -np.sum(np.log1p((y - x[0]) ** 2)) if x[0] ** 2 < edge else -np.inf

    result = hs.sample(fit(1e6), [0.0], draws=5, warmup=5, rng=1)
    held = [cell.cell_contents for cell in result._resumption.identity.probes.__closure__]
    assert [type(value).__name__ for value in held] == ["Probes"]
    with refused("other operations"):
        result.extend(draws=1, target=fit(2e6))


def test_a_function_written_otherwise_is_the_same_to_another_build():
    result = hs.sample(lambda x: -np.sum((x - 1) ** 2), [0.0, 0.0], rng=1)
    longer = from_another_build(result).extend(draws=1, target=lambda x: -x @ x + 2 * x.sum() - 2)
    np.testing.assert_array_equal(longer["x"][:, :-1], result["x"])


@pytest.mark.parametrize("trace", [False, True])
def test_data_in_another_order_or_rounded_otherwise_are_the_same(trace):
    def target(y):
        return hs.Target(lambda x: -np.sum(np.log1p((y - x[0]) ** 2)), trace=trace)

    y = np.random.default_rng(0).normal(size=1000)
    result = hs.sample(target(y), [0.0], draws=50, rng=1)
    for same in y[::-1], np.nextafter(y, 0):
        assert result.extend(draws=1, target=target(same))["x"].shape[1] == 51


@pytest.mark.parametrize("last", [np.float32, np.float64])
def test_single_precision_may_round_otherwise_on_another_machine(last):
    def target(y):
        return black_box(lambda x: -np.cumsum((y - np.float32(x[0])) ** 2)[-1] / last(100))

    y = np.random.default_rng(0).normal(0, 30, 5000).astype(np.float32)
    result = hs.sample(target(y), [0.0], draws=50, rng=1)
    identity = dataclasses.replace(result._resumption.identity, libraries="elsewhere")
    moved = dataclasses.replace(
        result, _resumption=dataclasses.replace(result._resumption, identity=identity)
    )
    assert moved.extend(draws=1, target=target(y[::-1]))["x"].shape[1] == 51
    with refused():
        moved.extend(draws=1, target=target(y + np.float32(0.5)))


def test_read_only_data_that_change_after_the_run_do_not_spoil_its_file(tmp_path):
    data = np.arange(5.0)
    view = data[:]
    view.flags.writeable = False
    result = hs.sample(lambda x: -np.sum((view - x) ** 2), [0.0], draws=50, rng=1)
    data += 1
    saved = through_a_file(result, tmp_path)
    with refused():
        saved.extend(draws=1, target=result._target)
    data -= 1
    assert saved.extend(draws=1, target=result._target)["x"].shape[1] == 51


def test_a_digest_ignores_the_order_of_building_but_not_that_of_operands():
    def digest(build):
        g = Graph()
        x = g.input(3)
        return digests.of_nodes([build(g, *(g.slice(x, k, 1) for k in (0, 1, 2)))])

    total = digest(lambda g, a, b, c: g("subtract", g("add", a, g("exp", b)), c))
    assert total == digest(lambda g, a, b, c: g("add", g("subtract", g("exp", b), c), a))
    assert total != digest(lambda g, a, b, c: g("subtract", g("add", c, g("exp", b)), a))
    assert digest(lambda g, a, b, c: g("divide", a, b)) != digest(
        lambda g, a, b, c: g("divide", b, a)
    )


IN_A_SET = """
import sys
import numpy as np
import hastings as hs

groups = {name: np.arange(3.0) * k for k, name in enumerate("abcdefgh", 1)}
model = hs.Model()
mu = model.latent("mu", hs.Normal(0, sd=10))
for name in set(groups):
    model.observe(name, hs.Logistic(mu, scale=1), groups[name])
function = lambda x: -sum(np.sum(np.cosh(groups[name] / 9 - x[0])) for name in set(groups))
for k, given in enumerate([(model,), (function, [0.0]), (hs.targets.Banana(),)]):
    result = hs.sample(*given, rng=1, checkpoint=f"{sys.argv[1]}/{k}")
    print(result._resumption.identity.digest(), result._resumption.snapshot.build is None)
"""


def test_digests_are_the_same_in_every_process(tmp_path):
    first, second = (
        run_command(sys.executable, "-c", IN_A_SET, tmp_path, PYTHONHASHSEED=seed).split()
        for seed in "12"
    )
    assert (first[1::2], second[1::2]) == (["True"] * 3, ["False"] * 3)  # Run, and then loaded.
    assert len(set(first[::2]) - {"None"}) == 3


def stated(top=3.0, edge=2.0, far=1e6, y=(1.0, 2.0, 4.0), cut=2.5, low=-50.0):
    m = hs.Model()
    a = m.latent("a", hs.Uniform(low=0, high=top))
    b = m.latent("b", hs.Truncated(hs.Normal(0, sd=1), low=low))
    sd, p = m.latent("sd", hs.HalfNormal(sd=2)), m.latent("p", hs.Dirichlet([2, 2, 2]))
    m.factor("edge", np.where((a + b < edge) & (b * b < far), 0, -np.inf))
    m.observe("y", hs.Normal(a + b + p[0], sd=sd), y)
    m.derive("high", a > cut)
    return m


NEAR = [
    {"top": 4.0},
    {"edge": 2.5},
    {"edge": 1.9},
    {"y": (1, 2, 4.01)},
    {"cut": 2.0},
    {"low": -60.0},
]


@pytest.mark.parametrize("keep", [None, ["high"]])
def test_a_changed_model_is_refused(keep, tmp_path):
    result = through_a_file(hs.sample(stated(), keep=keep, draws=100, rng=1), tmp_path)
    for change in [*NEAR, {"far": 2e6}]:
        with refused():
            result.extend(draws=1, target=stated(**change))
    for change in NEAR:
        with refused():
            from_another_build(result).extend(draws=1, target=stated(**change))
    for earlier in result, from_another_build(result):
        assert earlier.extend(draws=1, target=stated())["high"].shape[1] == 101


def test_a_model_that_grows_after_its_run_is_another(tmp_path):
    model = stated()
    result = hs.sample(model, draws=20, rng=1)
    model.factor("later", np.where(model._derived["high"] > 7, -1.0, 0))
    model.latent("more", hs.Normal(0, sd=1))
    saved = through_a_file(result, tmp_path)
    with refused():
        saved.extend(draws=1, target=model)
    assert saved.extend(draws=1, target=stated())["a"].shape[1] == 21


def test_a_derived_value_that_is_not_kept_may_change():
    result = hs.sample(stated(), keep=["a"], draws=20, rng=1)
    assert_equal(result.extend(draws=5, target=stated(cut=1.0)), result.extend(draws=5))


def in_other_variables(monkeypatch, **options):
    """A run by a release whose chains hold the labels too."""
    with monkeypatch.context() as patch:
        never_marginalise(patch)
        result = hs.sample(mixture(), rng=1, **options)
    assert result._resumption.snapshot.positions.shape[1] == 2 + len(Y)
    return from_another_build(result)


@pytest.mark.parametrize("has_identity", [True, False])
def test_a_model_goes_on_in_a_release_that_holds_it_in_other_variables(has_identity, monkeypatch):
    result = in_other_variables(monkeypatch, ess=400)
    if not has_identity:
        resumption = dataclasses.replace(result._resumption, identity=None)
        result = dataclasses.replace(result, _resumption=resumption)
    longer, fresh = result.extend(draws=300), hs.sample(mixture(), ess=4000, rng=2)
    np.testing.assert_array_equal(longer["mu"][:, :-300], result["mu"])
    np.testing.assert_allclose(longer.log_density, mixture().log_density(longer))
    ours, theirs = longer.expectation("gap"), fresh.expectation("gap")
    assert abs(ours.value - theirs.value) < 4 * np.hypot(ours.error, theirs.error)  # 6e-5.
    assert longer.extend(draws=1)["mu"].shape[1] == longer["mu"].shape[1] + 1
    other = mixture()
    other.factor("tilt", 0.01 * other._derived["gap"])
    with refused("its log density at"):
        result.extend(draws=1, target=other)


def test_draws_that_cannot_be_put_in_other_variables_are_still_returned(monkeypatch, tmp_path):
    options = {"keep": ["gap"], "draws": 20}
    result = in_other_variables(monkeypatch, **options)
    result.save(tmp_path / "run")
    assert_equal(hs.sample(mixture(), rng=1, **options, checkpoint=tmp_path / "run"), result)
    with refused("load, but cannot be extended"):
        result.extend(draws=1)
    early = in_other_variables(monkeypatch, **options, max_time=1e-9)
    assert early.extend()["gap"].shape[1] == 20


BUILTINS = [
    (lambda w: hs.targets.Finite([1, 1, 0, 0, 0, 0, w, 0]), 0, 1e-9),
    (lambda m: hs.targets.GaussianMixture([0, m], weights=[1, 1e-300]), 1e4, 2e4),
    (lambda s: hs.targets.Product(scipy.stats.gamma(s), 2), 2, 2.001),
    (lambda c: hs.targets.Ising(4, c), 0.2, 0.3),
    (lambda a: hs.targets.HierarchicalNormal(Y, a=a), 2, 2.01),
]


@pytest.mark.parametrize(("builtin", "before", "now"), BUILTINS)
def test_a_builtin_goes_by_its_parameters(builtin, before, now, tmp_path):
    target = builtin(before)
    start = [0] if isinstance(target, hs.targets.Finite | hs.targets.GaussianMixture) else None
    result = through_a_file(hs.sample(target, start, draws=20, rng=1), tmp_path)
    with refused():
        result.extend(draws=1, target=builtin(now))
    assert result.extend(draws=1, target=builtin(before)).log_density.shape[1] == 21


def test_the_rows_of_a_builtin_regression_may_come_in_any_order():
    design, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    result = hs.sample(hs.targets.LogisticRegression(design, y), draws=20, rng=1)
    longer = result.extend(draws=1, target=hs.targets.LogisticRegression(design[::-1], y[::-1]))
    assert longer["x"].shape[1] == 21
    assert digests.of_rows(design, y) != digests.of_rows(design, y[::-1])
    assert digests.of_rows(design, y) != digests.of_rows(design[:, ::-1], y)


@pytest.mark.parametrize("name", RUNS)
def test_no_unchanged_target_is_refused_by_another_build(name):
    longer = from_another_build(hs.sample(**short(name))).extend(draws=1)
    assert longer.extend(draws=1).log_density.shape[1] == 22


ANOTHER_SET = """
import sys, warnings
import hastings as hs
from runs import RUNS, short

warnings.simplefilter("ignore")
for name in RUNS:
    hs.sample(**short(name), checkpoint=f"{sys.argv[1]}/{name}")
"""


@pytest.mark.slow
def test_no_unchanged_target_is_refused_under_another_instruction_set(tmp_path):
    """NumPy's own loops change too."""
    built = sorted(Path(hs.cmake_prefix()).glob("_core_*"))
    lowest = "baseline" if len(built) > 1 else hs.instruction_set
    wide = np._core._multiarray_umath.__cpu_dispatch__
    settings = {"HASTINGS_SIMD": lowest, "NPY_DISABLE_CPU_FEATURES": " ".join(wide)}
    support = Path(__file__).parents[1] / "support"
    run_command(sys.executable, "-c", ANOTHER_SET, tmp_path, cwd=support, **settings)
    for name in RUNS:
        earlier = hs.sample(**short(name), checkpoint=tmp_path / name)
        assert earlier.extend(draws=1).log_density.shape[1] == 21


def test_a_result_does_not_hold_the_plan_of_its_model(monkeypatch):
    made, construct = [], Conditional.__init__
    monkeypatch.setattr(
        Conditional,
        "__init__",
        lambda *a, **k: made.append(weakref.ref(a[0])) or construct(*a, **k),
    )
    result = hs.sample(mixture(), draws=5, rng=1)
    gc.collect()
    assert made
    assert not any(conditional() for conditional in made)
    assert result._resumption.identity.probes()
