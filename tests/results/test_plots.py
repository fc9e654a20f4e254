import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import signal, stats

import hastings as hs
from hastings.results.plots.autocorrelation import correlations
from hastings.results.plots.corner import MASSES, density
from hastings.results.plots.trace import rank_histograms

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
plt.switch_backend("agg")

OF_DRAWS = ["trace", "corner", "autocorrelation"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def holding(draws, **options):
    """A result with these draws, (chain, draw, dim)."""
    target = hs.Target(lambda x: -x @ x, trace=False, **options)
    result = hs.sample(target, np.zeros(draws.shape[-1]), draws=1, warmup=0, rng=1)
    return dataclasses.replace(result, _draws=draws, log_density=noise(*draws.shape[:2]))


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text)]


def test_rank_histograms_are_those_of_the_ranks():
    values = noise(3, 200) + np.arange(3)[:, None]
    ranks = stats.rankdata(values).reshape(3, 200) - 0.5
    expected = [np.histogram(row, 10, (0, 600))[0] / 20 for row in ranks]
    assert rank_histograms(values, 10) == pytest.approx(np.array(expected))


def test_ties_share_their_ranks():
    assert rank_histograms(np.array([[0, 0, 0, 1.0], [1, 0, 0, 0]]), 5) == pytest.approx(1)
    apart = rank_histograms(np.array([[-np.inf] * 4, [0, 0, 0, 1]]), 2)
    assert apart.tolist() == [[2, 0], [0, 2]]


def test_autocorrelation_of_an_autoregression_and_of_chains_apart():
    values = signal.lfilter([1], [1, -0.8], noise(4, 20_000))
    pooled, each = correlations(values)
    assert pooled[:20] == pytest.approx(0.8 ** np.arange(20), abs=0.03)
    centred = values[1] - values[1].mean()
    assert each[1, 7] == pytest.approx(centred[7:] @ centred[:-7] / (centred @ centred))
    apart, _ = correlations(noise(2, 5000) + np.array([[-1], [1]]))
    assert apart[1:50] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("correlation", [0, -0.9999])
def test_contours_have_the_area_of_the_normal_ellipses(correlation):
    root = np.linalg.cholesky([[1, correlation], [correlation, 1]])
    x, y, heights, levels = density(root @ noise(2, 100_000))
    cell = (x[2, 1] - x[1, 1]) * (y[1, 2] - y[1, 1])
    for mass, level in zip(MASSES, levels, strict=True):
        exact = np.pi * stats.chi2(2).ppf(mass) * np.linalg.det(root)
        assert cell * (heights > level).sum() == pytest.approx(exact, rel=0.05)


def test_one_stuck_chain_of_many_is_in_colour():
    draws = noise(100, 200, 2)
    draws[77, :, 1] = 0.1
    (line,) = (x for x in holding(draws).plot().axes[2].lines if x.get_label() == "chain 77")
    assert (line.get_ydata() == 0.1).all()


def test_a_long_trace_is_light_but_loses_no_excursion():
    draws = noise(2, 100_000, 1)
    draws[1, 12_347] = 50
    ax = holding(draws).plot().axes[0]
    assert sum(len(line.get_xdata()) for line in ax.lines) <= 1000
    assert ax.get_ylim()[1] >= 50


@pytest.mark.parametrize("kind", OF_DRAWS)
def test_of_many_quantities_the_worst_are_shown(kind):
    draws = noise(4, 100, 500)
    draws[..., [321, 45]] = draws[..., [321, 45]].cumsum(axis=1)
    draws[..., 0] = 1
    shown = texts(holding(draws).plot(kind, limit=2))
    assert {text for text in shown if text.startswith("x[")} == {"x[45]", "x[321]"}
    assert "The 2 of 500 quantities that mix worst" in shown


@pytest.mark.parametrize("kind", OF_DRAWS)
def test_names_are_text_and_labels_may_be_mathematics(kind):
    result = holding(noise(2, 100, 2), names=[r"$\nonsense_<$", "_b"])
    assert {r"$\nonsense_<$", "_b"} <= set(texts(result.plot(kind)))
    with pytest.raises(ValueError, match="nonsense"):
        texts(result.plot(kind, "_b", labels={"_b": r"$\nonsense$"}))


@pytest.mark.parametrize("kind", OF_DRAWS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 120)])
def test_integers_constants_and_values_that_are_not_finite(kind, shape):
    z = noise(*shape)
    columns = [np.round(z), 0 * z + 2.5, np.where(z > -1, z, -np.inf), z * np.nan]
    result = holding(np.stack(columns, axis=-1), integer=[True, False, False, False])
    shown = texts(result.plot(kind))
    assert {"x[0]", "x[3]"} <= set(shown)
    if kind != "corner" and shape[0] > 1:
        assert {"constant at 2.5", "never finite"} <= set(shown)


def test_adaptation_shows_each_kernels_history():
    names = [r"$\a$", "b"]
    scan = hs.RandomScan([hs.Hastings(hs.RandomWalk(), on=name) for name in names], "adaptive")
    result = hs.sample(hs.Target(lambda x: -x @ x, names=names), [0, 0], kernel=scan, rng=1)
    figure = result.plot("adaptation", ["scale", "probabilities"])
    assert {r"RandomWalk on $\a$", "RandomWalk on b"} <= set(texts(figure))
    whole, _, second = result.plan.entries
    scale, share = (ax.lines[1] for ax in figure.axes)
    np.testing.assert_array_equal(scale.get_xdata(), result.plan.adaptation_steps)
    np.testing.assert_array_equal(scale.get_ydata(), second.history["scale"][:, 0])
    np.testing.assert_array_equal(share.get_ydata(), whole.history["probabilities"][:, 1])


def test_adaptation_of_the_default_kernel_and_of_none():
    tuned = hs.sample(hs.targets.Gaussian(np.zeros(40), np.arange(1, 41)), rng=1)
    assert "acceptance" in texts(tuned.plot("adaptation"))
    assert "Nothing was tuned in this run." in texts(holding(noise(1, 1, 1)).plot("adaptation"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pairs"}, "kind must be one of 'trace'"),
        ({"variables": "y"}, "variables names 'y'"),
        ({"kind": "adaptation", "variables": "x"}, "tuned values"),
        ({"labels": ["a"]}, "labels must be a dict"),
        ({"limit": 0}, "limit"),
    ],
)
def test_bad_arguments_leave_no_figure(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        holding(noise(2, 10, 1)).plot(**options)
    assert not plt.get_fignums()


def test_no_draws():
    for method in hs.Result.plot, hs.Result.to_arviz:
        with pytest.raises(ValueError, match="no draws"):
            method(holding(noise(2, 0, 1)))
