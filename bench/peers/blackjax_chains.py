"""BlackJAX: 64 chains under `vmap`, in one compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import blackjax
import jax
import numpy as np
import optax
from scipy import optimize

from bench.harness import Run, timed
from bench.workloads.functions import Line, Logistic

CHAINS = 64


def _run(step: Callable, states: Any, steps: int, seed: int, before: float = 0.0) -> Run:
    """`step(key, state, number)` moves one chain. All share the step's number."""

    def advance(states: Any, number: jax.Array) -> tuple[Any, jax.Array]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), CHAINS)
        states, _ = jax.vmap(step, (0, 0, None))(keys, states, number)
        return states, states.position

    loop = jax.jit(lambda states: jax.lax.scan(advance, states, np.arange(steps))[1])
    compiled, compiling = timed(lambda: loop.lower(states).compile())
    draws, seconds = timed(lambda: compiled(states).block_until_ready())
    return Run(np.asarray(draws).swapaxes(0, 1), seconds, before + compiling)


def random_walk(workload: Line, seed: int) -> Run:
    """Given the posterior's mode and curvature for nothing."""
    density = partial(workload.log_densities, numpy=jax.numpy)
    loss = optimize.minimize(lambda x: -workload.log_density(x), workload.start, method="Powell")
    cov = np.linalg.inv(-jax.jit(jax.hessian(density))(loss.x))
    starts = np.random.default_rng(seed).multivariate_normal(loss.x, cov, CHAINS)
    root = jax.numpy.asarray(2.38 / np.sqrt(len(cov)) * np.linalg.cholesky(cov))
    walk = blackjax.normal_random_walk(density, root)
    states = jax.jit(jax.vmap(walk.init))(starts)
    return _run(lambda key, state, _: walk.step(key, state), states, 15_000, seed)


def chees(workload: Logistic, seed: int) -> Run:
    """With a gradient by hand: XLA's `logaddexp` would take two thirds of the time."""

    @jax.custom_vjp
    def density(beta: jax.Array) -> jax.Array:
        return workload.with_gradient(beta, jax.numpy)[0]

    density.defvjp(lambda beta: workload.with_gradient(beta, jax.numpy), lambda g, by: (by * g,))

    def tune() -> Any:
        adaptation = blackjax.chees_adaptation(density, CHAINS, mass_matrix_estimation="diagonal")
        starts = np.random.default_rng(seed).normal(workload.start, 0.1, (CHAINS, 25))
        tuned, _ = adaptation.run(jax.random.key(seed + 1000), starts, 0.05, optax.adam(0.25), 500)
        return jax.block_until_ready(tuned)

    (states, tuned), tuning = timed(tune)
    kernel = blackjax.hmc.build_kernel()

    def step(key: jax.Array, state: Any, number: jax.Array) -> Any:
        # One length for all chains. With `dhmc` each has its own, and every leapfrog is masked.
        length = tuned["integration_steps_fn"](number, *tuned["integration_steps_params"])
        return kernel(key, state, density, tuned["step_size"], tuned["inverse_mass_matrix"], length)

    states = blackjax.mcmc.hmc.HMCState(states.position, states.logdensity, states.logdensity_grad)
    return _run(step, states, 500, seed, tuning)
