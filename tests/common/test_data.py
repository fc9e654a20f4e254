"""Data mean the same wherever they are passed or returned, or are refused with the cause."""

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from astropy.table import Table
from astropy.utils.masked import Masked

import hastings as hs
from hastings._common import reading
from holdings import GAP, GAPPY, PINT, VALUES, WHOLE, WITH_UNITS
from invariance import unchecked

POINT = np.array([0.3, -0.2, 1.1])


def in_model(state):
    """The log density at b = POINT of a model that `state` completes."""

    def value(data):
        m = hs.Model()
        state(m, m.latent("b", hs.Flat(), shape=3), data)
        return m.log_density({"b": POINT})

    return value


def looked_up(data):
    m = hs.Model()
    m.factor("f", hs.constant(data)[m.latent("k", hs.DiscreteUniform(low=0, high=2))])
    return m.log_density({"k": [0, 1, 2]})


def first_draws(target, init, **options):
    return unchecked(target, init, draws=2, warmup=0, rng=1, **options)["x"]


def model_from(init):
    m = hs.Model()
    m.latent("b", hs.Normal(0, sd=1), shape=3)
    return unchecked(m, {"b": init}, draws=2, warmup=0, rng=1, kernel=hs.RandomWalk(0.1))["b"]


def bell(x):
    return -x @ x


def drawn(values):
    return first_draws(bell, POINT, kernel=hs.Gibbs(lambda x, rng: values, on=[0, 1, 2]))


PLACES = {
    "parameter": in_model(lambda m, b, v: m.observe("y", hs.Normal(v, sd=np.exp(b)), POINT)),
    "covariate": in_model(lambda m, b, v: m.observe("y", hs.Normal(b * v, sd=1), POINT)),
    "product": in_model(lambda m, b, v: m.factor("f", b @ v)),
    "keyword": in_model(lambda m, b, v: m.factor("f", np.average(b, weights=v))),
    "stacked": in_model(lambda m, b, v: m.factor("f", np.stack([b, v]) ** 2)),
    "choice": in_model(lambda m, b, v: m.factor("f", np.where(b > 0, v, b))),
    "table": in_model(lambda m, b, v: m.factor("f", np.interp(b, [-1, 0, 2], v))),
    "constant": looked_up,
    "density": lambda v: hs.Normal(1, sd=2).log_density(v),
    "init": lambda v: first_draws(bell, v),
    "init of a model": model_from,
    "builtin": lambda v: hs.targets.Gaussian(v).log_density(POINT),
    "weights": lambda v: hs.targets.Finite(v).weights,
    "point": lambda v: hs.targets.Banana(3).log_density(v),
}
OBSERVED = in_model(lambda m, b, v: m.observe("y", hs.Normal(b, sd=1), v))


@pytest.mark.parametrize("form", WHOLE)
def test_the_same_numbers_give_the_same_answer(form):
    for name, place in (PLACES | {"data": OBSERVED, "draw": drawn}).items():
        np.testing.assert_allclose(place(WHOLE[form]), place(VALUES), 1e-12, err_msg=name)


@pytest.mark.parametrize("form", GAPPY)
def test_a_gap_is_refused_by_its_name(form):
    data, word = GAPPY[form]
    for place in PLACES.values():
        with pytest.raises(ValueError, match=word):
            place(data)


@pytest.mark.parametrize("form", WITH_UNITS)
def test_a_unit_is_refused_by_its_name(form):
    for place in (*PLACES.values(), OBSERVED, drawn):
        with pytest.raises(TypeError, match=r"has the unit (m|deg)"):
            place(WITH_UNITS[form])


TABLES_WITH_GAPS = {
    "Int64": pd.DataFrame({"a": [1, pd.NA], "b": [0, 1]}, dtype="Int64"),
    "mixed": pd.DataFrame({"a": pd.array([True, None]), "b": [0.0, 1.0]}),
    "objects": pd.DataFrame({"a": [1, pd.NA], "b": [False, True]}),
    "polars": pl.DataFrame({"a": [True, None], "b": [0, 1]}),
    "rows": [np.array([1, 0]), np.ma.array([-999, 1], mask=[1, 0])],
    "nested": [[1, 0], [None, 1]],
}


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        *((data, np.where(GAP, np.nan, VALUES)) for data, _ in GAPPY.values()),
        *((data, np.array([[1, 0], [np.nan, 1]])) for data in TABLES_WITH_GAPS.values()),
    ],
    ids=[*GAPPY, *TABLES_WITH_GAPS],
)
def test_a_gap_in_observations_is_a_latent(data, expected):
    m = hs.Model()
    y = m.observe("y", hs.Poisson(rate=m.latent("rate", hs.Flat())), data)
    m.factor("place", np.arange(expected.size).reshape(expected.shape) * y)
    filled = np.nan_to_num(expected, nan=5)
    right = hs.Poisson(rate=2).log_density(filled).sum() + np.arange(filled.size) @ filled.ravel()
    assert m.log_density({"rate": 2, "y_missing": [5]}) == pytest.approx(right)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pd.Series(["1", "2", "3"]), "text and categories"),
        (np.array(["1", "2", "3"], object), "text and categories"),
        (pd.Categorical(["a", None, "b"]), "text and categories"),
        (pl.Series(["1", "2", "3"]), "text and categories"),
        (pd.Series(pd.date_range("2020", periods=3)), "dates"),
        (Table({"y": VALUES}, masked=True), "pick its columns"),
        (scipy.sparse.csr_array([VALUES]), "toarray"),
        (VALUES + 1j, "real numbers"),
    ],
)
def test_what_is_not_numbers_is_refused_with_advice(data, cause):
    for place in OBSERVED, PLACES["covariate"], PLACES["builtin"]:
        with pytest.raises(TypeError, match=cause):
            place(data)


