"""Holds a target to what an earlier run recorded of its own."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hastings._common.checks import Floats
from hastings.model.run.posterior import Posterior
from hastings.results.result import Result
from hastings.results.resumption import Probes, Resumption, digest_of
from hastings.run.identity import models
from hastings.run.identity.black_boxes import Comparison
from hastings.run.identity.extras import extras_differ
from hastings.run.identity.probes import (
    Evaluate,
    Tolerance,
    describe,
    differ_beyond_rounding,
    outermost_draws,
)
from hastings.run.identity.recorder import digest_of_target, evaluator, is_black_box
from hastings.run.job import Job
from hastings.targets.prepared import Evaluation, Prepared

_VARIABLES = "its variables, bounds or integers are not the same"
_OR_RELEASE = ", unless it is this release that holds the model in other variables"
_OR_STATE = " (what it keeps between calls counts too, such as cached noise or a warm start)"
_PARTS = (
    "it has other operations, constants or data, though they may matter only far from the draws. "
    "A constant that is zero but for rounding, such as the mean of centred data, changes with the "
    "order of the rows: write 0 for it"
)
_FEWEST_DRAWS, _MOST_DRAWS, _EVALUATIONS_FOR_A_DRAW = 16, 256, 500


def require_same_variables(job: Job) -> None:
    """Before any work. Another release may hold the same model in other variables."""
    earlier = job.earlier and job.earlier._resumption
    if not earlier or digest_of(job.request.layout) == earlier.space:
        return
    if earlier.snapshot.from_this_build or not isinstance(job.request.target, Posterior):
        raise job.refusal(_VARIABLES)


def recognised(job: Job, prepared: Prepared) -> Result:
    """The earlier result, ready to go on. Raises if its target was another."""
    result, target = job.earlier, job.request.target
    assert result
    require_same_variables(job)
    run, identity = result._resumption, result._resumption.identity
    # Only then is the same code traced to the same graph, and rounded in the same way.
    exactly = run.snapshot.from_this_build and bool(identity and identity.from_these_libraries)
    with prepared.running():
        if isinstance(target, Posterior):
            result = _recognised_model(job, prepared, result, exactly)
        elif change := _change_of_function(job, prepared, result, exactly):
            raise job.refusal(change)
    digests = (
        {identity.digest(), digest_of_target(job, prepared)()} if identity and exactly else set()
    )
    if len(digests - {None}) > 1:
        raise job.refusal(_PARTS)
    return result


def _change_of_function(job: Job, prepared: Prepared, result: Result, exactly: bool) -> str | None:
    layout = job.request.layout
    evaluate = evaluator(prepared, layout)

    def surely(points: Floats) -> Floats:
        """A trace leaves some points to the function itself."""
        values = evaluate(points).copy()
        if (left := np.isnan(values)).any():
            values[left] = prepared.native.evaluate(layout.native(), points[left].T)
        return values

    if is_black_box(prepared):
        comparison = Comparison(evaluate, result, layout.integer, result.evaluations)
        if prepared.evaluation == Evaluation.VECTORIZED and comparison.allow_for_batches():
            exactly = False
        if change := comparison.find_change(exactly):
            return change + _OR_STATE
        if extras_differ(prepared, evaluate, result, layout.integer):
            return "its extra values are not the same"
    else:
        change = _change_at_draws(surely, result, exactly)
    if change or not (probes := _probes_of(result._resumption)) or "x" not in probes.values:
        return change
    points, before = probes.values["x"], probes.log_density
    return _change_at(evaluate, points, before, Tolerance.at(before[:1]))


def _recognised_model(job: Job, prepared: Prepared, result: Result, exactly: bool) -> Result:
    """If the chains' states no longer have their densities, either the model is another, or this
    release holds it in other variables. The model's own variables tell which."""
    posterior, run = job.request.target, result._resumption
    assert isinstance(posterior, Posterior)
    in_states: str | None = _VARIABLES
    if digest_of(job.request.layout) == run.space:
        in_states = _change_at_draws(evaluator(prepared, job.request.layout), result, exactly)
    if in_states is None:
        _require_same_report(job, prepared, result, exactly)
    elif run.snapshot.from_this_build:
        raise job.refusal(in_states)
    change = in_states and in_states + _OR_RELEASE
    if probes := _probes_of(run) or models.draws_as_probes(posterior._model, result):
        with suppress(*models.CANNOT_EVALUATE):
            change = models.find_change(posterior, job.request.asked["keep"], probes)
        if in_states and not (change or models.has_the_stated_bounds(posterior, probes, result)):
            change = _VARIABLES
    if change:
        raise job.refusal(change)
    return models.restated(job, prepared, result) if in_states and not job.is_complete else result


def _probes_of(run: Resumption) -> Probes | None:
    return run.identity.probes() if run.identity else None


def _change_at_draws(evaluate: Evaluate, result: Result, exactly: bool) -> str | None:
    """For a target that is cheap to evaluate, and never noisy."""
    run = result._resumption
    points, before = run.reference_points
    if (
        exactly
        and (rows := np.flatnonzero(differ_beyond_rounding(before, now := evaluate(points)))).size
    ):
        return describe(points[rows[0]], before[rows[0]], now[rows[0]])
    wanted = min(max(result.evaluations // _EVALUATIONS_FOR_A_DRAW, _FEWEST_DRAWS), _MOST_DRAWS)
    points, before = map(
        np.concatenate, zip(run.reference_points, outermost_draws(run, wanted), strict=True)
    )
    return _change_at(evaluate, points, before, Tolerance.at(before))


def _change_at(
    evaluate: Evaluate, points: Floats, before: Floats, tolerance: Tolerance
) -> str | None:
    rows = np.flatnonzero(tolerance.differ(before, now := evaluate(points)))
    return describe(points[rows[0]], before[rows[0]], now[rows[0]]) if rows.size else None


def _require_same_report(job: Job, prepared: Prepared, result: Result, exactly: bool) -> None:
    """A file's earlier chunks hold a model's derived values as they were defined then."""
    earlier, kept = result._resumption, job.request.kept
    if not earlier.steps:
        return
    states, last = earlier.states[:, -1:], result._draws[:, -1:]
    states = states[..., kept] if states.shape[-1] == job.request.layout.dim else states
    if states.shape[-1] == len(kept):
        stored = replace(
            result,
            _draws=states,
            _columns=kept,
            _layout=job.request.layout,
            log_density=earlier.state_log_density[:, -1:],
        )
        now = prepared.present(stored, np.array([earlier.last_step]))
        # Another build may draw other values of the variables that were marginalised.
        if (now.keys(), now._draws.shape) == (result.keys(), last.shape) and (
            not exactly or np.allclose(now._draws, last, equal_nan=True, rtol=1e-9, atol=1e-12)
        ):
            return
    raise job.refusal(models.DERIVED_VALUES)
