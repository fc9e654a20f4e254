"""emcee, from a small ball around the start. Its burn-in is chosen later, in hindsight."""

from collections.abc import Callable

import emcee
import numpy as np

from bench.harness import Run, timed
from bench.workloads.black_boxes import BlackBox
from bench.workloads.functions import Line


def _run(
    function: Callable, start: np.ndarray, walkers: int, steps: int, seed: int, **options: object
) -> Run:
    ball = np.random.default_rng(seed).normal(start, 0.1, (walkers, len(start)))
    state = emcee.State(ball, random_state=np.random.RandomState(seed).get_state())
    sampler = emcee.EnsembleSampler(walkers, len(start), function, **options)
    _, seconds = timed(sampler.run_mcmc, state, steps)
    draws = sampler.get_chain().swapaxes(0, 1)
    return Run(draws, seconds, evaluations=walkers * steps, needs_burn_in=True)


def _black_box(workload: BlackBox, seed: int, move: emcee.moves.Move) -> Run:
    """Few walkers, since each must pay for the burn-in."""
    walkers = max(16, 3 * len(workload.start))
    return _run(workload.log_density, workload.start, walkers, 120_000 // walkers, seed, moves=move)


def stretch(workload: BlackBox, seed: int) -> Run:
    return _black_box(workload, seed, emcee.moves.StretchMove())


def differential(workload: BlackBox, seed: int) -> Run:
    return _black_box(workload, seed, emcee.moves.DEMove())


def vectorised(workload: Line, seed: int) -> Run:
    options = {"moves": emcee.moves.DEMove(), "vectorize": True}
    return _run(workload.log_densities, workload.start, 128, 1000, seed, **options)
