"""These run under ArviZ 0.x, and through .ci/newest under 1.x."""

import dataclasses

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray
from scipy import stats

import hastings as hs
from hastings.io.arviz import groups

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
plt.switch_backend("agg")

Y = np.random.default_rng(0).normal(1, 1, 12)
NAN = np.nan


def short(target, init=None, **options):
    return hs.sample(target, init, chains=3, draws=7, warmup=20, rng=1, **options)


def exactly(values):
    return pytest.approx(values, rel=1e-11, abs=1e-12)


def likelihood(result, name="y", **options):
    return result.to_arviz(**options).log_likelihood[name].values


def normal_mean(y):
    m = hs.Model()
    m.observe("y", hs.Normal(m.latent("mu", hs.Flat()), sd=1), y)
    return m


def hierarchy():
    m = hs.Model()
    mu, tau = m.latent("mu", hs.Normal(0, sd=5)), m.latent("tau", hs.HalfNormal(sd=2))
    z = m.latent("z", hs.Normal(0, sd=1), shape=len(Y))
    m.observe("y", hs.Normal(m.derive("theta", mu + tau * z), sd=2), Y)
    return m


def pointwise(x):
    return -0.5 * (Y - x[0]) ** 2


@pytest.mark.filterwarnings("ignore:Passing a dict or None as alias_mapping")  # ArviZ 0.23 does.
def test_summary_loo_and_trace_plot_work_with_missing_data():
    result = hs.sample(normal_mean([NAN, *Y]), chains=4, draws=1000, rng=1)
    data = result.to_arviz()
    table = az.summary(data, round_to="none")
    assert list(table.index) == ["mu", "y_missing[0]"]
    assert table["mean"].to_numpy() == pytest.approx(result.summary()["mean"])
    assert table["ess_bulk"].to_numpy() == pytest.approx(result.summary()["ess_bulk"], rel=0.02)
    # With a flat prior, each observation is normal about the mean of the others.
    n, loo = len(Y), az.loo(data)
    exact = stats.norm((Y.sum() - Y) / (n - 1), np.sqrt(n / (n - 1))).logpdf(Y).sum()
    assert loo.n_data_points == n
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(exact, abs=0.15)
    az.plot_trace(data)
    assert len(plt.gcf().axes) >= 2
    plt.close("all")


@pytest.mark.filterwarnings("ignore:Passing a dict or None as alias_mapping")
@pytest.mark.parametrize("kernel", [None, hs.Hamiltonian()])
def test_energy_and_divergences_reach_arviz(kernel):
    result = hs.sample(hs.targets.Gaussian(np.zeros(20)), kernel=kernel, draws=500, rng=1)
    data = result.to_arviz()
    for name in "acceptance_rate", "diverging", "energy":
        found = data.sample_stats[name]
        assert found.dims == ("chain", "draw")
        np.testing.assert_array_equal(found.values, result.sample_stats[name], strict=True)
        assert not np.shares_memory(found.values, result.sample_stats[name])
    # On a Gaussian a fresh momentum alone gives 1, and independent draws give 2.
    bfmi = az.bfmi(data)
    bfmi = bfmi if isinstance(bfmi, np.ndarray) else bfmi["energy"].values
    assert 0.8 < bfmi.mean() < 2.2
    az.plot_energy(data)
    plt.close("all")


def test_groups_hold_copies_and_survive_a_file(tmp_path):
    result = short(hierarchy())
    data = result.to_arviz()
    assert data.posterior["theta"].dims == ("chain", "draw", "theta_dim_0")
    assert data.posterior.attrs["tuning_steps"] == 20
    assert data.posterior.attrs["problems"] == "\n".join(result.problems) != ""
    data.to_netcdf(tmp_path / "run.nc")
    data.posterior["mu"].values[...] = data.sample_stats["lp"].values[...] = 0
    with xarray.open_datatree(tmp_path / "run.nc") as read:
        np.testing.assert_array_equal(read.posterior["mu"], result["mu"])
        np.testing.assert_array_equal(read.sample_stats["lp"], result.log_density)
        np.testing.assert_array_equal(read.observed_data["y"], Y)


def test_gaps_in_a_table_of_counts_are_left_out():
    counts, m = np.array([[1, NAN, 4], [0, 2, NAN]]), hs.Model()
    m.observe("y", hs.Poisson(rate=m.latent("rate", hs.Gamma(2, rate=1), shape=3)), counts)
    for keep in None, ["rate"]:
        result = short(m, keep=keep)
        data = result.to_arviz()
        expected = stats.poisson(result["rate"][..., [0, 2, 0, 1]]).logpmf([1, 4, 0, 2])
        assert data.log_likelihood["y"].values == exactly(expected)
        assert data.log_likelihood["y_observed"].values.tolist() == [0, 2, 3, 4]
        assert data.observed_data["y"].values.tolist() == [1, 4, 0, 2]
        assert data.observed_data["y"].dtype == np.int64


