"""The ways to start a run, and to take one up again."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hastings._common import checks as check
from hastings._common import recipes
from hastings._common.errors import FileError, warn
from hastings.diagnostics import ConvergenceWarning
from hastings.kernels.base import Kernel
from hastings.kernels.proposals import BaseProposal
from hastings.model.model import Model
from hastings.results.result import Result
from hastings.results.resumption import Resumption
from hastings.run.execute import execute
from hastings.run.job import Job
from hastings.run.request import Controls, Request, as_target

if TYPE_CHECKING:
    from hastings.io.storage.checkpoint import Checkpoint

_LENGTHS = ("ess", "draws", "warmup", "thin")


def sample(
    target: Any,
    init: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    kernel: Kernel | BaseProposal | Mapping[str, Kernel | BaseProposal] | None = None,
    chains: int | None = None,
    ess: float = 1000,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    keep: Iterable[str] | None = None,
    max_time: float | None = None,
    rng: Any = None,
    threads: int | None = None,
    pool: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Draw from a target. By default, tune, warm up, and run until converged.

    Parameters
    ----------
    target
        A log density function, a `Target`, a `Model`, or a builtin from `hastings.targets`.
    init
        One point, around which the chains are dispersed, or an array (chains, dim) of starts.
        Builtins and models need none; a model takes a dict, for some or all of its latents.
    kernel
        A kernel or a proposal. By default it is chosen and tuned for you. For a model it may
        move only some variables, or be a dict by name, and the rest are still chosen for you.
    chains
        By default 4 for a Python function, and more where they come cheaply.
    ess
        Stop when every quantity has this bulk effective sample size, 0.4 of it in the tails,
        and the chains agree. A run that cannot get there stops at a budget, and says so.
    draws
        Instead, keep exactly this many draws of each chain, after thinning.
    warmup
        Steps of each chain to tune on and discard. By default, until the chains have settled.
    thin
        Keep every `thin`-th state. By default 1 if `draws` is given, and otherwise what keeps
        memory bounded.
    keep
        The names of the variables to store. The others are checked all the same.
    max_time
        Seconds after which to return the draws so far.
    rng
        Anything that `numpy.random.default_rng` takes. Equal seeds give equal draws on any number
        of threads.
    threads
        For builtin, compiled and traced targets. By default, all that the process may use.
    pool
        For a Python function that is not traced: a number of processes, anything with `map`, or a
        Dask `Client`. Each step's proposals are evaluated side by side, so `chains` caps the
        useful workers. The draws are those of a run without it.
    checkpoint
        The path of a file that follows the run. The same call again resumes from it.
    progress
        Whether to show a bar. By default, on long runs in a terminal or a notebook.

    Warns
    -----
    ConvergenceWarning
        If any check fails; see `Result.problems`.

    Notes
    -----
    An exception from your function propagates with `.point`, where it was raised, and `.result`,
    the draws so far. `KeyboardInterrupt` carries `.result` too. `Result.extend` resumes it.
    """
    controls = Controls.of(max_time, threads, pool, checkpoint, progress)
    lengths = {"ess": ess, "draws": draws, "warmup": warmup, "thin": thin}
    request = Request.of(target, init, kernel, chains, keep, lengths)
    generator = check.generator(rng)
    seed = int(generator.integers(2**63))
    request.asked["rng"] = None if rng is None else seed
    goal = request.asked["ess"], request.asked["draws"]
    job = Job(request, controls, goal, seed, generator, _open(controls))
    if job.checkpoint and (saved := job.checkpoint.read()):
        earlier = saved._resumption
        _require_same_settings(request.asked, earlier.asked, job.checkpoint)
        request = replace(request, asked=earlier.asked)
        job = replace(
            job,
            request=request,
            goal=earlier.goal,
            seed=earlier.seed,
            earlier=saved,
            from_checkpoint=True,
        )
    return _reported(execute(job))


def load(path: str | os.PathLike[str], target: Any = None, *, kernel: Any = None) -> Result:
    """Read a saved result, or the checkpoint of a run, which may still be going.

    A file holds no code. To extend the result, pass the `target` that it was drawn from, and the
    `kernel` too if that holds functions or distributions of your own.
    """
    from hastings.io.storage import results

    if not (target is None or isinstance(target, Model)):
        as_target(target)
    return replace(results.load(check.path("path", path)), _target=target, _kernel=kernel)


