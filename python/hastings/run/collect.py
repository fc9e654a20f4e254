"""Turns a run of the core, at any stage, into a result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings._common.checks import Floats, Indices
from hastings._common.layout import Layout
from hastings._core import core, instruction_set
from hastings.results.plan import Plan, read_entries
from hastings.results.result import Result
from hastings.results.resumption import Resumption, Snapshot, digest_of
from hastings.run.identity.recorder import Recorder
from hastings.run.job import Job
from hastings.targets.function.traced import Traced
from hastings.targets.prepared import DerivedCheck, Diagnosis, Prepared

_TARGET_KINDS = (
    "a builtin target",
    "a compiled function",
    "a Python function",
    "a vectorized function",
)


@dataclass
class Collector:
    job: Job
    prepared: Prepared
    recorder: Recorder
    run: core.Run
    layout: Layout
    seed: int
    dispersed: bool
    why_not_traced: str | None

    def so_far(self, after: int) -> Result:
        result = self.collect(diagnose=False, after=after)
        if result._resumption.finished:
            return result
        return replace(
            result,
            problems=[problem.replace("interrupted", "saved") for problem in result.problems],
        )

    def collect(self, diagnose: bool, after: int = -1) -> Result:
        """With only the draws made after that step."""
        job, run, prepared = self.job, self.run, self.prepared
        if job.earlier and run.inheriting:
            return job.with_sources(_unfinished(job.earlier, job.goal))
        state, positions, covers = run.snapshot()
        found, kept = run.result(diagnose), job.request.kept
        (states, log_density), steps = found["draws"], _steps_of(found)
        skipped = len(range(steps.start, after + 1, steps.step))
        held = steps[skipped:]
        states, log_density = states[:, skipped:], log_density[:, skipped:]
        values = _only(kept, states, found)
        cache = np.frombuffer(run.evaluation_cache(), np.uint8)
        pending = prepared.pending_extras(positions if run.at_rest else None)
        resumption = Resumption(
            job.request.asked,
            job.goal,
            self.seed,
            job.earlier._resumption.origin if job.earlier else self.seed,
            job.start,
            self.dispersed,
            digest_of(job.request.layout),
            found["warming_up"],
            run.finished,
            run.reference_points(),
            Snapshot(None, prepared.mode, state, cache, positions, covers, pending),
            steps,
            states,
            log_density,
        )
        result = Result(
            values,
            kept,
            self.layout,
            log_density,
            found["problems"] + (prepared.audit(positions) if run.finished else []),
            found["evaluations"],
            self._plan(found, len(values)),
            prepared.extras(states, log_density),
            sample_stats={
                name: series[:, skipped:].astype(bool if name == "diverging" else float, copy=False)
                for name, series in found["sample_stats"].items()
            },
            _resumption=resumption,
            _ess_left_out=found["ess_left_out"],
        )
        identity = self.recorder.identity(result)
        result = replace(result, _resumption=replace(resumption, identity=identity))
        return job.with_sources(
            prepared.present(result, np.arange(held.start, held.stop, held.step))
        )

    def _plan(self, found: dict[str, Any], chains: int) -> Plan:
        prepared = self.prepared
        traced = isinstance(prepared, Traced)
        return Plan(
            read_entries(found["plan"], found["history"], self.layout),
            "a traced function" if traced else _TARGET_KINDS[prepared.evaluation],
            instruction_set,
            chains,
            found["warmup"],
            found["thin"],
            [step for step, _ in found["history"]],
            traced,
            self.why_not_traced,
        )


def check_derived(
    check: DerivedCheck, kept: Indices, found: dict[str, Any], *rest: Any
) -> Diagnosis:
    states, log_density = found["draws"]
    return check(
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
