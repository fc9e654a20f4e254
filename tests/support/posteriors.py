"""Targets with known marginal laws, and the check that a result agrees with them."""

import numpy as np
from scipy import stats

import hastings as hs
from scores import assert_plausible, effective_size, levels_of, z_scores

# Five standard errors: under 1e-6 for each comparison, if the error bars are right.
SIGMAS = 5


BASEBALL = np.array(
    [395, 375, 355, 334, 313, 313, 291, 269, 247, 247, 224, 224, 224, 224, 224, 200, 175, 148]
) / 1000  # fmt: skip
BASEBALL_VARIANCE = 0.00434


def standard_normal(x):
    return -0.5 * x.dot(x)


def assert_mean(values, expected):
    """`values` is (chain, draw, ...)."""
    values = np.asarray(values, float)
    estimate = hs.diagnostics.mean(values)
    assert np.all(abs(estimate.value - expected) <= SIGMAS * estimate.error), (estimate, expected)


def assert_laws(draws, laws):
    """`draws` is (chain, draw, coordinate), and `laws` maps a coordinate to its law."""
    assert_plausible(
        {
            f"x[{i}], {name}": z
            for i, law in dict(laws).items()
            for name, z in z_scores(levels_of(draws[..., i], law), effective_size).items()
        }
    )


def assert_marginals(result, laws):
    """Convergence is what keeps the standard errors small, and so gives the test its power."""
    assert result.converged
    assert_laws(result["x"], laws)


def regression(design, response):
    """The log density of (coefficients, sigma) under the prior 1 / sigma, and their exact laws."""
    rows, columns = design.shape

    def log_density(x):
        if x[-1] <= 0:
            return -np.inf
        residuals = (response - design @ x[:-1]) / x[-1]
        return -0.5 * residuals @ residuals - (rows + 1) * np.log(x[-1])

    fit = np.linalg.lstsq(design, response, rcond=None)[0]
    spread = np.linalg.norm(response - design @ fit) / np.sqrt(rows - columns)
    errors = spread * np.linalg.norm(np.linalg.inv(np.linalg.qr(design)[1]), axis=1)
    return log_density, dict(enumerate(map(stats.t, [rows - columns] * columns, fit, errors)))


def correlated(dim, pairs):
    """Unit variances, and the given correlations."""
    cov = np.eye(dim)
    for (i, j), correlation in pairs.items():
        cov[i, j] = cov[j, i] = correlation
    return cov


PAIR = correlated(50, {(0, 1): 0.99})
STAR = correlated(50, {(0, j): 1 / 7.01 for j in range(1, 50)})
