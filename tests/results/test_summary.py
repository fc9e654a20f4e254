import numpy as np
import pytest

import hastings as hs

NOISE = np.random.default_rng(0).normal(size=(4, 500))


def printed(values):
    head, row = str(hs.Summary(["q"], values[..., None], [])).splitlines()
    return dict(zip(head.split(), row.split()[1:], strict=True))


@pytest.fixture(scope="module")
def result():
    m = hs.Model()
    m.latent("table", hs.Normal(np.arange(6).reshape(2, 3), sd=0.01))
    m.latent("mu", hs.Normal(9, sd=0.01))
    return hs.sample(m, rng=1)


def test_rows_are_chosen_by_name_element_or_position(result):
    summary = result.summary(["mu", "table[1,0]", "table[0, 2]", 1, "mu"])
    assert summary.labels == ["mu", "table[1, 0]", "table[0, 2]", "table[0, 1]"]
    assert summary["mean"] == pytest.approx([9, 3, 2, 1], abs=0.01)
    assert result.summary("table")["mean"] == pytest.approx(range(6), abs=0.01)


@pytest.mark.parametrize("variables", ["nu", "table[2, 0]", 7, -1, [], [0.5], True])
def test_bad_variables(result, variables):
    with pytest.raises((TypeError, ValueError), match="variables"):
        result.summary(variables)


def test_repr_gives_shapes_and_the_verdict(result):
    assert repr(result).endswith("draws of table (2×3), mu; converged>")
    target = hs.Target(lambda x: -x @ x, names=list("abcdefgh"))
    with pytest.warns(hs.ConvergenceWarning):
        brief = hs.sample(target, np.zeros(8), chains=1, draws=2, warmup=0, rng=1)
    assert "1 chain of 2 draws of a, b, c, d, e, f and 2 more; not converged" in repr(brief)


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, 1e4])
def test_digits_follow_the_monte_carlo_error(scale):
    values = scale * (3 + NOISE)
    cells = printed(values)
    assert float(cells["mean"]) == pytest.approx(values.mean(), abs=float(cells["mcse"]) / 10)
    assert sum(map(str.isdigit, cells["mean"].split("e")[0].lstrip("0."))) <= 5


def test_heavy_tails_do_not_round_the_quantiles_away():
    values = np.exp(5 * NOISE)
    for column, level in ("5%", 0.05), ("50%", 0.5):
        assert float(printed(values)[column]) == pytest.approx(np.quantile(values, level), rel=0.06)


def test_integers_infinities_and_frozen_chains():
    assert printed(np.round(NOISE))["95%"] == "2"
    assert printed(NOISE - NOISE.mean() - 1e-9)["mean"] == "0.000"
    cells = printed(np.where(NOISE > -1, NOISE, -np.inf))
    assert (cells["5%"], cells["r_hat"]) == ("-inf", "-")
    assert printed(0 * NOISE + 0.1 * np.arange(4)[:, None])["r_hat"] == ">100"


def test_a_long_table_is_cut_but_names_its_worst_row():
    draws = np.random.default_rng(1).normal(size=(4, 50, 600))
    draws[0, :, 300] += 5
    summary = hs.Summary([f"<i>{k}" for k in range(600)], draws, ["a < b"])
    assert len(str(summary).splitlines()) < 70
    assert str(summary).count("of <i>300.") == summary._repr_html_().count("&lt;i&gt;300.") == 2
    assert "<i>" not in summary._repr_html_()
    assert "a &lt; b" in summary._repr_html_()
    np.testing.assert_array_equal(summary.to_pandas()["5%"], np.quantile(draws, 0.05, axis=(0, 1)))
