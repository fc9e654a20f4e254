"""Carries out a request: from the start, or from where an earlier result stopped."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.errors import NotTraced, warn
from hastings._common.layout import Layout
from hastings._core import core
from hastings.kernels.context import Context
from hastings.results.result import Result
from hastings.results.resumption import Snapshot
from hastings.run.collect import Collector, check_derived
from hastings.run.identity.recorder import Recorder
from hastings.run.job import Job
from hastings.run.memory import require_room
from hastings.run.progress import ProgressBar
from hastings.targets.function.callback import Callback
from hastings.targets.function.target import Target
from hastings.targets.prepared import Evaluation, Prepared

if TYPE_CHECKING:
    from hastings.run.identity.pooled import PoolAudit

_one_at_a_time = threading.RLock()


def execute(job: Job) -> Result:
    """Any error carries the draws: a second Ctrl-C too, or one in closing a pool."""
    executions: list[_Execution] = []
    try:
        return _traced_or_not(job, executions)
    except BaseException as error:
        if executions and executions[-1].result:
            error.result = executions[-1].result  # type: ignore[attr-defined]
        raise


def _traced_or_not(job: Job, executions: list["_Execution"]) -> Result:
    """Runs traced if it can. Otherwise the run is the one that `trace=False` gives."""
    request, earlier, start = job.request, job.earlier, job.start
    if earlier:
        from hastings.run.identity.recognition import require_same_variables

        require_same_variables(job)
    reason = earlier.plan.why_not_traced if earlier else None
    try:
        may_trace = earlier.plan.traced if earlier else not _workers_have_state(job)
        if (
            may_trace
            and start is not None
            and (traced := request.target._trace(request.layout, start))
        ):
            return _run_prepared(job, traced, None, executions)
    except NotTraced as refusal:
        reason = str(refusal)
    if earlier and executions:
        warn(
            f"The earlier draws came from a trace of the function that has proved wrong: "
            f"{reason}. They are dropped, and the run starts again on the function itself."
        )
        job = replace(job, earlier=None, from_checkpoint=False, overwritten=None)
    with ExitStack() as stack:
        if not (prepared := _untraced(job, stack)).reentrant:
            stack.enter_context(_one_at_a_time)
        return _run_prepared(job, prepared, reason, executions)


def _workers_have_state(job: Job) -> bool:
    """A trace is made in this process, and would miss what a pool's initializer sets."""
    if job.controls.pool is None or not isinstance(job.request.target, Target):
        return False
    from hastings.pools.borrowed import initializer_of

    return initializer_of(job.controls.pool) is not None


def _run_prepared(
    job: Job, prepared: Prepared, why_not_traced: str | None, executions: list["_Execution"]
) -> Result:
    if job.earlier:
        from hastings.run.identity.recognition import recognised

        if job.overwritten:
            recognised(replace(job, earlier=job.overwritten, from_checkpoint=True), prepared)
        job = replace(job, earlier=(earlier := recognised(job, prepared)))
        if job.is_complete:
            if audit := _audit_of_pool(job, prepared):
                audit.require_agreement(earlier)
            result, checkpoint = job.with_sources(earlier), job.checkpoint
            if checkpoint and not job.from_checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
            return result
    executions.append(_Execution(job, prepared, why_not_traced))
    return executions[-1].complete()


def _audit_of_pool(job: Job, prepared: Prepared) -> "PoolAudit | None":
    if not (isinstance(prepared, Callback) and prepared.workers):
        return None
    from hastings.run.identity.pooled import PoolAudit

    return PoolAudit(job, prepared.workers, job.chains(prepared.evaluation))


def _untraced(job: Job, stack: ExitStack) -> Prepared:
    target, layout, pool = job.request.target, job.request.layout, job.controls.pool
    if pool is None or not isinstance(target, Target):
        return target._prepare(layout)
    return target._prepare_on(pool, layout, job.chains(Evaluation.SERIAL), stack)


