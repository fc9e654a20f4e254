"""Whole runs with default settings. Under a right sampler, the posterior rank of the value that
made the data is uniform (Talts and others, 2018)."""

import numpy as np
import pytest
from scipy import special

import hastings as hs
from classics import CLASSICS, covariance, orange_trees, survival
from invariance import FALSE_ALARM, unchecked
from scores import assert_plausible, effective_size, p_value, z_scores

POSITIVE, PROBABILITY = (np.log, np.exp), (special.logit, special.expit)
LINKS = {"tau": POSITIVE, "sd": POSITIVE, "psi": PROBABILITY, "p": PROBABILITY}
STRETCH, MOST_STRETCHED = 1e-6, 6


def schools(y):
    m = hs.Model()
    mu, tau = m.latent("mu", hs.Normal(0, sd=2)), m.latent("tau", hs.HalfNormal(sd=2))
    m.observe("y", hs.Normal(m.latent("theta", hs.Normal(mu, sd=tau), shape=6), sd=1), y)
    return m


def occupancy(y):
    m = hs.Model()
    psi, p = m.latent("psi", hs.Beta(2, 2)), m.latent("p", hs.Beta(2, 2))
    m.observe("y", hs.Binomial(n=3, p=p * m.latent("z", hs.Bernoulli(p=psi), shape=6)), y)
    return m


def overdispersed(y):
    m = hs.Model()
    a, sd = m.latent("a", hs.Normal(1, sd=0.5)), m.latent("sd", hs.HalfNormal(sd=0.7))
    m.observe("y", hs.Poisson(log_rate=a + m.latent("b", hs.Normal(0, sd=sd), shape=6)), y)
    return m


def distorted(result, model, width=1.0, shift=0.0):
    """The draws, with the real ones stretched or shifted on a scale that has no bounds."""
    draws = {}
    for name in result:
        x = result[name].reshape(-1, *result[name].shape[2:])
        if x.dtype.kind == "f":
            there, back = LINKS.get(name, (np.positive, np.positive))
            u = there(x)
            x = back(u.mean(axis=0) + width * (u - u.mean(axis=0)) + shift * u.std(axis=0))
        draws[name] = x
    return draws | {"log density": model.log_density(draws)}


def calibration_p_value(fits, **distortion):
    rng, ranks = np.random.default_rng(2), []
    for model, truth, result in fits:
        draws = distorted(result, model, **distortion)
        truth = truth | {"log density": model.log_density(truth)}
        ranks.append(
            [
                rank_of(np.ravel(truth[name])[0], x.reshape(len(x), -1)[:, 0], rng)
                for name, x in draws.items()
            ]
        )
    return p_value([z for column in np.transpose(ranks) for z in z_scores(column).values()])


def rank_of(value, draws, rng):
    """Spread over its ties and its own place, so that it is uniform on (0, 1)."""
    ties = np.isclose(draws, value, rtol=1e-12)
    return (np.sum((draws < value) & ~ties) + rng.random() * (ties.sum() + 1)) / (len(draws) + 1)


@pytest.mark.slow
@pytest.mark.parametrize("build", [schools, occupancy, overdispersed])
def test_ranks_are_uniform_and_those_of_distorted_draws_are_not(build):
    count, rng = 300, np.random.default_rng(1)
    truths, fits = build(np.zeros(6)).prior_predictive(count, rng), []
    for k in range(count):
        model = build(truths["y"][k])
        result = unchecked(model, ess=200, rng=rng, threads=1)
        fits.append((model, {name: truths[name][k] for name in result}, result))
    assert calibration_p_value(fits) > FALSE_ALARM
    for distortion in {"width": 1.4}, {"width": 0.75}, {"shift": 0.4}:
        assert calibration_p_value(fits, **distortion) < FALSE_ALARM, distortion


def stretch_scores(model, draws):
    """Integration by parts gives E[(x - c) . gradient] = -d, for a real variable x that varies in d
    dimensions, any c, and a density that vanishes at its edges. Draws that are too wide by a factor
    make the left side larger by about its square. It takes no reference but the model's density."""
    heights, scores = model.log_density(draws), {}
    real = [name for name, x in draws.items() if x.dtype.kind == "f"]
    for names in [[name] for name in real[:MOST_STRETCHED]] + [real]:
        offsets = {name: draws[name] - draws[name].mean(axis=(0, 1)) for name in names}
        shrunk = {name: draws[name] - STRETCH * offsets[name] for name in names}
        slopes = (heights - model.log_density(draws | shrunk)) / STRETCH
        dimensions = sum(dimensions_of(offset) for offset in offsets.values())
        error = slopes.std() / np.sqrt(effective_size(slopes))
        scores[" and ".join(names)] = (slopes.mean() + dimensions) / error
    return scores


def dimensions_of(offsets):
    """A simplex or a symmetric matrix has fewer than it has elements."""
    table = offsets.reshape(-1, offsets[0, 0].size)
    return table.shape[1] if table.shape[1] > 20 else np.linalg.matrix_rank(table, tol=1e-9)


@pytest.mark.parametrize("build", CLASSICS)
def test_classic_models_recover_their_parameters_with_the_right_spread(build):
    m, truths = build(np.random.default_rng(1))
    result = hs.sample(m, rng=1, threads=1)
    assert result.log_density[0] == pytest.approx(m.log_density({k: result[k][0] for k in result}))
    draws = {name: result[name] for name in result}
    for name, truth in truths.items():
        errors = draws[name].mean(axis=(0, 1)) - truth
        assert np.all(abs(errors) < 4.5 * draws[name].std(axis=(0, 1))), name
    assert_plausible(stretch_scores(m, draws))


@pytest.mark.parametrize("width", [0.85, 1.2])
@pytest.mark.parametrize("build", [survival, covariance, orange_trees])
def test_classic_posterior_of_the_wrong_spread_is_caught(build, width):
    m, _ = build(np.random.default_rng(1))
    result, draws = hs.sample(m, rng=1, threads=1), {}
    for name in result:
        centre = result[name].mean(axis=(0, 1))
        draws[name] = centre + width * (result[name] - centre)
    scores = stretch_scores(m, draws).values()
    assert np.isfinite(list(scores)).all()
    assert p_value(scores) < FALSE_ALARM