def extend(result: Result, draws: Any, ess: Any, controls: Controls) -> Result:
    """See `Result.extend`."""
    earlier = result._resumption
    asked, goal = earlier.asked, _new_goal(result, draws, ess)
    if result._target is None:
        raise ValueError(
            "This result has no target, which extend needs. Pass it as extend(target=...), or "
            "load(path, target)."
        )
    kernel = recipes.rebuild(asked["kernel"]) if result._kernel is None else result._kernel
    lengths = {name: asked[name] for name in _LENGTHS}
    request = Request.of(result._target, earlier.start, kernel, None, asked["keep"], lengths)
    if not recipes.same(request.asked["kernel"], asked["kernel"]):
        raise ValueError(
            f"kernel is {recipes.show(request.asked['kernel'])}, but the run had "
            f"{recipes.show(asked['kernel'])}. Pass the same one."
        )
    request = replace(request, asked=asked, chains=result.plan.chains)
    generator = np.random.default_rng(earlier.seed)
    job = Job(request, controls, goal, earlier.seed, generator, _open(controls), result)
    if job.checkpoint and (saved := job.checkpoint.read()):
        held = saved._resumption
        shared = _share_draws(held, earlier)
        if held.origin != earlier.origin or not recipes.same(held.asked, asked) or shared is False:
            raise FileError(
                f"{job.checkpoint.path} holds another run. Give another checkpoint. The file was "
                "left as it is."
            )
        if held.goal != goal and held.last_step > earlier.last_step:
            raise FileError(
                f"{job.checkpoint.path} holds a later stage of this run. Load that and extend "
                "it, or give another checkpoint. The file was left as it is."
            )
        if held.last_step >= earlier.last_step:
            job = replace(job, earlier=saved, from_checkpoint=True)
        elif shared is None:
            job = replace(job, overwritten=saved)
    return _reported(execute(job))


def _share_draws(first: Resumption, second: Resumption) -> bool | None:
    """Whether two results are stages of one run, by the draws that they made at the same steps. One
    seed also serves for other data, and a noisy run that is resumed twice goes two ways."""
    if first.warming_up or second.warming_up or first.space != second.space:
        return None
    steps = [np.arange(one.steps.start, one.steps.stop, one.steps.step) for one in (first, second)]
    common, ours, theirs = np.intersect1d(steps[0], steps[1], return_indices=True)
    if not common.size:
        return None
    return np.array_equal(first.state_log_density[:, ours], second.state_log_density[:, theirs])


def _new_goal(result: Result, draws: Any, ess: Any) -> tuple[float, int | None]:
    earlier = result._resumption
    if draws is not None and ess is not None:
        raise ValueError("Give draws or ess, not both: either sets the length.")
    if ess is not None:
        return check.positive("ess", ess), None
    if draws is not None:
        held = 0 if earlier.warming_up else len(earlier.steps)
        return earlier.goal[0], held + check.count("draws", draws)
    if earlier.finished:
        raise ValueError("The run has ended, so extend needs draws, to add, or ess, to reach.")
    return earlier.goal


def _open(controls: Controls) -> "Checkpoint | None":
    if controls.checkpoint is None:
        return None
    from hastings.io.storage.checkpoint import Checkpoint

    return Checkpoint(controls.checkpoint)


def _require_same_settings(
    now: dict[str, Any], before: dict[str, Any], checkpoint: "Checkpoint"
) -> None:
    for name, value in now.items():
        # With no seed nothing is to be repeated, and random starts are as good as the old ones.
        if recipes.same(value, before.get(name, value)) or (
            now["rng"] is None and name in ("rng", "init")
        ):
            continue
        difference = (
            f"another {name}"
            if name in ("rng", "init")
            else f"{name}={recipes.show(before[name])}, not {recipes.show(value)}"
        )
        raise FileError(
            f"The run in {checkpoint.path} has {difference}. Repeat its settings, give another "
            "checkpoint, or lengthen it with load(path, target).extend(..., checkpoint=path). The "
            "file was left as it is."
        )


def _reported(result: Result) -> Result:
    if result.problems:
        warn("\n".join(result.problems), ConvergenceWarning)
    return result