@pytest.mark.parametrize("gappy", [np.where(GAP, np.nan, 1), pd.Series([1, np.nan, 1])])
def test_nan_in_a_covariate_is_refused_unless_it_is_left_out(gappy):
    for name in "covariate", "product", "stacked":
        with pytest.raises(ValueError, match=r"is NaN.*missing"):
            PLACES[name](gappy)
    kept = in_model(lambda m, b, v: m.factor("f", np.where(np.isnan(v), b, 2 * b * v)))
    assert kept(gappy) == pytest.approx(POINT @ [2, 1, 2])


def test_a_masked_array_on_the_left_is_named():
    b = hs.Model().latent("b", hs.Flat())
    for form in "masked", "Masked", "MaskedColumn":
        with pytest.raises(TypeError, match="masked array"):
            GAPPY[form][0] * b


def test_a_matrix_is_data_but_no_operand():
    matrix = (np.eye(3) + 0.5).view(np.matrix)
    normal = hs.MultivariateNormal(0, cov=matrix).log_density(POINT)
    assert normal == pytest.approx(hs.targets.Gaussian(np.zeros(3), matrix).log_density(POINT))
    b = hs.Model().latent("b", hs.Flat(), shape=3)
    for operation in lambda: matrix * b, lambda: b * matrix, lambda: matrix @ b:
        with pytest.raises(TypeError, match=r"np\.matrix"):
            operation()


def test_a_quantity_on_the_left_of_a_variable():
    for form in "percent", "percent, pint", "xarray", "xarray of percent":
        value = in_model(lambda m, b, v: m.observe("y", hs.Normal(v * b, sd=1), POINT))
        assert value(WHOLE[form]) == pytest.approx(value(VALUES))


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("units", [(u.m, u.cm), (PINT.m, PINT.cm)], ids=["astropy", "pint"])
def test_a_returned_ratio_of_units_is_applied(units, trace):
    y, error = 1.0 * units[0], 10.0 * units[1]

    def log_density(x):
        return -0.5 * (y - x[0] * units[0]) ** 2 / error**2

    result = hs.sample(hs.Target(log_density, trace=trace), [1.0], ess=100, rng=1)
    variance = result.expectation(lambda x: (x[..., 0] - 1) ** 2)
    assert abs(variance.value - 0.01) < 4.5 * variance.error < 0.01


def test_a_returned_unit_is_refused():
    with pytest.raises(TypeError, match="log_density has the unit m2"):
        hs.sample(lambda x: -((x[0] * u.m) ** 2), [1.0])


@pytest.mark.parametrize(
    "missing", [np.ma.masked, np.ma.array([0.0], mask=True), Masked(0.0, mask=True), pd.NA]
)
@pytest.mark.parametrize("how", ["plain", "with extras", "vectorized"])
def test_a_missing_log_density_counts_as_nan(missing, how):
    def draws(missing):
        def one(x):
            return -x[0] if x[0] > 0 else missing

        def several(rows):
            return [np.ma.ravel(v)[0] if np.ndim(v) else v for v in map(one, rows)]

        function = {"plain": one, "with extras": lambda x: (one(x), 1), "vectorized": several}[how]
        target = hs.Target(function, vectorized=how == "vectorized", trace=False)
        result = unchecked(target, [1.0], draws=30, warmup=0, kernel=hs.RandomWalk(3.0), rng=1)
        return result["x"]

    np.testing.assert_array_equal(draws(missing), draws(np.nan))


