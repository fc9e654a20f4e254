"""NumPy log densities through `hs.sample`, beside the strongest peer on each.

    python bench/traced.py [line] [gauss100] [logistic] [--no-peers]

Times are CPU seconds on one thread, and ESS is ArviZ's bulk ESS of the worst coordinate. Our time
is the whole call, with tracing, warm-up and diagnostics. A peer's is its sampling phase alone, with
an expert's settings. Cold is from defining the model to an ESS of 1000. The peers are emcee,
blackjax (with jax and optax) and nutpie (with numba); one that is not installed is skipped.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_multi_thread_eigen=false "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)

import arviz
import numpy as np

import hastings as hs

COLD_ESS = 1000


@dataclass
class Workload:
    log_density: Callable  # As a user writes it in NumPy.
    start: np.ndarray
    ess: int  # For the long run.
    peer: Callable  # Gives its draws, the seconds that they took, and the seconds before them.
    peer_name: str
    emcee_steps: int = 0  # Where emcee has the best cold time: enough to reach COLD_ESS.


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def least_ess(draws):
    return min(arviz.ess(np.ascontiguousarray(column)) for column in np.moveaxis(draws, -1, 0))


def import_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def time_jax_chains(step, states, steps):
    """`step(key, states)` moves all the chains. Compilation is timed apart."""
    jax = import_jax()

    def advance(states, key):
        states = step(key, states)
        return states, states.position

    keys = jax.random.split(jax.random.key(2), steps)
    run = jax.jit(lambda states: jax.lax.scan(advance, states, keys)[1])
    compiled, compiling = timed(lambda: run.lower(states).compile())
    draws, seconds = timed(lambda: compiled(states).block_until_ready())
    return np.swapaxes(np.asarray(draws), 0, 1), seconds, compiling


def for_each_chain(step, chains):
    jax = import_jax()
    return lambda key, states: jax.vmap(step)(jax.random.split(key, chains), states)[0]


def line():
    rng = np.random.default_rng(123)
    x, error = np.sort(10 * rng.random(50)), 0.1 + 0.5 * rng.random(50)
    y = -0.9594 * x + 4.294
    y = y + np.abs(0.534 * y) * rng.normal(size=50) + error * rng.normal(size=50)

    def log_density(theta):
        m, b, log_f = theta
        if not (-5 < m < 0.5 and 0 < b < 10 and -10 < log_f < 1):
            return -np.inf
        model = m * x + b
        variance = error**2 + model**2 * np.exp(2 * log_f)
        return -0.5 * np.sum((y - model) ** 2 / variance + np.log(variance))

    start = np.array([-1.0, 4.5, -0.7])

    def peer():
        """A random walk, given the posterior's covariance and exact starts for nothing."""
        import blackjax

        jax = import_jax()
        low, high = np.array([-5, 0, -10]), np.array([0.5, 10, 1])

        def density(theta):
            model = theta[0] * x + theta[1]
            variance = error**2 + model**2 * jax.numpy.exp(2 * theta[2])
            value = -0.5 * ((y - model) ** 2 / variance + jax.numpy.log(variance)).sum()
            return jax.numpy.where(((low < theta) & (theta < high)).all(), value, -np.inf)

        known = hs.sample(log_density, start, ess=5000, rng=0)["x"].reshape(-1, 3)
        root = 2.38 / np.sqrt(3) * np.linalg.cholesky(np.cov(known.T))
        walk = blackjax.normal_random_walk(density, jax.numpy.asarray(root))
        states = jax.vmap(walk.init)(rng.choice(known, 64))
        return time_jax_chains(for_each_chain(walk.step, 64), states, 20_000)

    return Workload(log_density, start, 300_000, peer, "BlackJAX random walk", 450)


def gauss100():
    scales, index = np.geomspace(0.1, 10, 100), np.arange(100)
    precision = np.linalg.inv(0.9 ** np.abs(index[:, None] - index) * np.outer(scales, scales))

    def peer():
        import numba
        from nutpie import sample
        from nutpie.compiled_pyfunc import from_pyfunc

        @numba.njit
        def with_gradient(x):
            gradient = -(precision @ x)
            return 0.5 * x @ gradient, gradient

        def run(draws):
            model = from_pyfunc(
                100,
                lambda: with_gradient,
                lambda *_: lambda x: {"x": x},
                [np.dtype(float)],
                [(100,)],
                ["x"],
            )
            options = {"low_rank_modified_mass_matrix": True, "progress_bar": False}
            return sample(model, draws=draws, tune=400, chains=1, cores=1, seed=1, **options)

        _, cold = timed(lambda: run(10))
        _, tuning = timed(lambda: run(10))
        trace, seconds = timed(lambda: run(20_000))
        return np.asarray(trace.posterior["x"]), seconds - tuning, cold

    return Workload(
        lambda x: -0.5 * x @ precision @ x, np.ones(100), 50_000, peer, "nutpie, low rank"
    )


