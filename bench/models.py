"""Effective draws per CPU second on four models, and the time to build a large one.

    python bench/models.py [james_stein glmm mixture spike_slab scaling]

Times are of the whole `sample` call on one thread. A cold time adds the model's definition, and
runs to an effective sample size of 1000. `model_peers.py` runs other samplers on the same data.
"""

import sys
import time
import tracemalloc

import numpy as np

import hastings as hs
from timing import best_seconds


def james_stein_data(rng, groups=1000):
    return {"y": rng.normal(rng.normal(0, 2, groups))}


def james_stein(y):
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=1000))
    variance = m.latent("A", hs.InverseGamma(2, scale=2))
    theta = m.latent("theta", hs.Normal(mu, variance=variance), shape=len(y))
    m.observe("y", hs.Normal(theta, sd=1), y)
    m.derive("ten", theta[:10])
    return m, ["mu", "A", "ten"]


def glmm_data(rng):
    group, x = np.repeat(np.arange(200), 10), rng.normal(size=(2000, 3))
    y = rng.poisson(np.exp(0.5 + x @ [0.3, -0.2, 0.1] + rng.normal(0, 0.5, 200)[group]))
    return {"y": y, "x": x, "group": group}


def glmm(y, x, group):
    m = hs.Model()
    intercept = m.latent("intercept", hs.Normal(0, sd=5))
    slopes = m.latent("slopes", hs.Normal(0, sd=5), shape=3)
    sd = m.latent("sd", hs.HalfNormal(sd=1))
    effects = m.latent("effects", hs.Normal(0, sd=sd), shape=200)
    m.observe("y", hs.Poisson(log_rate=intercept + x @ slopes + effects[group]), y)
    return m, ["intercept", "slopes", "sd"]


def mixture_data(rng):
    return {"y": rng.normal(rng.choice([-3, 0, 3], 1000))}


def mixture(y):
    m = hs.Model()
    mu = m.latent("mu", hs.Normal(0, sd=10), shape=3)
    precision = m.latent("precision", hs.Gamma(2, rate=2), shape=3)
    weights = m.latent("weights", hs.Dirichlet(np.ones(3)))
    label = m.latent("label", hs.Categorical(p=weights), shape=len(y))
    m.factor("ordered", np.where(mu[:-1] < mu[1:], 0, -np.inf))
    m.observe("y", hs.Normal(mu[label], precision=precision[label]), y)
    return m, ["mu", "precision", "weights"]


def spike_slab_data(rng):
    x = rng.normal(size=(200, 100))
    return {"y": rng.normal(x[:, :5] @ [1, -1, 1, -1, 1]), "x": x}


def spike_slab(y, x):
    m = hs.Model()
    included = m.latent("included", hs.Bernoulli(p=0.05), shape=100)
    effects = m.latent("effects", hs.Normal(0, sd=1), shape=100)
    precision = m.latent("precision", hs.Gamma(1, rate=1))
    m.observe("y", hs.Normal(x @ (included * effects), precision=precision), y)
    m.derive("real", (included * effects)[:5])
    return m, ["precision", "real"]


WORKLOADS = {
    "james_stein": (james_stein, james_stein_data),
    "glmm": (glmm, glmm_data),
    "mixture": (mixture, mixture_data),
    "spike_slab": (spike_slab, spike_slab_data),
}


def least_ess(draws):
    return hs.Summary(range(draws.shape[-1]), draws, [])["ess_bulk"].min()


def rate(model, scored, keep, seed):
    start = time.process_time()
    result = hs.sample(model, ess=5000, keep=keep, rng=seed, threads=1)
    seconds = time.process_time() - start
    draws = np.concatenate([np.atleast_3d(result[variable]) for variable in scored], axis=-1)
    return least_ess(draws) / seconds if result.converged else np.nan


def measure(name, seeds=range(1, 4)):
    """Medians over the seeds. A run that does not converge makes them NaN."""
    build, simulate = WORKLOADS[name]
    data = simulate(np.random.default_rng(1))
    model, scored = build(**data)
    runs = [lambda seed=seed: hs.sample(build(**data)[0], rng=seed, threads=1) for seed in seeds]
    line = f"{name:12} cold {np.median(best_seconds(*runs, rounds=1)):6.3f} s"
    for label, keep in [("all kept", None), ("scored kept", scored)]:
        line += f"; {label} {np.median([rate(model, scored, keep, s) for s in seeds]):8,.0f} ESS/s"
    print(line, flush=True)


def scaling():
    for groups in (10**3, 10**4, 10**5, 10**6):
        data = james_stein_data(np.random.default_rng(1), groups)
        tracemalloc.start()
        start = time.process_time()
        model, _ = james_stein(**data)
        hs.sample(model, chains=1, draws=1, warmup=0, rng=1, threads=1)
        seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{groups:9,} latents: {seconds:.3f} s and {peak / 1e6:.1f} MB to the first draw")


if __name__ == "__main__":
    for name in sys.argv[1:] or [*WORKLOADS, "scaling"]:
        scaling() if name == "scaling" else measure(name)
