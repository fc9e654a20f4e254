"""Carries out a request: from the start, or from where an earlier result stopped."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings._arguments import Floats, Indices
from hastings._base import Evaluation, FileError, NotTraced, Opinion, Prepared, Reviewer
from hastings._context import Context
from hastings._memory import require_room
from hastings._native import core, instruction_set
from hastings._progress import ProgressBar
from hastings._request import Controls, Request
from hastings._resumption import Resumption, Snapshot, digest_of, find_change
from hastings._warn import warn
from hastings.callbacks import Target
from hastings.plan import Plan, read_entries
from hastings.result import Result
from hastings.tracing import Traced

if TYPE_CHECKING:
    from hastings.storage.checkpoint import Checkpoint

_TARGET_KINDS = (
    "a builtin target",
    "a compiled function",
    "a Python function",
    "a vectorized function",
)


@dataclass
class Order:
    request: Request
    controls: Controls
    goal: tuple[float, int | None]  # ess, and draws in all
    seed: int
    generator: np.random.Generator
    checkpoint: "Checkpoint | None" = None
    earlier: Result | None = None
    from_checkpoint: bool = False
    """Whether `earlier` is what the checkpoint holds."""

    _latest: Result | None = None

    def fulfil(self) -> Result:
        """Any error carries the draws: a second Ctrl-C too, or one in dismissing a pool."""
        try:
            return self._fulfil()
        except BaseException as error:
            if self._latest:
                error.result = self._latest  # type: ignore[attr-defined]
            raise

    def _noted(self, execution: "_Execution") -> Result:
        try:
            return execution.complete()
        finally:
            self._latest = execution.result

    def _fulfil(self) -> Result:
        """Runs traced if it can. Otherwise the run is the one that `trace=False` gives."""
        request, earlier, start = self.request, self.earlier, self.start
        if earlier and digest_of(request.layout) != earlier._resumption.space:
            raise self.refusal("its variables, bounds or integers are not the same")
        reason, order = earlier.plan.why_not_traced if earlier else None, self
        try:
            may_trace = earlier is None or earlier.plan.traced
            if (
                may_trace
                and start is not None
                and (traced := request.target._trace(request.layout, start))
            ):
                execution = _Execution(self, traced, None)
                # The draws of a trace that proves wrong are not to be built on.
                order = replace(self, earlier=None, from_checkpoint=False)
                return self._noted(execution)
        except NotTraced as refusal:
            reason = str(refusal)
        if earlier and not order.earlier:
            warn(
                f"The earlier draws came from a trace of the function that has proved wrong: "
                f"{reason}. They are dropped, and the run starts again on the function itself."
            )
        with ExitStack() as stack:
            return self._noted(_Execution(order, order._untraced(stack), reason))

    @property
    def start(self) -> Floats | None:
        if self.earlier:
            return self.earlier._resumption.start
        return None if self.request.init is None else np.atleast_2d(self.request.init)[0]

    def chains(self, evaluation: Evaluation) -> int:
        if self.earlier:
            return self.earlier.plan.chains
        return self.request.chains or int(core.default_chains(evaluation))

    def refusal(self, difference: str) -> ValueError:
        if self.checkpoint and self.from_checkpoint:
            return FileError(
                f"The target is not that of the run in {self.checkpoint.path}: {difference}. Pass "
                "the same target and data, or another checkpoint. The file was left as it is."
            )
        return ValueError(
            f"The target is not that of the run: {difference}. Pass the same target and data."
        )

    def _untraced(self, stack: ExitStack) -> Prepared:
        target, layout, pool = self.request.target, self.request.layout, self.controls.pool
        if pool is None or not isinstance(target, Target):
            return target._prepare(layout)
        return target._prepare_on(pool, layout, self.chains(Evaluation.SERIAL), stack)


class _Execution:
    """One run of the core."""

    result: Result | None = None

    def __init__(self, order: Order, prepared: Prepared, why_not_traced: str | None) -> None:
        self._order, self._prepared, self._why_not_traced = order, prepared, why_not_traced
        request, earlier = order.request, order.earlier._resumption if order.earlier else None
        target, asked = request.target, request.asked
        self._layout = layout = prepared.layout or request.layout
        if earlier:
            self._require_same_target(earlier)
        if order.earlier and prepared.width:
            self._require_same_report(order.earlier)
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
        self._seed = order.seed + (earlier.steps.stop if earlier and not self._exact else 0)
        context = Context(target, layout, chains, self._seed)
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
        self._dispersed = starts.ndim == 1
        lengths = ess, draws, asked["warmup"], asked["thin"]
        seconds, threads = order.controls.deadline - time.monotonic(), order.controls.threads
        self._run = core.Run(
            prepared.native,
            kernel,
            self._evaluation,
            layout.native(),
            np.atleast_2d(starts).T,
            self._dispersed,
            core.Options(chains, *lengths, layout.block(stored), seconds, self._seed, threads),
        )
        if context.calls_python:
            self._run.accompany(context.save, context.load)
        if reviewer := prepared.second_opinion:
            self._run.consult(partial(_consult, reviewer, request.kept))

    def _require_same_target(self, earlier: Resumption) -> None:
        space, native = self._layout.native(), self._prepared.native
        tolerance = 1e-10 if earlier.snapshot.from_this_build else 1e-7
        with self._prepared.running():
            change = find_change(
                lambda x: native.evaluate(space, x.T), earlier.witnesses, tolerance
            )
        if change:
            raise self._order.refusal(change)

    def _require_same_report(self, result: Result) -> None:
        """A file's earlier chunks hold a model's derived values as they were defined then."""
        earlier, kept = result._resumption, self._order.request.kept
        if not earlier.steps:
            return
        states, last = earlier.states[:, -1:], result._draws[:, -1:]
        states = states[..., kept] if states.shape[-1] == self._layout.dim else states
        if states.shape[-1] == len(kept):
            stored = replace(
                result,
                _draws=states,
                _columns=kept,
                _layout=self._layout,
                log_density=earlier.state_log_density[:, -1:],
            )
            now = self._prepared.present(stored, np.array([earlier.last_step]))
            # Another build may draw other values of the variables that were summed out.
            if (now.keys(), now._draws.shape) == (result.keys(), last.shape) and (
                not earlier.snapshot.from_this_build
                or np.allclose(now._draws, last, equal_nan=True, rtol=1e-9, atol=1e-12)
            ):
                return
        raise self._order.refusal("its derived values are not the same")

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
        if earlier and earlier._resumption.finished and order.goal == earlier._resumption.goal:
            result = self._with_sources(earlier)
            if checkpoint and not order.from_checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
            return result
        if earlier:
            self._take_up(earlier)
        bar = ProgressBar(order.controls.progress)

        def observe(warming_up: bool, fraction: float, evaluations: int) -> None:
            prepared.tend(run)
            bar.update(warming_up, fraction, evaluations)
            if checkpoint:
                checkpoint.tend(self._so_far)

        if checkpoint:
            held = earlier if order.from_checkpoint and self._exact else None
            checkpoint.begin(held, self._so_far)
        try:
            with prepared.running():
                run.finish(observe, not self._evaluation.in_python)
            self.result = result = self._collect(judged=True)
            if checkpoint and (failure := checkpoint.finish(result)):
                warn(failure)
        except NotTraced:
            raise
        except BaseException as error:
            self.result = result = self.result or self._collect(judged=False)
            bar.close(None)
            if checkpoint and prepared.trustworthy and (failure := checkpoint.finish(result)):
                error.add_note(failure)
            raise
        bar.close(result.evaluations)
        return result

    def _so_far(self, after: int) -> Result:
        result = self._collect(judged=False, after=after)
        if result._resumption.finished:
            return result
        return replace(
            result,
            problems=[problem.replace("interrupted", "saved") for problem in result.problems],
        )

    def _with_sources(self, result: Result) -> Result:
        target, kernel = self._order.request.given
        return replace(result, _target=target, _kernel=kernel)

    def _collect(self, judged: bool, after: int = -1) -> Result:
        """With only the draws made after that step."""
        order, run, prepared = self._order, self._run, self._prepared
        if order.earlier and run.inheriting:
            return self._with_sources(_unfinished(order.earlier, order.goal))
        state, positions, covers = run.snapshot()
        found, kept = run.result(judged), order.request.kept
        (states, log_density), steps = found["draws"], _steps_of(found)
        skipped = len(range(steps.start, after + 1, thin := steps.step))
        states, log_density = states[:, skipped:], log_density[:, skipped:]
        values = _only(kept, states, found)
        journal = np.frombuffer(run.journal(), np.uint8)
        pending = prepared.pending_extras(positions if run.at_rest else None)
        resumption = Resumption(
            order.request.asked,
            order.goal,
            self._seed,
            order.earlier._resumption.origin if order.earlier else self._seed,
            order.start,
            self._dispersed,
            digest_of(order.request.layout),
            found["warming_up"],
            run.finished,
            run.witnesses(),
            Snapshot(None, self._mode, state, journal, positions, covers, pending),
            steps,
            states,
            log_density,
        )
        result = Result(
            values,
            kept,
            self._layout,
            log_density,
            found["problems"],
            found["evaluations"],
            self._plan(found, len(values)),
            prepared.extras(states, log_density),
            _resumption=resumption,
        )
        return self._with_sources(
            prepared.present(result, np.arange(steps.start, steps.stop, thin)[skipped:])
        )

    def _plan(self, found: dict[str, Any], chains: int) -> Plan:
        prepared = self._prepared
        traced = isinstance(prepared, Traced)
        return Plan(
            read_entries(found["plan"], found["history"], self._layout),
            "a traced function" if traced else _TARGET_KINDS[prepared.evaluation],
            instruction_set,
            chains,
            found["warmup"],
            found["thin"],
            [step for step, _ in found["history"]],
            traced,
            self._why_not_traced,
        )


def _consult(reviewer: Reviewer, kept: Indices, found: dict[str, Any], *rest: Any) -> Opinion:
    states, log_density = found["draws"]
    return reviewer(
        _only(kept, states, found), log_density, np.array(_steps_of(found), np.intp), *rest
    )


def _steps_of(found: dict[str, Any]) -> range:
    thin, last = found["thin"], found["last_step"]
    return range(last - (found["draws"][0].shape[1] - 1) * thin, last + thin, thin)


def _only(kept: Indices, states: Floats, found: dict[str, Any]) -> Floats:
    whole = len(kept) == states.shape[-1]
    return states if whole else states[..., np.searchsorted(found["columns"], kept)]


def _unfinished(result: Result, goal: tuple[float, int | None]) -> Result:
    problem = "The run stopped before its chains were tuned afresh. Give it more time, with extend."
    resumption = replace(result._resumption, goal=goal, finished=False)
    return replace(result, problems=[problem], _resumption=resumption)
