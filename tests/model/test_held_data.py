"""Labels, categories and float32 in models."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import stats

import hastings as hs

RNG = np.random.default_rng(0)
X = pd.Series(RNG.normal(size=6), index=[10, 11, 12, 13, 14, 15])
Y = 2 * X + RNG.normal(size=6)
GROUP = pd.Series([0, 1, 2, 2, 1, 0], X.index)
DESIGN = pd.DataFrame({"one": 1.0, "x": X, "square": X**2})
SCALES = pd.Series({"one": 1.0, "x": 2.0, "square": 3.0})
B = np.array([0.3, -0.7, 1.2])
ORDER = [3, 0, 5, 1, 2, 4]


def stated(state, *data):
    m = hs.Model()
    state(m, m.latent("b", hs.Flat(), shape=3), *data)
    return m.log_density({"b": B} | ({"z": np.arange(6)} if "z" in m._names else {}))


def in_place(b, y):
    mean = b[0] + np.zeros(6)
    mean += b[1] * X
    return mean - y


def assigned(b, y):
    mean = b[0] * X
    mean[:] = b[1] * y
    return mean


# Each meets the labels of X with those of y.
EXPRESSIONS = {
    "difference": lambda b, y: y - b[0] * X,
    "both variable": lambda b, y: b[1] * y - X * b[0],
    "functions": lambda b, y: np.log1p(np.exp(-b[0] * X) ** 2).clip(0, 5).round(3) / y,
    "comparison": lambda b, y: 1.0 * (b[0] * X > y),
    "choice": lambda b, y: np.where(b[0] < X, y, 0),
    "groups": lambda b, y: b[GROUP] - y,
    "taken": lambda b, y: np.take(b, GROUP) - y,
    "rows of groups": lambda b, y: np.outer(b, b)[GROUP][:, 0] - y,
    "columns of groups": lambda b, y: np.outer(b, b)[:, GROUP].sum(axis=0) - y,
    "two groups": lambda b, y: np.outer(b, b)[GROUP, (y > 0).astype(int)],
    "design": lambda b, y: b @ DESIGN.T - y,
    "sum of columns": lambda b, y: (DESIGN * b).sum(axis=1) - y,
    "transposed": lambda b, y: (DESIGN * b).T.mean(axis=0) - y,
    "einsum": lambda b, y: np.einsum("ij,j", DESIGN, b) - y,
    "scalar product": lambda b, y: (b[0] * X) @ y,
    "weights": lambda b, y: np.average(b[0] * X, weights=y**2),
    "cumsum": lambda b, y: np.cumsum(b[0] * X) - y,
    "polyval": lambda b, y: np.polyval(b, X) - y,
    "interp": lambda b, y: np.interp(X, [-1, 0, 1], b) - y,
    "stack": lambda b, y: np.max(np.stack([b[0] * X, b[1] * X], axis=-1), axis=-1) - y,
    "mask": lambda b, y: (b[0] * X)[y > 0],
    "variable mask": lambda b, y: (b[0] * X)[y > b[1]].sum(),
    "slices": lambda b, y: (b[0] * X)[1:] - y.iloc[1:],
    "constant": lambda b, y: hs.constant(X) * b[0] - y,
    "density": lambda b, y: hs.Normal(b[0] * X, sd=1).log_density(y),
    "in place": in_place,
    "assigned": assigned,
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_labels_meet_through_variables(name):
    def state(m, b, y):
        m.factor("f", EXPRESSIONS[name](b, y))

    assert stated(state, Y) == pytest.approx(np.sum(EXPRESSIONS[name](B, Y)))
    for other in Y.iloc[ORDER], Y.reset_index(drop=True):
        with pytest.raises(ValueError, match="different labels: at position 0"):
            stated(state, other)


def through_a_latent(m, b, y):
    m.observe("y", hs.Normal(m.latent("z", hs.Normal(b[0] * X, sd=1)), sd=1), y)


def through_an_observation(m, b, y):
    m.observe("y", hs.Normal(b[0] * m.observe("x", hs.Normal(0, sd=1), X), sd=1), y)


@pytest.mark.parametrize(
    "state",
    [
        lambda m, b, y: m.observe("y", hs.Normal(b[0] * X, sd=1), y),
        lambda m, b, y: m.observe("y", hs.Normal(b[0], precision=X**2), y),
        lambda m, b, y: m.observe("y", hs.Normal(b[0] * X, sd=abs(y)), 0 * X.to_numpy()),
        lambda m, b, y: m.observe("y", hs.Gamma(X**2, rate=np.exp(b[0])), y**2),
        lambda m, b, y: m.observe("y", hs.Censored(hs.Normal(b[0] * X, sd=1), low=-9), y),
        lambda m, b, y: m.observe("y", hs.Truncated(hs.Normal(b[0], sd=1), low=X - 9), y),
        lambda m, b, y: m.observe("y", hs.Categorical(logit=DESIGN * b), (y > 0) * 1),
        lambda m, b, y: m.observe("y", hs.MultivariateNormal(b[0] * X, cov=np.eye(6)), y),
        lambda m, b, y: m.observe("y", hs.MultivariateNormal(b[0], cov=X_BY_X), y),
        lambda m, b, y: m.observe("y", hs.MultivariateNormal(b[0], precision=X_BY_X), y),
        lambda m, b, y: m.observe("y", hs.MultivariateNormal(DESIGN * b, cov=np.eye(3)), rows(y)),
        through_a_latent,
        through_an_observation,
    ],
)
def test_data_meet_the_labels_of_the_parameters(state):
    assert stated(state, Y) == stated(state, Y.to_numpy()) > -np.inf
    with pytest.raises(ValueError, match=r"different labels.*to_numpy"):
        stated(state, Y.iloc[ORDER])


X_BY_X = pd.DataFrame(np.eye(6) + 0.5, X.index, X.index)


def rows(y):
    if isinstance(y, np.ndarray):
        return np.column_stack([y, y, y])
    return pd.DataFrame(dict.fromkeys(DESIGN.columns, y))


def test_columns_meet_the_labels_of_a_series():
    b = hs.Model().latent("b", hs.Normal(0, sd=SCALES))
    assert (b @ DESIGN.T).shape == (DESIGN * b).shape[:1] == (6,)
    for operation in lambda d: b @ d.T, lambda d: d * b:
        with pytest.raises(ValueError, match=r"one index has 'one' and the other 'x'|'x' and"):
            operation(DESIGN[["x", "one", "square"]])


def test_labels_that_never_meet_do_no_harm():
    other = Y.iloc[ORDER].reset_index(drop=True)
    by_group = pd.Series([0.5, 1.0, 2.0], index=[1, 2, 3])

    def state(m, b, as_given):
        x, y, second, level, group = map(as_given, (X, Y, other, by_group, GROUP))
        m.observe("y", hs.Normal(b[0] * x + (b * level)[group], sd=1), y)
        seen = m.observe("second", hs.Normal(b[1], sd=1 + second**2), second)
        z = m.latent("z", hs.Normal(b[2] * second, sd=1))
        m.factor("lags", -((z[1:] - z[:-1]) ** 2) - z[0] * (seen[1:] - seen[:-1]))
        m.factor("rows", sum(row for row in b[0] * x) + np.concatenate([b[0] * x, b[0] * second]))

    assert stated(state, lambda data: data) == stated(state, np.asarray)


def test_what_pandas_reads_another_way_is_refused():
    m = hs.Model()
    b, k = m.latent("b", hs.Flat()), m.latent("k", hs.DiscreteUniform(low=0, high=5))
    shuffled = pd.Series(X.to_numpy(), ORDER)
    for operation, cause in [
        (lambda: (b * shuffled)[0], "take this index for labels"),
        (lambda: (b * shuffled)[[0, 1]], "take this index for labels"),
        (lambda: hs.constant(shuffled)[k], "take this index for labels"),
        (lambda: (b * X)[1:] - (b * X)[:-1], "different labels"),
        (lambda: np.cumsum(b * DESIGN), "different defaults for axis"),
        (lambda: (b * X).take(ORDER) - Y, "different labels"),
        (lambda: (b * X).std(), "different defaults for ddof"),
        (lambda: (b * DESIGN).mean(), "different defaults for axis"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            operation()
    m.factor("f", (b * shuffled).iloc[0] + (b * X).std(ddof=1) + hs.constant(X)[k])
    expected = 2 * X.iloc[0] + 2 * X.std() + X.iloc[3] - np.log(6)
    assert m.log_density({"b": 2, "k": 3}) == pytest.approx(expected)


def test_xarray_meets_by_dimension_and_coordinate():
    grid = xr.DataArray(RNG.normal(size=(3, 3)), {"t": [1, 2, 3], "s": [4, 5, 6]}, ("t", "s"))

    def state(m, b, y):
        m.observe("y", hs.Normal(b[0] * grid + grid * b[1], sd=1), y)

    assert stated(state, grid) == stated(state, grid.to_numpy())
    with pytest.raises(ValueError, match="dimension 't' meets 's'"):
        stated(state, grid.T)
    with pytest.raises(ValueError, match="one index has 3 and the other 1"):
        stated(state, grid[::-1])


def test_a_labelled_model_is_sampled_and_pickled():
    m = hs.Model()
    mean = m.derive("mean", m.latent("b", hs.Flat()) * X)
    m.observe("y", hs.Normal(mean, sd=1), Y)
    result = hs.sample(pickle.loads(pickle.dumps(m)), rng=1)
    slope = result.expectation("b")
    assert abs(slope.value - X @ Y / (X @ X)) < 4.5 * slope.error
    assert result["mean"].shape[2:] == (6,)


NAMES = pd.Series(["a", "c", None, "b", "c"])
CODES = NAMES.astype("category").cat.codes


@pytest.mark.parametrize(
    "codes",
    [
        CODES,
        CODES.to_numpy(),
        CODES.astype(int),
        CODES.tolist(),
        pd.factorize(NAMES)[0],
        pd.Categorical([None, "a", "b"], ["a", "b", "c"]).codes,
        pd.Index(["a", "b", "c"]).get_indexer(["b", "typo", "a"]),
        pl.Series(CODES.to_numpy()),
    ],
)
def test_the_code_of_a_missing_category_picks_no_group(codes):
    m = hs.Model()
    b, k = m.latent("b", hs.Flat(), shape=(3, 3)), m.latent("k", hs.Bernoulli(p=0.5))

    def assign():
        b.copy()[codes] = 0

    for operation in (
        lambda: b[0][codes],
        lambda: b[:, codes],
        lambda: b[codes, k],
        lambda: np.take(b, codes, axis=1),
        lambda: (b[0] * SCALES)[codes],
        lambda: hs.constant(B)[codes],
        lambda: b[hs.constant(codes)[k]],
        assign,
    ):
        with pytest.raises(ValueError, match=r"is -1 at \[\d\].*missing category"):
            operation()


@pytest.mark.parametrize(
    "index", [-1, [0, -1], np.arange(3) - 1, np.array([-1, -2, -1]), CODES % 3, [-1]]
)
def test_counting_from_the_end_still_works(index):
    assert stated(lambda m, b: m.factor("f", b[index])) == pytest.approx(np.sum(B[index]))


def test_one_code_at_a_time_is_checked_too():
    b = hs.Model().latent("b", hs.Flat(), shape=3)
    for code in CODES.iloc[2], pd.factorize(NAMES)[0][2]:
        with pytest.raises(ValueError, match="missing category"):
            b[code]
    assert np.quantile(hs.constant(B), [0.5, 1, 1]).tolist() == [0.3, 1.2, 1.2]


@pytest.mark.parametrize(
    "index",
    [
        pd.Series([0, None, 2], dtype="category"),
        pd.Series([0, None, 2], dtype="Int8"),
        np.ma.masked_equal([0, 1, 2], 1),
    ],
)
def test_a_missing_index_is_refused_and_a_whole_one_taken(index):
    with pytest.raises(ValueError, match=r"(missing|masked).* at \[1\]"):
        stated(lambda m, b: m.factor("f", b[index]))
    whole = index[::2] if np.ma.isMA(index) else index.iloc[::2]
    assert stated(lambda m, b: m.factor("f", b[whole])) == pytest.approx(B[0] + B[2])


# float32 rounds 0.1 up and 0.7 down, so that one or the other falls on each side of a limit.
LIMITED = {
    "censored": lambda low, high: hs.Censored(hs.Normal(0.3, sd=1), low=low, high=high),
    "truncated": lambda low, high: hs.Truncated(hs.Normal(0.3, sd=1), low=low, high=high),
    "uniform": lambda low, high: hs.Uniform(low=low, high=high),
    "pareto": lambda low, high: hs.Pareto(2, scale=low),
    "within another": lambda low, high: hs.Censored(hs.Pareto(2, scale=low), high=high),
}
NARROW = {
    "float32": np.float32,
    "float16": np.float16,
    "list": lambda v: [*np.float32(v[:2]), v[2]],
    "Series": lambda v: pd.Series(v, dtype="Float32"),
    "column": lambda v: pd.DataFrame({"a": np.float32(v[:1]), "b": np.float32(v[1]), "c": v[2]}),
    "polars": lambda v: pl.Series(np.float32(v)),
    "masked": lambda v: np.ma.array(v, np.float32),
    "constant": lambda v: hs.constant(np.float32(v)),
}


def observed(dist, data):
    m = hs.Model()
    m.observe("y", dist, data)
    return m.log_density({})


@pytest.mark.parametrize("family", LIMITED)
@pytest.mark.parametrize(("low", "high"), [(0.1, 1.1), (0.7, 1.3)])
def test_a_narrow_float_equals_its_limit(family, low, high):
    make, data = LIMITED[family], [low, high, 1.0]
    right = observed(make(low, high), data)
    for name, narrow in NARROW.items():
        close = pytest.approx(right, abs=1e-2 if name == "float16" else 1e-5)
        assert observed(make(low, high), narrow(data)) == close
        assert make(low, high).log_density(narrow(data)).sum() == close
        limits = narrow([low, low, low]), narrow([high, high, high])
        assert observed(make(*limits), np.reshape(data, np.shape(limits[0]))) == close


def test_only_the_precision_of_the_value_and_the_limit_counts():
    just_above = 0.1 + 1e-12
    law = hs.Censored(hs.Normal(np.float32(0.1), sd=np.float32(1)), low=0.1)
    assert observed(law, just_above) == pytest.approx(stats.norm.logpdf(0))
    next_float = np.nextafter(np.float32(0.1), np.float32(1))
    assert observed(law, next_float) == pytest.approx(stats.norm.logpdf(0))
    mixed = pd.DataFrame({"a": np.float32([0.1]), "b": [just_above]})
    assert observed(law, mixed) == pytest.approx(np.log(0.5) + stats.norm.logpdf(0))
    with pytest.raises(ValueError, match="gives only"):
        observed(hs.Uniform(low=0, high=0.1), next_float)


@pytest.mark.parametrize(("kind", "count"), [(np.float32, 1000), (np.float16, 3)])
def test_narrow_probabilities_sum_to_one(kind, count):
    equal = np.full(count, 0.1, kind)
    p = equal / np.cumsum(equal)[-1]
    assert abs(p.sum(dtype=float) - 1) > 1e-6
    assert observed(hs.Categorical(p=p), 0) == pytest.approx(-np.log(count))
    assert observed(hs.Multinomial(n=1, p=p), np.eye(count)[0]) == pytest.approx(-np.log(count))
    flat = hs.Dirichlet(np.ones(count))
    assert (
        observed(flat, p)
        == flat.log_density(p)
        == pytest.approx(flat.log_density(0 * p.astype(float) + 1 / count))
    )
    m = hs.Model()
    k, _ = m.latent("k", hs.Bernoulli(p=0.5)), m.latent("w", flat)
    m.observe("y", hs.Categorical(p=hs.constant(np.stack([p, p]))[k]), 0)
    assert m.log_density({"k": 1, "w": p}) == pytest.approx(flat.log_density(p) - np.log(2 * count))
    hs.Proposal.from_matrix(np.tile(p, (count, 1)))
    with pytest.raises(ValueError, match="sum of p"):
        hs.Categorical(p=p * kind(0.98))