def test_imputed_covariates_enter_the_likelihood_that_uses_them():
    m = hs.Model()
    b = m.latent("b", hs.Normal(0, sd=1))
    x = m.observe("u", hs.Normal(0, sd=2), [1, NAN, 3])
    m.observe("y", hs.Normal(b * x, sd=1), Y[:3])
    m.observe("future", hs.Normal(b, sd=1), [NAN])
    result = short(m)
    tables = result.to_arviz().log_likelihood
    filled = np.where([1, 0, 1], [1, 0, 3], result["u_missing"])
    assert list(tables.data_vars) == ["u", "y"]
    assert tables["y"].values == exactly(stats.norm(result["b"][..., None] * filled).logpdf(Y[:3]))
    assert tables["u"].values == exactly(np.tile(stats.norm(0, 2).logpdf([1, 3]), (3, 7, 1)))


@pytest.mark.parametrize("gaps", [[], [(0, 1), (2, 1), (3, slice(None)), (1, slice(2))]])
def test_a_vector_has_the_marginal_density_of_what_was_seen(gaps):
    y, m = Y.reshape(4, 3).copy(), hs.Model()
    for gap in gaps:
        y[gap] = NAN
    mean = m.latent("mean", hs.Normal(0, sd=3), shape=3)
    precision = m.latent("precision", hs.Wishart(5, scale=np.eye(3)))
    m.observe("y", hs.MultivariateNormal(mean, precision=precision), y)
    result = short(m)
    data = result.to_arviz(dims={"y": ["subject", "test"]})
    rows = y[~np.isnan(y).all(axis=1)]
    np.testing.assert_array_equal(data.observed_data["y"], rows)
    assert data.observed_data["y"].dims == (data.log_likelihood["y"].dims[2], "test")
    for at in np.ndindex(3, 7):
        mean, cov = result["mean"][at], np.linalg.inv(result["precision"][at])
        expected = [
            stats.multivariate_normal(mean[seen], cov[np.ix_(seen, seen)]).logpdf(row[seen])
            for row, seen in zip(rows, ~np.isnan(rows), strict=True)
        ]
        assert data.log_likelihood["y"].values[at] == exactly(expected)


def test_several_kinds_of_observation():
    m, counts = hs.Model(), [[1, 2, 3], [4, 0, 2]]
    p = m.latent("p", hs.Dirichlet([1, 1, 1]))
    m.observe("counts", hs.Multinomial(n=6, p=p), counts)
    m.observe("labels", hs.Categorical(p=p), [2, NAN, 0])
    m.observe("equal", hs.Bernoulli(p=p[0]), [1, 1, 1])
    m.observe("single", hs.Normal(p[1], sd=1), 0.5)
    m.observe("times", hs.Censored(hs.Exponential(rate=p[2]), high=3), [1, 3])
    result = short(m)
    p, waiting = result["p"], stats.expon(scale=1 / result["p"][..., 2])
    expected = {
        "counts": stats.multinomial.logpmf(counts, 6, p[:, :, None]),
        "labels": np.log(p[..., [2, 0]]),
        "equal": np.log(p[..., [0, 0, 0]]),
        "single": stats.norm(p[..., [1]]).logpdf(0.5),
        "times": np.stack([waiting.logpdf(1), waiting.logsf(3)], axis=-1),
    }
    tables = result.to_arviz().log_likelihood
    for name, values in expected.items():
        assert tables[name].values == exactly(values), name


def test_labels_that_were_summed_out_are_conditioned_on():
    m = hs.Model()
    means = m.latent("means", hs.Normal([0, 2], sd=1))
    z = m.latent("z", hs.Bernoulli(p=0.5), shape=len(Y))
    m.observe("y", hs.Normal(means[z], sd=1), Y)
    result = short(m)
    assert "Marginalised" in str(result.plan)
    assert result.to_arviz().posterior["z"].dtype == np.int64
    chosen = np.take_along_axis(result["means"], result["z"], axis=-1)
    assert likelihood(result) == exactly(stats.norm(chosen).logpdf(Y))


@pytest.mark.parametrize("keep", [None, ["theta"], ["theta", "tau"]])
def test_a_derived_variable_stands_in_for_those_not_kept(keep):
    m = hierarchy()
    result = short(m, keep=keep)
    assert likelihood(result) == exactly(stats.norm(result["theta"], 2).logpdf(Y))
    np.testing.assert_array_equal(short(m, keep=keep)["theta"], result["theta"])


def test_a_likelihood_that_cannot_be_had_is_explained():
    result = short(hierarchy(), keep=["mu", "tau"])
    with pytest.warns(UserWarning, match="'y'.*'z'.*keep") as caught:
        assert not hasattr(result.to_arviz(), "log_likelihood")
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"'y'.*'z'.*keep"):
        result.to_arviz(log_likelihood=True)
    with pytest.raises(ValueError, match="whole state"):
        short(hs.targets.HierarchicalNormal(Y), keep="mu").to_arviz(log_likelihood=pointwise)
    assert hasattr(result.to_arviz(log_likelihood=False), "observed_data")


