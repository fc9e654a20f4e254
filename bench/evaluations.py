"""Evaluations of a black box to an effective sample size of 1000, warm-up included.

emcee gets the better of its two main moves, and a burn-in chosen in hindsight.
"""

import importlib.util

import numpy as np

import hastings as hs


def regression(columns):
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(100), rng.normal(5, 2, (100, columns - 1))])
    response = design @ rng.normal(0, 3, columns) + rng.normal(0, 4, 100)

    def log_density(x):
        if x[-1] <= 0:
            return -np.inf
        return -100 * np.log(x[-1]) - 0.5 * np.sum((response - design @ x[:-1]) ** 2) / x[-1] ** 2

    return log_density, np.append(np.zeros(columns), 1.0)


def eight_schools():
    """The data are from Rubin (1981)."""
    effects, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])

    def log_density(x):
        mu, tau, z = x[0], x[1], x[2:]
        if tau <= 0:
            return -np.inf
        prior = -0.5 * (mu / 5) ** 2 - np.log1p((tau / 5) ** 2) - 0.5 * z @ z
        return prior - 0.5 * np.sum(((effects - mu - tau * z) / errors) ** 2)

    return log_density, np.ones(10)


def skewed(dim):
    return lambda x: np.sum(2 * x - np.exp(x)), np.zeros(dim)


def ours(log_density, start, seed):
    result = hs.sample(hs.Target(log_density, trace=False), start, rng=seed)
    return result.evaluations if result.converged else np.inf


def theirs(log_density, start, move, budget=300_000):
    import emcee

    walkers = max(16, 2 * len(start) + 2)
    ball = start + 0.01 * np.random.default_rng(1).standard_normal((walkers, len(start)))
    sampler = emcee.EnsembleSampler(
        walkers, len(start), log_density, moves=getattr(emcee.moves, move)()
    )
    sampler.run_mcmc(
        emcee.State(ball, random_state=np.random.RandomState(1).get_state()), budget // walkers
    )
    draws = sampler.get_chain().swapaxes(0, 1)
    costs = []
    for burn_in in (np.geomspace(0.01, 0.5, 8) * draws.shape[1]).astype(int):
        ess = hs.diagnostics.mixing(draws[:, burn_in:]).ess_bulk.min()
        costs.append(walkers * (burn_in + (draws.shape[1] - burn_in) * 1000 / ess))
    return min(costs)


if __name__ == "__main__":
    cases = {
        "regression, d = 4": regression(3),
        "regression, d = 9": regression(8),
        "eight schools, d = 10": eight_schools(),
        "skewed, d = 20": skewed(20),
    }
    for name, case in cases.items():
        mine = np.median([ours(*case, seed) for seed in range(9)])
        if importlib.util.find_spec("emcee") is None:
            print(f"{name}: {mine:,.0f}; emcee skipped, as it is not installed")
            continue
        best = min(theirs(*case, move) for move in ("StretchMove", "DEMove"))
        print(f"{name}: {mine:,.0f}, emcee {best:,.0f}: {best / mine:.1f}x", flush=True)
