"""Random small models. Each recipe adds variables, `y` last, and names the updates it expects."""

import numpy as np

import hastings as hs


def scrambled(x, rng, size=6):
    """A random affine function of a vector, of the kinds that mislead a search for conjugacy."""
    n = len(x)
    x = [x, x[::-1], np.roll(x, 1), np.concatenate([x[1:], x[:1]]), np.cumsum(x)][rng.integers(5)]
    x = x[rng.integers(n, size=size)]
    if rng.random() < 0.3:
        x = np.where(rng.random(size) < 0.7, x, 0.5)
    return x * np.append(1.0, rng.choice([1, 0, -2, 0.5], size - 1)) + rng.choice([0, 1.5])


def hierarchy(m, rng):
    mu, tau = m.latent("mu", hs.Normal(1, sd=1)), m.latent("tau", hs.Gamma(3, rate=2))
    theta = m.latent("theta", hs.Normal(mu, precision=tau), shape=14)
    variance = m.latent("variance", hs.InverseGamma(4, scale=3))
    m.latent("y", hs.Normal(scrambled(theta, rng, 20), variance=variance * rng.uniform(1, 2, 20)))
    return "Conjugate gamma", "Interweaving (Conjugate normal)", "Interweaving (Metropolis)"


def regression(m, rng):
    a, b = (
        m.latent("a", hs.Normal(0, sd=1)),
        m.latent("b", hs.MultivariateNormal([1, 0, 0], cov=np.eye(3) + 0.5)),
    )
    sd = m.latent("sd", hs.Gamma(4, rate=4), shape=2)
    x = np.column_stack([np.ones(6), rng.normal(size=(6, 2))])
    m.latent("y", hs.Normal(a + x @ b + scrambled(b, rng), sd=sd[rng.permutation(6) % 2]))
    m.latent("k", hs.Poisson(rate=2), shape=2)
    return "Joint normal", "Metropolis"


def counts(m, rng):
    rate = m.latent("rate", hs.Exponential(rate=0.5))
    each = m.latent("each", hs.Gamma(2, rate=rate), shape=3)
    switch = m.latent("switch", hs.DiscreteUniform(low=-2, high=6))
    mean = np.where(np.arange(6) < switch, each[rng.integers(3, size=6)] * rng.uniform(1, 2, 6), 2)
    m.latent("y", hs.Exponential(rate=mean))
    return "Conjugate gamma", "Enumeration"


def proportions(m, rng):
    p = m.latent("p", hs.Beta(2, rng.uniform(1, 3, 3)))
    weights = m.latent("weights", hs.Dirichlet([1, 2, 0.7]))
    z = m.latent("z", hs.Categorical(p=weights), shape=4)
    m.latent("y", hs.Binomial(n=rng.integers(1, 9, 4), p=p[::-1][z]))
    return "Conjugate beta", "Conjugate Dirichlet", "Enumeration"


def mixture(m, rng):
    mu, tau = (
        m.latent("mu", hs.Normal([-1, 1], sd=1)),
        m.latent("tau", hs.Gamma(3, rate=3), shape=2),
    )
    z = m.latent("z", hs.Bernoulli(logit=rng.normal(size=4)))
    rows = rng.integers(4, size=6)
    m.latent("y", hs.Normal(mu[z[rows]], precision=tau[z[rows]]))
    return "Conjugate normal", "Conjugate gamma", "Enumeration"


def hidden_chain(m, rng):
    table = m.latent("table", hs.Dirichlet([1, 2]), shape=(2, 2))
    z = [m.latent("z0", hs.Bernoulli(p=0.3))]
    for t in range(1, 4):
        z.append(m.latent(f"z{t}", hs.Categorical(p=table[z[-1], :])))
    m.latent("y", hs.Normal(hs.constant(rng.normal(0, 2, 2))[np.stack(z)], sd=1))
    return "Conjugate Dirichlet", "Enumeration"


def lattice(m, rng):
    x, z = m.latent("x", hs.Laplace(0, scale=1), shape=12), m.latent("z", hs.Bernoulli(p=0.4), 12)
    m.latent("y", hs.Normal(np.diff(x) + rng.uniform(1, 2) * z[1:] * z[:-1], sd=0.7))
    return "Metropolis", "Enumeration in 2 colours"


def mixed_effects(m, rng):
    a, sd = m.latent("a", hs.Normal(0, sd=1), shape=2), m.latent("sd", hs.Uniform(low=0.2, high=2))
    b, group = m.latent("b", hs.Normal(0, sd=sd), shape=13), np.arange(26) // 2
    predictor = a[0] + a[1] * rng.normal(size=13)[group] + b[group]
    m.latent("y", hs.Normal(predictor, sd=1))
    return "Recentring (Joint normal)", "Interweaving (Metropolis)"


def standardised(m, rng):
    a, tau = m.latent("a", hs.Normal(0, sd=1)), m.latent("tau", hs.Gamma(3, rate=2))
    effects = m.latent("standard", hs.StudentT(5), shape=13) * (1 / np.sqrt(tau))
    m.latent("y", hs.Normal(a + effects[rng.permutation(52) % 13], sd=1))
    return "Recentring (Metropolis)", "Interweaving (Metropolis)"