def test_a_large_likelihood_has_to_be_asked_for(monkeypatch):
    monkeypatch.setattr(groups, "_MOST_BYTES_UNASKED", 1000)
    result = short(normal_mean(Y))
    with pytest.warns(UserWarning, match="log_likelihood=True"):
        assert not hasattr(result.to_arviz(), "log_likelihood")
    assert likelihood(result, log_likelihood=True).shape == (3, 7, 12)


def test_without_its_target_a_result_gives_its_draws():
    result = dataclasses.replace(short(hierarchy()), _target=None)
    assert list(result.to_arviz().posterior.data_vars) == list(result)
    with pytest.raises(ValueError, match="with its target"):
        result.to_arviz(log_likelihood=True)


def test_builtins_with_data():
    result = short(hs.targets.HierarchicalNormal(Y, variance=4))
    assert likelihood(result) == exactly(stats.norm(result["theta"], 2).logpdf(Y))
    design, y = Y.reshape(6, 2), [0, 1, 1, 0, 1, 1]
    result = short(hs.targets.LogisticRegression(design, y))
    p = stats.logistic.cdf(result["x"] @ design.T)
    assert likelihood(result) == exactly(stats.bernoulli(p).logpmf(y))


def test_a_function_gives_its_likelihood_in_any_of_three_ways():
    result = short(lambda x: (pointwise(x).sum(), x[0] ** 2, pointwise(x)), [0.0])
    expected = -0.5 * (Y - result["x"]) ** 2
    for source in pointwise, expected, "extras_1":
        assert likelihood(result, "y", log_likelihood=source) == exactly(expected)
    data = result.to_arviz(log_likelihood=pointwise, observed_data={"flux": Y})
    assert data.log_likelihood["flux"].dims[2:] == data.observed_data["flux"].dims


@pytest.mark.parametrize(
    ("extras", "expected"),
    [
        (lambda x: [2 * x], {"extras": [2.0]}),
        (lambda x: [x[0], 3 * x[0]], {"extras": [1.0, 3.0]}),
        (lambda x: [x[0], "text", 2 * x], {"extras_0": 1.0, "extras_1": None, "extras_2": [2.0]}),
        (lambda x: [{"twice": 2 * x[0], "other": object()}], {"extras_twice": 2.0}),
    ],
)
def test_extras_are_sample_statistics(extras, expected):
    result = short(lambda x: (-(x[0] ** 2), *extras(x)), [0.0])
    found = result.to_arviz().sample_stats
    assert list(found.data_vars) == ["lp", *result.sample_stats, *expected]
    for name, factors in expected.items():
        if factors is None:
            assert (found[name] == "text").all()
        else:
            assert found[name].values == exactly(np.multiply.outer(result["x"][..., 0], factors))


def test_names_that_xarray_cannot_take_are_changed():
    names = ["chain", "draw", "draw_", "a/b", "a b", "é[0]", "lp"]
    result = short(hs.Target(lambda x: -x @ x, names=names), np.zeros(7))
    with pytest.warns(UserWarning, match="cannot have a variable called") as caught:
        data = result.to_arviz()
    renamed = ["chain_", "draw__", "draw_", "a_b", "a b", "é[0]", "lp"]
    assert [warning.filename for warning in caught] == 3 * [__file__]
    assert list(az.summary(data).index) == renamed
    for old, new in zip(names, renamed, strict=True):
        np.testing.assert_array_equal(data.posterior[new], result[old])


def test_axes_take_names_and_labels():
    result, schools = short(hierarchy()), list("abcdefghijkl")
    data = result.to_arviz(dims={"theta": ["school"], "y": ["school"]}, coords={"school": schools})
    np.testing.assert_array_equal(data.posterior["theta"].sel(school="c"), result["theta"][..., 2])
    assert data.observed_data["y"].sel(school="c") == Y[2]
    assert data.log_likelihood["y"].dims == ("chain", "draw", "school")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_likelihood": lambda x: 1.0}, "not their sum"),
        ({"log_likelihood": lambda x: None}, "value of log_likelihood"),
        ({"log_likelihood": np.zeros((7, 3, 12))}, r"must start with \(3, 7\)"),
        ({"log_likelihood": "blobs"}, "'blobs', but the extras"),
        ({"observed_data": {0: Y}}, "keys of observed_data"),
        ({"dims": ["school"]}, "dims must be a dict"),
        ({"dims": {"eta": ["school"]}}, "dims names 'eta'"),
        ({"dims": {"theta": ["a", "b"]}}, r"dims\['theta'\]"),
        ({"dims": {"theta": ["draw"]}}, r"dims\['theta'\]"),
        ({"dims": {"theta": ["school"]}, "coords": {"school": [1, 2]}}, "'school'.*length 12"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        short(hierarchy()).to_arviz(**options)
