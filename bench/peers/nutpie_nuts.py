"""nutpie's NUTS with a low-rank metric: compiled for speed, or through NumPy for a quick start."""

from functools import partial
from typing import Any

import numpy as np
import nutpie
from nutpie.compile_pymc import CompiledPyMCModel
from nutpie.compiled_pyfunc import from_pyfunc

from bench.harness import Run, timed
from bench.peers import gradients
from bench.peers.gradients import Differentiable


def _run(
    model: Any, form: Differentiable, tune: int, draws: int, seed: int, compiling: float = 0.0
) -> Run:
    """nutpie has no clock, so its sampling time is that of a long run less that of one draw."""
    sample = partial(
        nutpie.sample,
        model,
        chains=1,
        cores=1,
        seed=seed,
        low_rank_modified_mass_matrix=True,
        mass_matrix_eigval_cutoff=1.5,
        target_accept=form.acceptance,
        save_warmup=False,
        progress_bar=False,
    )
    sample(tune=20, draws=1)  # Pays for imports.
    _, tuning = timed(sample, tune=tune, draws=1)
    trace, whole = timed(sample, tune=tune, draws=draws)
    return Run(form.scored(trace.posterior["x"].values), whole - tuning, compiling + tuning)


def through_numpy(workload: object, seed: int) -> Run:
    form = gradients.of(workload)
    model = from_pyfunc(
        len(form.start),
        lambda: form.arrays,
        lambda *_: lambda q: {"x": q[: form.stored].copy()},
        [np.dtype(float)],
        [form.start[: form.stored].shape],
        ["x"],
        make_initial_point_fn=lambda _: form.start.copy(),
    )
    return _run(model, form, 150, 1500, seed)


def compiled(workload: object, seed: int) -> Run:
    """Called through C pointers, as a PyMC model is. A call through Python can triple the time."""
    import numba
    from numba import carray, types

    form = gradients.of(workload)
    loops = numba.njit(form.loops, fastmath=True, error_model="numpy")
    shape = form.start[: form.stored].shape
    size, reals = types.uint64, types.CPointer(types.double)

    def evaluate(dim, q, slope, value, _):
        value[0] = loops(carray(q, dim), carray(slope, dim))
        return 0 if np.isfinite(value[0]) else 4  # nutpie's code for a point to reject.

    def store(dim, stored, q, out, _):
        for i in range(stored):
            out[i] = q[i]
        return 0

    def build() -> CompiledPyMCModel:
        evaluator = numba.cfunc(types.int64(size, reals, reals, reals, types.voidptr))
        storer = numba.cfunc(types.int64(size, size, reals, reals, types.voidptr))
        return CompiledPyMCModel(
            compiled_logp_func=evaluator(evaluate),
            compiled_expand_func=storer(store),
            initial_point_func=lambda _: form.start.copy(),
            user_data=np.zeros(1),
            n_expanded=shape[0],
            shape_info=(["x"], None, [shape]),
            _n_dim=len(form.start),
            _shapes={"x": shape},
            _coords={},
            **dict.fromkeys(["dims", "shared_data", "logp_func", "expand_func"]),
        )

    model, compiling = timed(build)
    return _run(model, form, 400, 15_000, seed, compiling)
