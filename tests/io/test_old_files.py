"""Files in every released format keep loading. Never write these fixtures again: add a folder.

Beside each in version-1 is an .npz of the arrays that its run returned, when it was written.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hastings as hs
from runs import banana, black_box, is_cut_short, mixture, quiet, with_numbers

pytestmark = quiet
FOLDER = Path(__file__).parents[1] / "fixtures/version-1"
CALLS = {
    "extras": {"target": hs.Target(with_numbers, names=["a", "b"]), "init": [0, 1], "draws": 30},
    "warming-up": {"target": banana, "init": [0, 1], "chains": 4, "warmup": 200, "draws": 30},
    "thinned": {
        "target": black_box(banana),
        "init": [0, 1],
        "kernel": hs.RandomWalk(0.5),
        "ess": 50,
    },
}


def arrays_of(result):
    arrays = {name: result[name] for name in result} | {"log_density": result.log_density}
    return arrays | ({} if result.extras is None else {"extras": result.extras})


@pytest.fixture
def path(name, tmp_path):
    return shutil.copyfile(FOLDER / f"{name}.hastings", tmp_path / name)


@pytest.mark.parametrize("name", [*CALLS, "model"])
def test_a_version_1_file_loads_whole(name, path):
    result = hs.load(path)
    with np.load(FOLDER / f"{name}.npz") as saved:
        expected = dict(saved)
    assert result.problems == expected.pop("problems").tolist()
    assert [result.evaluations, result.plan.warmup, result.plan.thin] == expected.pop(
        "counts"
    ).tolist()
    assert arrays_of(result).keys() == expected.keys()
    for key, array in arrays_of(result).items():
        np.testing.assert_array_equal(array, expected[key], strict=True)
    assert all(variable in str(result.summary()) for variable in result)
    assert result.plan.entries[0].kernel in repr(result.plan)


@pytest.mark.parametrize("name", ["extras", "thinned"])
def test_a_version_1_result_is_extended(name, path):
    first = hs.sample(**CALLS[name], rng=1, checkpoint=path)
    with pytest.warns(UserWarning, match="another build"):
        longer = first.extend(draws=10, checkpoint=path)
    for key, array in arrays_of(hs.load(FOLDER / f"{name}.hastings")).items():
        np.testing.assert_array_equal(arrays_of(longer)[key][:, :-10], array)
    np.testing.assert_equal(arrays_of(hs.load(path)), arrays_of(longer))
    rates = hs.load(path).sample_stats["acceptance_rate"]
    assert first.sample_stats == {}
    assert np.isnan(rates[:, :-10]).all()
    assert np.isfinite(rates[:, -10:]).all()


def test_a_file_with_statistics_loads_whole_and_is_extended():
    path = FOLDER.with_name("version-1-statistics") / "funnel.hastings"
    first = hs.load(path, hs.targets.Funnel(3))
    with pytest.warns(UserWarning, match="another build"):
        longer = first.extend(draws=10)
    with np.load(path.with_suffix(".npz")) as saved:
        assert set(saved) == first.sample_stats.keys() == longer.sample_stats.keys()
        for key, array in saved.items():
            np.testing.assert_array_equal(first.sample_stats[key], array, strict=True)
            np.testing.assert_array_equal(longer.sample_stats[key][:, :-10], array, strict=True)


@pytest.mark.parametrize("name", ["warming-up"])
def test_a_version_1_checkpoint_is_resumed(name, path):
    assert is_cut_short(hs.load(path))
    with pytest.warns(UserWarning, match="another build"):
        result = hs.sample(**CALLS[name], rng=1, checkpoint=path)
    assert not is_cut_short(result)
    assert result["x"].shape == (4, 30, 2)


@pytest.mark.parametrize("name", ["model"])
def test_a_version_1_model_is_extended(name, path):
    first = hs.load(path, mixture())
    with pytest.warns(UserWarning, match="another build"):
        longer = first.extend(draws=10, checkpoint=path)
    np.testing.assert_array_equal(longer["mu"][:, :-10], first["mu"])


def rates(top=5.0, edge=4.0):
    """The first release's chains held the rates themselves, and later ones their logarithms."""
    m = hs.Model()
    shape = m.latent("shape", hs.Truncated(hs.Exponential(rate=10), high=top))
    rate = m.latent("rate", hs.Gamma(shape, rate=1), shape=3)
    m.observe("y", hs.Poisson(rate=rate), [0, 2, 7])
    m.factor("edge", np.where(rate[2] < edge, 0, -np.inf))
    m.derive("total", rate.sum())
    return m


def below(top=2.0):
    return black_box(lambda x: -5 * (x[0] - 3) ** 2 if x[0] < top else -np.inf)


@pytest.mark.parametrize(
    ("name", "target", "change"),
    [
        ("rates", rates, {"top": 6.0}),
        ("rates-with-identity", rates, {"edge": 9.0}),
        ("function-with-identity", below, {"top": 9.0}),
    ],
)
def test_a_file_of_an_earlier_release_knows_its_target(name, target, change):
    first = hs.load(FOLDER.with_name("version-1-targets") / f"{name}.hastings")
    with pytest.raises(ValueError, match="not that of the run"):
        first.extend(draws=10, target=target(**change))
    with pytest.warns(UserWarning, match="another build"):
        longer = first.extend(draws=10, target=target())
    for variable in first:
        np.testing.assert_allclose(longer[variable][:, :-10], first[variable], rtol=1e-12)