def logistic():
    rng, index = np.random.default_rng(1), np.arange(25)
    design = rng.multivariate_normal(np.zeros(25), 0.5 ** np.abs(index[:, None] - index), 1000)
    y = 1.0 * (rng.random(1000) < 1 / (1 + np.exp(-design @ rng.normal(0, 0.5, 25))))

    def density(numpy):
        def log_density(beta):
            eta = design @ beta
            return y @ eta - numpy.logaddexp(0, eta).sum() - 0.5 * beta @ beta / 2.5**2

        return log_density

    def peer():
        import blackjax
        import optax

        jax = import_jax()
        log_density = density(jax.numpy)

        def tune():
            adaptation = blackjax.chees_adaptation(log_density, 64)
            starts = rng.normal(0, 0.1, (64, 25))
            return jax.block_until_ready(
                adaptation.run(jax.random.key(1), starts, 0.05, optax.adam(0.25), 500)[0]
            )

        (states, parameters), tuning = timed(tune)
        step = blackjax.dynamic_hmc(log_density, **parameters).step
        draws, seconds, compiling = time_jax_chains(for_each_chain(step, 64), states, 600)
        return draws, seconds, tuning + compiling

    return Workload(density(np), np.zeros(25), 50_000, peer, "BlackJAX ChEES", 2000)


def emcee_cold(workload):
    """With its best move, a start at the answer and a short burn-in, scaled to COLD_ESS."""
    import emcee

    known = hs.sample(workload.log_density, workload.start, rng=0)["x"]
    dim = len(workload.start)
    walkers = np.random.default_rng(0).choice(
        np.unique(known.reshape(-1, dim), axis=0), max(32, 2 * dim + 14), replace=False
    )
    sampler = emcee.EnsembleSampler(
        len(walkers), dim, workload.log_density, moves=emcee.moves.DEMove()
    )
    _, seconds = timed(lambda: sampler.run_mcmc(walkers, workload.emcee_steps))
    return seconds * COLD_ESS / least_ess(np.swapaxes(sampler.get_chain(), 0, 1))


def report(name, workload, with_peers):
    def run(ess, seed):
        return timed(
            lambda: hs.sample(workload.log_density, workload.start, ess=ess, rng=seed, threads=1)
        )

    cold = run(COLD_ESS, 0)[1]
    runs = [run(workload.ess, seed) for seed in (1, 2, 3)]
    rates = sorted(least_ess(result["x"]) / seconds for result, seconds in runs)
    traced = "traced" if runs[0][0].plan.traced else "NOT traced"
    print(f"{name}: {rates[1]:,.0f} ESS/s ({rates[0]:,.0f} to {rates[2]:,.0f}); ", end="")
    print(f"cold {cold:.3f} s; {traced}", flush=True)
    if not with_peers:
        return
    try:
        draws, seconds, before = workload.peer()
        rate = least_ess(draws) / seconds
        print(f"  {workload.peer_name}: {rate:,.0f} ESS/s; cold {before + COLD_ESS / rate:.3f} s")
        print(f"  ours is {rates[1] / rate:.1f} times as fast")
    except ImportError as error:
        print(f"  {workload.peer_name}: skipped, {error.name} is not installed")
    try:
        if workload.emcee_steps:
            print(f"  emcee: cold {emcee_cold(workload):.3f} s")
    except ImportError:
        print("  emcee: skipped, it is not installed")


def report_a_thousand_dimensions():
    scales = np.geomspace(0.1, 10, 1000)

    def log_gammas(x):
        return np.sum(2 * x / scales - np.exp(x / scales))

    result, seconds = timed(lambda: hs.sample(log_gammas, np.ones(1000), rng=1, threads=1))
    print(
        f"1000 log-gamma coordinates: {seconds:.2f} s and {result.evaluations:,} evaluations; "
        f"converged: {result.converged}"
    )


def main():
    workloads = {"line": line, "gauss100": gauss100, "logistic": logistic}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=", ".join(workloads))
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.names or workloads:
        if name not in workloads:
            parser.error(f"{name} is not one of {', '.join(workloads)}")
        report(name, workloads[name](), not arguments.no_peers)
    if not arguments.names:
        report_a_thousand_dimensions()


if __name__ == "__main__":
    main()