def test_what_other_functions_return_is_read_too():
    def draws(scaled):
        target = hs.Target(bell, gradient=lambda x: scaled(-2 * x), trace=False)
        proposal = hs.Proposal(
            lambda x, rng: scaled(rng.normal(size=3)), lambda to, _: scaled(-0.5 * to @ to)
        )
        own = hs.Hastings(proposal, acceptance=lambda r: scaled(r / (1 + r)))
        kernel = hs.FixedScan([own, hs.Langevin(0.5)])
        return unchecked(target, POINT, kernel=kernel, draws=20, warmup=0, rng=1)["x"]

    np.testing.assert_allclose(draws(lambda v: 100 * v * u.percent), draws(lambda v: v))
    with pytest.raises(ValueError, match=r"draw gave nan for x\[1\]"):
        drawn(GAPPY["masked"][0])


def test_numba_gets_no_array_whose_meaning_it_would_drop():
    import numba

    function = numba.njit(lambda x, y: -np.sum((y - x) ** 2))
    assert hs.Target(function, args=(WHOLE["percent"],)).args[0].tolist() == VALUES.tolist()
    with pytest.raises(ValueError, match=r"args\[0\] is masked"):
        hs.Target(function, args=(GAPPY["Masked"][0],))
    with pytest.raises(TypeError, match=r"kwargs\['y'\] has the unit m"):
        hs.Target(function, kwargs={"y": WITH_UNITS["astropy"]})


def test_extras_keep_their_gaps_and_scales():
    target = hs.Target(lambda x: (bell(x), GAPPY["masked"][0], WHOLE["percent"]))
    extras = unchecked(target, POINT, draws=1, warmup=0, rng=1).extras[0, 0]
    np.testing.assert_array_equal(extras, [[1, np.nan, 2], VALUES])


def test_bounds_and_flags_go_by_their_labels():
    table = pd.DataFrame({"low": [0, -5], "high": [1, 5], "whole": [False, True]}, ["b", "a"])
    target = hs.Target(bell, names=["a", "b"], bounds=table[["low", "high"]], integer=table.whole)
    assert (target.bounds.tolist(), target.integer.tolist()) == ([[-5, 5], [0, 1]], [True, False])
    with pytest.raises(ValueError, match=r"bounds has the labels \['b', 'a'\]"):
        hs.Target(bell, names=["a", "c"], bounds=table[["low", "high"]])
    with pytest.raises(ValueError, match=r"init has the labels \['b', 'c'\]"):
        hs.sample(target, pd.Series({"b": 0.5, "c": 1}))


def test_bounds_and_starts_by_name_are_read_too():
    assert hs.Target(bell, bounds=[[0, 50]] * u.percent).bounds.tolist() == [[0, 0.5]]
    for bounds in [[0, 1]] * u.m, [(0, 1 * u.m)]:
        with pytest.raises(TypeError, match="bounds has the unit m"):
            hs.Target(bell, bounds=bounds)
    with pytest.raises(ValueError, match="bounds is masked"):
        hs.Target(bell, bounds=np.ma.masked_equal([[0, 1]], 1))
    with pytest.raises(ValueError, match="init is masked"):
        hs.sample(hs.Target(bell, names=["a"]), {"a": np.ma.masked_equal([1, 2], 1)})


def test_builtins_refuse_labels_that_differ():
    mean = pd.Series({"a": 0.0, "b": 5.0})
    cov = pd.DataFrame(np.diag([1.0, 9.0]), mean.index, mean.index)
    turned, targets = cov.iloc[::-1, ::-1], hs.targets
    assert targets.Gaussian(mean, cov).log_density([0, 5]) == pytest.approx(-np.log(6 * np.pi))
    for make in (
        lambda: targets.Gaussian(mean, turned),
        lambda: targets.Gaussian([0, 5], (cov + 0.5).iloc[::-1]),
        lambda: targets.StudentT(mean, (mean + 1)[::-1], df=3),
        lambda: targets.TruncatedGaussian(mean, low=mean[::-1]),
        lambda: targets.GaussianMixture(cov, [cov, turned]),
        lambda: targets.GaussianMixture(cov, weights=(mean + 1)[::-1]),
        lambda: targets.LogisticRegression(cov, mean[::-1] > 0),
    ):
        with pytest.raises(ValueError, match="different labels"):
            make()
    with pytest.raises(ValueError, match="covs is masked"):
        targets.GaussianMixture([0, 1, 2], GAPPY["masked"][0])


def test_reading_leaves_the_data_alone():
    data = np.ma.array([1.0, -999.0], mask=[0, 1])
    assert np.isnan(reading.read("data", data).values[1])
    assert data.data[1] == -999


def test_a_list_that_holds_itself_is_refused():
    (loop := [1.0]).append(loop)
    with pytest.raises(TypeError, match="must hold real numbers"):
        hs.constant(loop)
