import pickle

import numpy as np
import pytest
from scipy import special, stats

import hastings as hs
from posteriors import assert_marginals

RNG = np.random.default_rng(1)
MEAN, ROOT, POINTS = RNG.normal(size=6), RNG.normal(size=(6, 6)), RNG.normal(size=(11, 6))
COV = ROOT @ ROOT.T + np.eye(6)


@pytest.mark.parametrize("cov", [COV, np.diag(COV), np.diag(np.diag(COV)), 2.5])
def test_gaussian_and_student_match_scipy(cov):
    gaussian, student = hs.targets.Gaussian(MEAN, cov), hs.targets.StudentT(MEAN, cov, df=3.5)
    assert gaussian.log_density(POINTS) == pytest.approx(
        stats.multivariate_normal(MEAN, cov).logpdf(POINTS)
    )
    assert student.log_density(POINTS) == pytest.approx(
        stats.multivariate_t(MEAN, cov, 3.5).logpdf(POINTS)
    )


def test_mixture_matches_scipy():
    terms = [
        np.log(0.25) + stats.multivariate_normal(MEAN, COV).logpdf(POINTS * 30),
        np.log(0.75) + stats.multivariate_normal(-MEAN, 2).logpdf(POINTS * 30),
    ]
    mixture = hs.targets.GaussianMixture([MEAN, -MEAN], [COV, 2], [1, 3])
    assert mixture.log_density(POINTS * 30) == pytest.approx(np.logaddexp(*terms))


LAWS = [
    stats.norm(1, 2), stats.t(3, scale=2), stats.cauchy(-1), stats.logistic(), stats.laplace(2, 3),
    stats.gumbel_r(), stats.loggamma(c=0.5), stats.gamma(2.5, scale=3), stats.expon(1, 2),
    stats.invgamma(3), stats.lognorm(0.7, scale=2), stats.beta(2, b=0.8), stats.uniform(-1, 3),
]  # fmt: skip


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.dist.name)
def test_product_matches_scipy_up_to_a_constant(law):
    points, target = law.rvs(size=(20, 2), random_state=1), hs.targets.Product(law, 2)
    assert np.ptp(target.log_density(points) - law.logpdf(points).sum(axis=1)) < 1e-9
    assert target.log_density([law.support()[0] - 1, points[0, 0]]) == -np.inf


def test_product_of_different_laws_is_sampled():
    assert_marginals(hs.sample(hs.targets.Product(LAWS[3:9]), rng=1), enumerate(LAWS[3:9]))


def test_banana_and_funnel():
    x, norm = POINTS.T, stats.norm.logpdf
    banana = norm(x[0], 0, 2) + norm(x[1], -0.3 * (x[0] ** 2 - 4)) + norm(x[2:]).sum(axis=0)
    funnel = norm(x[0], 0, 3) + norm(x[1:], 0, np.exp(x[0] / 2)).sum(axis=0)
    assert np.ptp(hs.targets.Banana(6, curvature=0.3, scale=2).log_density(POINTS) - banana) < 1e-9
    assert np.ptp(hs.targets.Funnel(6).log_density(POINTS) - funnel) < 1e-9


@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_logistic_regression(size):
    rng = np.random.default_rng(2)
    design, y = size * rng.normal(size=(2501, 6)), rng.random(2501) < 0.4
    margins = np.where(y, 1, -1) * (POINTS @ design.T)
    expected = special.log_expit(margins).sum(axis=1) - 0.5 * (POINTS**2).sum(axis=1) / 4
    target = hs.targets.LogisticRegression(design, y, prior_sd=2)
    assert target.log_density(POINTS) == pytest.approx(expected, rel=1e-11)


def test_diagonal_gaussian_needs_no_matrix():
    assert hs.targets.Gaussian(np.zeros(10**6), 1 / (2 * np.pi)).log_density(
        np.zeros(10**6)
    ) == pytest.approx(0, abs=1e-5)


def test_builtin_pickles_after_use():
    target = hs.targets.Gaussian(MEAN, COV)
    assert target.log_density(MEAN) == pickle.loads(pickle.dumps(target)).log_density(MEAN)