def long_counts(m, rng):
    """Long enough for walks to work on sufficient statistics."""
    sd = m.latent("sd", hs.Uniform(low=0.2, high=1))
    b = m.latent("b", hs.Normal(0, sd=sd), shape=4)
    m.latent("y", hs.Poisson(log_rate=rng.normal(size=40) + b[rng.permutation(40) % 4]))
    return "Metropolis", "Interweaving (Metropolis)"


def selection(m, rng):
    included = m.latent("included", hs.Bernoulli(p=rng.uniform(0.2, 0.7, 3)))
    effects = m.latent("effects", hs.Normal(rng.normal(size=3), sd=rng.uniform(0.5, 2, 3)))
    tau, x = m.latent("tau", hs.Gamma(3, rate=2)), rng.normal(size=(5, 3)) + 1
    m.latent("y", hs.Normal(0.5 + x @ (effects * included), precision=tau))
    return "Indicators with their effects", "Conjugate gamma"


def logistic_selection(m, rng):
    included = m.latent("included", hs.Bernoulli(p=rng.uniform(0.2, 0.7, 3)))
    effects = m.latent("effects", hs.StudentT(5, rng.normal(size=3), scale=2))
    x = (rng.normal(size=(6, 3)) + 1) * (rng.random((6, 3)) < 0.6)
    m.latent("y", hs.Logistic(x @ (included * effects), scale=1))
    return ("Indicators with their effects (Metropolis)",)


def items(m, rng):
    ability, hardness = (
        m.latent("a", hs.Laplace(0, scale=1), 5),
        m.latent("b", hs.Normal(1, sd=1), 3),
    )
    slopes = m.latent(
        "slopes", hs.Gamma(4, rate=4) if (plain := rng.random() < 0.5) else hs.Normal(0, sd=0.5), 3
    )
    mean = (slopes if plain else np.exp(slopes)) * (ability[:, None] - hardness)
    m.latent("y", hs.Logistic(mean, scale=0.5))
    return "Shifting (Metropolis)", "Stretching (Metropolis)"


def many_counts(m, rng):
    """Long enough for walks to share their totals, and for predictors to be projected."""
    sd, slope = (
        m.latent("sd", hs.Uniform(low=0.2, high=1)),
        m.latent("slope", hs.Normal(0, sd=0.3), 2),
    )
    b = m.latent("b", hs.Normal(0, sd=sd), shape=4)
    m.latent(
        "y", hs.Exponential(rate=np.exp(rng.normal(size=(210, 2)) @ slope + b[np.arange(210) % 4]))
    )
    return "Metropolis", "Interweaving (Metropolis)"


def bounds(m, rng):
    low, high = np.array([0, -np.inf, -1, -np.inf]), np.array([np.inf, 1, 2, np.inf])
    x = m.latent("x", hs.Truncated(hs.Normal(rng.normal(size=4), sd=1), low=low, high=high))
    shifted = m.latent("shifted", hs.Gamma(3, rate=2), shape=4)
    n = m.latent("n", hs.Poisson(rate=3), shape=4)
    m.latent("y", hs.Normal(x + n, precision=shifted + 1))
    return ("Metropolis",)


def anything(m, rng):
    """Five variables, whose parameters are random functions of the earlier ones."""
    reals, positives, fractions, flags = [], [], [], []

    def some(pool, n, otherwise):
        if not pool or rng.random() < 0.2:
            return otherwise
        values, way = pool[rng.integers(len(pool))], rng.integers(4)
        if way == 0 and flags:
            k = flags[-1][rng.integers(len(flags[-1]), size=n)]
            return values[k] if len(values) > 1 else np.where(k == 1, values[0], otherwise)
        return values[rng.integers(len(values), size=None if way == 1 else n)]

    def real(n):
        a = some(reals, n, 0.3)
        return [a, a + some(reals, n, 1), a * some(flags, n, 1), np.tanh(a)][rng.integers(4)]

    def positive(n):
        a = some(positives, n, 1.5)
        return [a, 2 * a, a * some(positives, n, 1), 1 / a, a + 1][rng.integers(5)]

    for k in range(5):
        n = rng.choice([1, 2, 3, 5])
        pool, dist = [
            (reals, hs.Normal(real(n), sd=positive(n))),
            (reals, hs.Normal(real(n), variance=positive(n))),
            (positives, hs.Gamma(5, rate=4 * positive(n))),
            (positives, hs.InverseGamma(5, scale=4 * positive(n))),
            (fractions, hs.Beta(2, 1 + positive(n))),
            (flags, hs.Bernoulli(p=some(fractions, n, 0.4))),
        ][rng.integers(6)]
        pool.append(m.latent(f"v{k}", dist, n))
    n = rng.choice([1, 4, 40])
    m.latent("y", hs.Normal(real(n), precision=positive(n)), n)
    return ()


RECIPES = [
    hierarchy,
    regression,
    counts,
    proportions,
    mixture,
    hidden_chain,
    lattice,
    mixed_effects,
    standardised,
    long_counts,
    many_counts,
    selection,
    logistic_selection,
    items,
    bounds,
]


def built(recipe, seed):
    m = hs.Model()
    return m, recipe(m, np.random.default_rng(seed))
