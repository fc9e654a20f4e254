"""The benchmark's checks can fail, its sums are right, and its rivals sample what we do."""

import math

import numpy as np
import pytest
from scipy import optimize

import hastings as hs
from bench import report, scoring
from bench.harness import Run, isolated
from bench.peers import gradients
from bench.versus.__main__ import faults
from bench.versus.matches import MATCHES, OURS, Match, Sampler
from bench.versus.scores import Score, score
from bench.versus.tables import tables
from bench.workloads.everyday import EVERYDAY
from bench.workloads.functions import Gauss100, Line, Logistic
from bench.workloads.models import Glmm, Mixture


def normals(seed, shape=(4, 2000, 3)):
    return np.random.default_rng(seed).normal(size=shape)


def gap(first, second):
    return scoring.disagreement(scoring.moments(first), scoring.moments(second))


def test_draws_of_one_law_agree_even_if_autocorrelated():
    assert gap(normals(1), normals(2)) < scoring.MOST_ERRORS
    assert gap(normals(1), np.repeat(normals(2, (4, 100, 3)), 50, axis=1)) < scoring.MOST_ERRORS


@pytest.mark.parametrize(("shift", "scale"), [(0.15, 1), (0, 1.12), (np.nan, 1)])
def test_one_wrong_mean_or_spread_disagrees(shift, scale):
    wrong = normals(2) * [1, 1, scale] + [0, 0, shift]
    distance = gap(normals(1), wrong)
    assert distance > scoring.MOST_ERRORS
    assert list(faults([Score("line", "peer", 1, None, rate=1, disagreement=distance)]))


def test_burn_in_drops_the_approach_and_refuses_a_stuck_chain():
    draws = normals(1)
    draws[:, :200] += 10
    assert 200 <= scoring.best_burn_in(draws) < 400
    draws[0] += 10
    assert scoring.best_burn_in(draws) is None


def test_a_peer_stops_at_the_cold_ess_and_we_pay_for_everything():
    run, match = Run(normals(1), seconds=8, before=2, evaluations=8000), MATCHES["kidiq"]
    ours, theirs = (score("kidiq", match, name, 1, run)[0] for name in (OURS, "peer"))
    assert ours.evaluations == 8000
    assert (theirs.evaluations, theirs.cold) == pytest.approx((1000, 3), rel=0.15)


def test_our_failure_to_converge_scores_nothing_and_is_a_fault():
    failed, moments = score("line", MATCHES["line"], OURS, 1, Run(normals(1), 1, converged=False))
    assert (failed.rate, failed.cold, moments) == (0, math.inf, None)
    assert list(faults([failed]))


def test_tables_judge_against_the_best_peer_and_name_what_was_skipped():
    absent = Sampler("absent", "", packages=("no_such_package",))
    matches = {
        "a": Match(Line, "ess", 5, "", [Sampler("slow", ""), Sampler("fast", ""), absent]),
        "b": Match(Line, "ess", 5, "", [absent]),
    }
    rates = {("a", OURS): 8000, ("a", "slow"): 1000, ("a", "fast"): 2000, ("b", OURS): 1000}
    scores = [Score(*key, 1, 100, rate, cold=1000 / rate) for key, rate in rates.items()]
    speed, cold, samplers = tables(scores, matches)
    assert speed.rows[0][2:] == ["fast", "2.00", "4.00×", "5×, **missed**"]
    assert cold.rows[0][2:] == ["fast", "500", "4.00×", "2×, met"]
    assert speed.rows[1][2] == "skipped"
    assert speed.rows[2][0] == "Geometric mean of 1"
    assert "skipped: needs no_such_package" in str(samplers)


def test_pasting_replaces_only_the_measured_tables():
    def slot(name, text):
        return f"<!-- table: {name} -->\n{text}\n<!-- end -->\n"

    page = slot("a", "old") + "prose\n" + slot("b", "old")
    assert report.pasted(page, slot("b", "new")) == slot("a", "old") + "prose\n" + slot("b", "new")
    with pytest.raises(ValueError, match="no slot"):
        report.pasted(page, slot("c", "new"))


def test_a_measurement_has_its_own_process_and_memory():
    held = np.ones(40_000_000)
    assert isolated("bench.harness:peak_megabytes") < held.nbytes / 1e6


@pytest.mark.parametrize("kind", [Gauss100, Logistic, Glmm, Mixture])
def test_the_peers_gradients_are_right(kind):
    form = gradients.of(kind())
    point = np.random.default_rng(1).normal(form.start, 0.1)
    value, slope = form.arrays(point)
    numerical = optimize.approx_fprime(point, lambda q: form.arrays(q)[0], 1e-7)
    np.testing.assert_allclose(slope, numerical, rtol=1e-3, atol=1e-2)
    if form.loops:
        filled = np.empty_like(point)
        assert form.loops(point, filled) == pytest.approx(value)
        np.testing.assert_allclose(filled, slope)


@pytest.mark.parametrize("kind", EVERYDAY)
def test_the_forms_of_an_everyday_workload_are_one_posterior(kind):
    rng = np.random.default_rng(1)
    workload = kind(kind.sizes[0], rng)
    points = rng.normal(workload.start, 0.1, (4, len(workload.start)))
    plain = [workload.log_density(point, *workload.data) for point in points]
    np.testing.assert_allclose(workload.log_densities(points, *workload.data), plain)

    workload.model(model := hs.Model(), *workload.data)
    with pytest.warns(hs.ConvergenceWarning):
        result = hs.sample(model, chains=4, draws=1, warmup=0, rng=1)
    states = np.hstack([result[name].reshape(4, -1) for name in result])
    constants = result.log_density[:, 0] - workload.log_densities(states, *workload.data)
    np.testing.assert_allclose(constants, constants[0], atol=1e-6)