class _Execution:
    """One run of the core."""

    result: Result | None = None

    def __init__(self, job: Job, prepared: Prepared, why_not_traced: str | None) -> None:
        self._job, self._prepared, self._why_not_traced = job, prepared, why_not_traced
        request, earlier = job.request, job.earlier._resumption if job.earlier else None
        if isinstance(request.target, Target) and (start := job.start) is not None:
            request.target._add_gradient(prepared, request.layout, None if earlier else start)
        layout, chains = prepared.layout or request.layout, job.chains(prepared.evaluation)
        self._require_feasible(layout, chains)
        self._exact = (
            earlier is None or self._can_read(earlier.snapshot) or not earlier.snapshot.state.size
        )
        seed = job.seed + (earlier.steps.stop if earlier and not self._exact else 0)
        context = Context(request.target, layout, chains, seed)
        kernel = request.target._build(request.kernel, context)
        context.require_all_moved()
        self._evaluation = prepared.evaluation
        if context.calls_python and not self._evaluation.in_python:
            self._evaluation = Evaluation.SERIAL
        starts, recorder = self._starts(chains), Recorder(job, prepared)
        self._run = self._new_run(recorder.target, kernel, starts, context)
        self._collector = Collector(
            job, prepared, recorder, self._run, layout, seed, starts.ndim == 1, why_not_traced
        )

    def _stored(self, layout: Layout) -> Indices:
        """Extra values are filed by the whole state, so for a Python function all of it is."""
        in_python = self._prepared.evaluation.in_python
        return np.arange(layout.dim) if in_python else self._job.request.kept

    def _require_feasible(self, layout: Layout, chains: int) -> None:
        job = self._job
        ess, draws = job.goal
        width = max(self._prepared.width or 0, len(self._stored(layout)))
        require_room(chains, draws, ess, width, layout.dim)
        thin = job.earlier._resumption.steps.step if job.earlier else job.request.asked["thin"] or 1
        if (draws or 1000) * thin > 1e17:
            raise ValueError(
                f"thin is {thin:,}, so the run would take over 1e17 steps. Lower thin or draws."
            )

    def _new_run(
        self, target: core.Target, kernel: core.Kernel, starts: Floats, context: Context
    ) -> core.Run:
        job, prepared, layout = self._job, self._prepared, context.layout
        options = core.Options(
            chains=context.chains,
            ess=job.goal[0],
            draws=job.goal[1],
            warmup=job.request.asked["warmup"],
            thin=job.request.asked["thin"],
            keep=layout.block(self._stored(layout)),
            max_time=job.controls.deadline - time.monotonic(),
            seed=context.seed,
            threads=job.controls.threads if prepared.reentrant else 1,
            proper=prepared.proper,
        )
        init, dispersed = np.atleast_2d(starts).T, starts.ndim == 1
        run = core.Run(target, kernel, self._evaluation, layout.native(), init, dispersed, options)
        if context.calls_python:
            run.persist_with(context.save, context.load)
        if check := prepared.derived_check:
            run.set_derived_check(partial(check_derived, check, job.request.kept))
        return run

    def _can_read(self, snapshot: Snapshot) -> bool:
        return snapshot.from_this_build and snapshot.evaluation == self._prepared.mode

    def _starts(self, chains: int) -> Floats:
        job = self._job
        if job.earlier:
            earlier = job.earlier._resumption
            positions = earlier.snapshot.positions
            return positions[0] if self._exact and earlier.dispersed else positions
        init = job.request.init
        return job.request.target._starts(chains, job.generator) if init is None else init

    def _resume(self, result: Result) -> None:
        earlier, run = result._resumption, self._run
        snapshot, draws = earlier.snapshot, (earlier.states, earlier.state_log_density)
        self._prepared.recall_extras(*draws, result.extras, snapshot.extras)
        if self._exact:
            cache = snapshot.evaluation_cache[: None if self._can_read(snapshot) else 0]
            run.restore(
                snapshot.state,
                snapshot.positions,
                snapshot.covers,
                cache,
                *draws,
                result.sample_stats,
                earlier.last_step,
            )
            if self._job.goal != earlier.goal:
                run.extend(*self._job.goal[::-1])
            return
        cause = "The run was made by another build of hastings, or with another instruction set"
        if result.plan.traced and self._why_not_traced:
            cause = f"The run's function can no longer be traced: {self._why_not_traced}"
        warn(
            f"{cause}. Its chains are tuned afresh and go on. The draws are valid, but not the "
            "very ones that an unbroken run would give."
        )
        if earlier.steps and not earlier.warming_up:
            run.inherit(*draws, result.sample_stats, earlier.steps.step, earlier.last_step)

    def complete(self) -> Result:
        job, run, prepared = self._job, self._run, self._prepared
        checkpoint, earlier = job.checkpoint, job.earlier
        if earlier:
            self._resume(earlier)
        bar, audit = ProgressBar(job.controls.progress), _audit_of_pool(job, prepared)

        def observe(warming_up: bool, fraction: float, evaluations: int) -> None:
            prepared.prune_extras(run)
            bar.update(warming_up, fraction, evaluations)
            if audit and audit.has_come_due(evaluations):
                audit.require_agreement(self._collector.so_far(-1))
            if checkpoint:
                checkpoint.write_if_due(self._collector.so_far)

        if checkpoint:
            held = earlier if job.from_checkpoint and self._exact else None
            checkpoint.begin(held, self._collector.so_far)
        try:
            with prepared.running():
                run.finish(observe, not self._evaluation.in_python)
            self.result = result = self._collector.collect(diagnose=True)
            if audit and result._resumption.finished:
                audit.require_agreement(result)
            if checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
        except NotTraced:
            raise
        except BaseException as error:
            self.result = result = self.result or self._collector.collect(diagnose=False)
            if audit and audit.fault:
                self.result = result = replace(result, problems=[audit.fault, *result.problems])
            bar.close(None)
            if checkpoint and (failure := checkpoint.finish(result)):
                error.add_note(failure)
            raise
        bar.close(result.evaluations)
        return result
