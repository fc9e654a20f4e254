"""How far draws are from a law, in standard errors: of their mean, their squares and their tails.

Draws are first put on the scale of the law's distribution function, so every statistic has a known
distribution, even where the law has no mean. A Kolmogorov-Smirnov test is nearly blind to both
width and tails. `test_scores.py` measures the false alarms and the power of these.
"""

import numpy as np
from scipy import special, stats

import hastings as hs
from hastings.diagnostics import moments

FALSE_ALARM = 1e-4  # Per test.
TAILS = (0.05, 0.01, 0.001)


def levels_of(draws, law):
    """Uniform, if the draws follow the law."""
    levels = law.cdf(draws)
    if hasattr(law, "pmf"):
        levels -= law.pmf(draws) * np.random.default_rng(0).random(levels.shape)
    return levels


def independent(series):
    return series.size


def effective_size(series):
    """Of the mean of values (chain, draw). A size above their number is too noisy to rely on."""
    if series.dtype == bool:  # Its error has a floor, but its ranks are as good as the event.
        return np.minimum(hs.diagnostics.mixing(series).ess_bulk, series.size)
    _, error, deviation = moments(series, lambda: np.inf)
    return np.minimum((deviation / error) ** 2, series.size)


def z_scores(levels, size_of=independent):
    """Each is standard normal, or for counts a little narrower, if `levels` are uniform."""
    normal = special.ndtri(np.clip(levels, 1e-16, 1 - 1e-16))
    size = size_of(normal**2)
    found = {
        "mean": normal.mean() * np.sqrt(size_of(normal)),
        "square": special.ndtri(special.chdtr(size, size * np.mean(normal**2))),
        "median": _count_score(np.mean(levels < 0.5), 0.5, size_of(levels < 0.5)),
    }
    for side, distances in ("lower", levels), ("upper", 1 - levels):
        size = np.inf
        for tail in TAILS:
            # A few visits say little of their own length, and one further out is seldom shorter.
            size = min(size, size_of(distances < tail))
            found[f"{side} {tail:.1%}"] = _count_score(np.mean(distances < tail), tail, size)
    return found


def p_value(scores):
    """That any of these is as large as the largest, by Bonferroni's bound."""
    sizes = np.abs(list(scores))
    return 0.0 if np.isnan(sizes).any() else 2 * len(sizes) * stats.norm.sf(sizes.max())


def assert_plausible(scores):
    """`scores` maps names to z-scores. Fails right draws once in 1 / FALSE_ALARM times."""
    worst = sorted(scores.items(), key=lambda item: -abs(item[1]))[:4]
    assert p_value(scores.values()) > FALSE_ALARM, [f"{name}: z = {z:.1f}" for name, z in worst]


def independence_p_value(levels):
    """That independent rows are uniform in each column. A wrong conditional can leave every
    marginal right, so neighbouring columns are tested for dependence too."""
    levels = levels.reshape(len(levels), -1)
    normal = special.ndtri(levels)
    sums = special.ndtr((normal[:, 1:] + normal[:, :-1]) / np.sqrt(2))
    scores = []
    for column in np.hstack([levels, sums]).T:
        shape = stats.norm.isf(stats.kstest(column, "uniform", method="asymp").pvalue / 2)
        scores += [shape, *z_scores(column).values()]
    return p_value(scores)


def two_sample_p_value(first, second):
    """That each column has one law in two tables of independent rows. If so, the first table's
    ranks among all are a random choice of them."""
    ranks = stats.rankdata(np.vstack([first, second]), axis=0)
    count, total = len(first), len(ranks)
    levels = (ranks - 0.5) / total
    normal = special.ndtri(levels)
    tails = [side < tail for tail in TAILS[:2] for side in (levels, 1 - levels)]
    features = np.hstack([normal, normal**2, *tails])
    features = features[:, np.ptp(features, axis=0) > 0]
    errors = features.std(axis=0) * np.sqrt((total - count) / (total - 1) / count)
    shapes = stats.norm.isf(stats.ks_2samp(first, second, method="asymp").pvalue / 2)
    return p_value([*(features[:count].mean(axis=0) - features.mean(axis=0)) / errors, *shapes])


def _count_score(share, probability, size):
    """By the binomial law, whose tails are far from normal where few hits are expected."""
    hits = share * size
    as_few = special.betainc(size - hits, hits + 1, 1 - probability) if share < 1 else 1
    as_many = special.betainc(hits, size - hits + 1, probability) if share > 0 else 1
    return min(special.ndtri(as_few), 0) - min(special.ndtri(as_many), 0)
