"""Carries out a request: from the start, or from where an earlier result stopped."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from hastings._common.checks import Floats
from hastings._common.errors import NotTraced, warn
from hastings._core import core
from hastings.kernels.context import Context
from hastings.results.result import Result
from hastings.results.resumption import Snapshot
from hastings.run.collect import Collector, consult
from hastings.run.identity.recorder import Recorder
from hastings.run.job import Order
from hastings.run.memory import require_room
from hastings.run.progress import ProgressBar
from hastings.targets.base import Evaluation, Prepared
from hastings.targets.function.target import Target

_one_at_a_time = threading.RLock()


def fulfil(order: Order) -> Result:
    """Any error carries the draws: a second Ctrl-C too, or one in dismissing a pool."""
    executions: list[_Execution] = []
    try:
        return _fulfil(order, executions)
    except BaseException as error:
        if executions and executions[-1].result:
            error.result = executions[-1].result  # type: ignore[attr-defined]
        raise


def _fulfil(order: Order, executions: list["_Execution"]) -> Result:
    """Runs traced if it can. Otherwise the run is the one that `trace=False` gives."""
    request, earlier, start = order.request, order.earlier, order.start
    if earlier:
        from hastings.run.identity.recognition import require_same_variables

        require_same_variables(order)
    reason = earlier.plan.why_not_traced if earlier else None
    try:
        may_trace = earlier is None or earlier.plan.traced
        if (
            may_trace
            and start is not None
            and (traced := request.target._trace(request.layout, start))
        ):
            return _execute(order, traced, None, executions)
    except NotTraced as refusal:
        reason = str(refusal)
    if earlier and executions:
        warn(
            f"The earlier draws came from a trace of the function that has proved wrong: "
            f"{reason}. They are dropped, and the run starts again on the function itself."
        )
        order = replace(order, earlier=None, from_checkpoint=False, overwritten=None)
    with ExitStack() as stack:
        if not (prepared := _untraced(order, stack)).reentrant:
            stack.enter_context(_one_at_a_time)
        return _execute(order, prepared, reason, executions)


def _execute(
    order: Order, prepared: Prepared, why_not_traced: str | None, executions: list["_Execution"]
) -> Result:
    if order.earlier:
        from hastings.run.identity.recognition import recognised

        if order.overwritten:
            recognised(replace(order, earlier=order.overwritten, from_checkpoint=True), prepared)
        order = replace(order, earlier=(earlier := recognised(order, prepared)))
        if order.is_fulfilled:
            result, checkpoint = order.with_sources(earlier), order.checkpoint
            if checkpoint and not order.from_checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
            return result
    executions.append(_Execution(order, prepared, why_not_traced))
    return executions[-1].complete()


def _untraced(order: Order, stack: ExitStack) -> Prepared:
    target, layout, pool = order.request.target, order.request.layout, order.controls.pool
    if pool is None or not isinstance(target, Target):
        return target._prepare(layout)
    return target._prepare_on(pool, layout, order.chains(Evaluation.SERIAL), stack)


class _Execution:
    """One run of the core."""

    result: Result | None = None

    def __init__(self, order: Order, prepared: Prepared, why_not_traced: str | None) -> None:
        self._order, self._prepared, self._why_not_traced = order, prepared, why_not_traced
        request, earlier = order.request, order.earlier._resumption if order.earlier else None
        target, asked = request.target, request.asked
        layout = prepared.layout or request.layout
        if isinstance(target, Target) and (start := order.start) is not None:
            target._add_gradient(prepared, request.layout, None if earlier else start)
        chains, (ess, draws) = order.chains(prepared.evaluation), order.goal
        # Extra values are filed by the whole state, so for a Python function all of it is stored.
        stored = np.arange(layout.dim) if prepared.evaluation.in_python else request.kept
        require_room(chains, draws, ess, max(prepared.width or 0, len(stored)), layout.dim)
        thin = earlier.steps.step if earlier else asked["thin"] or 1
        if (draws or 1000) * thin > 1e17:
            raise ValueError(
                f"thin is {thin:,}, so the run would take over 1e17 steps. Lower thin or draws."
            )

        self._mode = (
            prepared.evaluation.name.lower() + " with gradient" * prepared.native.has_gradient
        )
        self._exact = (
            earlier is None or self._can_read(earlier.snapshot) or not earlier.snapshot.state.size
        )
        seed = order.seed + (earlier.steps.stop if earlier and not self._exact else 0)
        context = Context(target, layout, chains, seed)
        kernel = target._build(request.kernel, context)
        if not context.moved.all():
            raise ValueError(
                f"kernel never moves {layout.label(int(context.moved.argmin()))}. Add it to on=, "
                "or give it a kernel of its own in a scan."
            )
        self._evaluation = prepared.evaluation
        if context.calls_python and not self._evaluation.in_python:
            self._evaluation = Evaluation.SERIAL

        starts = self._starts(chains)
        dispersed = starts.ndim == 1
        lengths = ess, draws, asked["warmup"], asked["thin"]
        seconds = order.controls.deadline - time.monotonic()
        threads = order.controls.threads if prepared.reentrant else 1
        recorder = Recorder(order, prepared)
        self._run = core.Run(
            recorder.target,
            kernel,
            self._evaluation,
            layout.native(),
            np.atleast_2d(starts).T,
            dispersed,
            core.Options(chains, *lengths, layout.block(stored), seconds, seed, threads),
        )
        if context.calls_python:
            self._run.persist_with(context.save, context.load)
        if reviewer := prepared.second_opinion:
            self._run.set_derived_check(partial(consult, reviewer, request.kept))
        self._collector = Collector(
            order,
            prepared,
            recorder,
            self._run,
            layout,
            self._mode,
            seed,
            dispersed,
            why_not_traced,
        )

    def _can_read(self, snapshot: Snapshot) -> bool:
        return snapshot.from_this_build and snapshot.evaluation == self._mode

    def _starts(self, chains: int) -> Floats:
        order = self._order
        if order.earlier:
            earlier = order.earlier._resumption
            positions = earlier.snapshot.positions
            return positions[0] if self._exact and earlier.dispersed else positions
        init = order.request.init
        return order.request.target._starts(chains, order.generator) if init is None else init

    def _take_up(self, result: Result) -> None:
        earlier, run = result._resumption, self._run
        snapshot, draws = earlier.snapshot, (earlier.states, earlier.state_log_density)
        self._prepared.recall_extras(*draws, result.extras, snapshot.extras)
        if self._exact:
            journal = snapshot.journal[: None if self._can_read(snapshot) else 0]
            run.restore(
                snapshot.state,
                snapshot.positions,
                snapshot.covers,
                journal,
                *draws,
                earlier.last_step,
            )
            if self._order.goal != earlier.goal:
                run.extend(*self._order.goal[::-1])
            return
        cause = "The run was made by another build of hastings, or with another instruction set"
        if result.plan.traced and self._why_not_traced:
            cause = f"The run's function can no longer be traced: {self._why_not_traced}"
        warn(
            f"{cause}. Its chains are tuned afresh and go on. The draws are valid, but not the "
            "very ones that an unbroken run would give."
        )
        if earlier.steps and not earlier.warming_up:
            run.inherit(*draws, earlier.steps.step, earlier.last_step)

    def complete(self) -> Result:
        order, run, prepared = self._order, self._run, self._prepared
        checkpoint, earlier = order.checkpoint, order.earlier
        if earlier:
            self._take_up(earlier)
        bar = ProgressBar(order.controls.progress)

        def observe(warming_up: bool, fraction: float, evaluations: int) -> None:
            prepared.tend(run)
            bar.update(warming_up, fraction, evaluations)
            if checkpoint:
                checkpoint.tend(self._collector.so_far)

        if checkpoint:
            held = earlier if order.from_checkpoint and self._exact else None
            checkpoint.begin(held, self._collector.so_far)
        try:
            with prepared.running():
                run.finish(observe, not self._evaluation.in_python)
            self.result = result = self._collector.collect(judged=True)
            if checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
        except NotTraced:
            raise
        except BaseException as error:
            self.result = result = self.result or self._collector.collect(judged=False)
            bar.close(None)
            if checkpoint and (failure := checkpoint.finish(result)):
                error.add_note(failure)
            raise
        bar.close(result.evaluations)
        return result
