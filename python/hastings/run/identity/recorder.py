"""Gathers, during a run, what will identify its target."""

import functools
from collections.abc import Callable

import numpy as np

from hastings._common.checks import Floats
from hastings._common.layout import Layout
from hastings._core import core
from hastings.model.run.posterior import Posterior
from hastings.results.result import Result
from hastings.results.resumption import Identity, Probes, ReservoirSample, Resumption
from hastings.run.identity import digests, models
from hastings.run.identity.probes import Evaluate, around, differ_beyond_rounding, some_states
from hastings.run.job import Job
from hastings.targets import LogisticRegression
from hastings.targets.builtin.base import Builtin
from hastings.targets.function.traced import Traced
from hastings.targets.prepared import Evaluation, Prepared

_FEWEST_RAYS, _MOST_RAYS = 16, 64
_EVALUATIONS_FOR_A_RAY = 1000  # So that probes are about 1% of a large trace's evaluations.
_STATES_FOR_A_RAY = 4
_LARGEST_TRACE_HELD = 50_000  # By its cost. A result is not to hold a second copy of large data.


class Recorder:
    """A black box is known by a sample of the run's own evaluations, since more calls could be slow
    or fail. Any other target is known by a digest, and for other builds by probes."""

    def __init__(self, job: Job, prepared: Prepared) -> None:
        self._request, self._prepared = job.request, prepared
        self._digest = digest_of_target(job, prepared)
        self._reservoir = self._variables = None
        self.target = prepared.native
        """What the run is to evaluate."""
        if is_black_box(prepared):
            earlier, self._reservoir = job.earlier, core.Reservoir(job.request.layout.dim)
            if earlier and (known := earlier._resumption.identity) and known.sample:
                self._reservoir.absorb(known.sample)
            seed = job.seed + (earlier.evaluations if earlier else 0)
            self.target = self._reservoir.sampling(prepared.native, seed)
        elif isinstance(target := job.request.target, Posterior):
            self._variables = models.Variables(target, job.request.asked["keep"])

    def identity(self, result: Result) -> Identity:
        """`result` has the chains' states. What is put off holds nothing of the run's kernels."""
        run, target, layout = result._resumption, self._request.target, self._request.layout
        if self._reservoir:
            return Identity(
                self._digest, lambda: None, ReservoirSample(*self._reservoir.contents())
            )
        if self._variables:
            probes = functools.partial(self._variables.probes, result, _MOST_RAYS)
        elif isinstance(target, Builtin):
            probes = functools.partial(_probes, run, layout, target.log_density, _MOST_RAYS)
        else:
            return self._of_a_trace(result)
        return Identity(self._digest, functools.cache(probes), None)

    def _of_a_trace(self, result: Result) -> Identity:
        run, layout, digest = result._resumption, self._request.layout, self._digest
        evaluate = evaluator(self._prepared, layout)
        assert isinstance(self._prepared, Traced)
        assert self._prepared.value
        if self._prepared.value.cost > _LARGEST_TRACE_HELD:
            rays = np.clip(result.evaluations // _EVALUATIONS_FOR_A_RAY, _FEWEST_RAYS, _MOST_RAYS)
            return Identity.of(digest(), _probes(run, layout, evaluate, int(rays)))

        @functools.cache
        def found() -> tuple[int | None, Probes | None]:
            # A graph shares read-only data, whose owner may have changed them since the run.
            if differ_beyond_rounding(
                run.reference_points[1], evaluate(run.reference_points[0])
            ).any():
                return None, None
            return digest(), _probes(run, layout, evaluate, _MOST_RAYS)

        return Identity(lambda: found()[0], lambda: found()[1], None)


def _probes(run: Resumption, layout: Layout, evaluate: Evaluate, rays: int) -> Probes | None:
    states = some_states(run, _STATES_FOR_A_RAY * rays)
    points, values = around(states, layout.integer, np.ones(layout.dim, bool), evaluate, rays)
    return Probes({"x": points}, values)


def is_black_box(prepared: Prepared) -> bool:
    return prepared.evaluation != Evaluation.LANES and not isinstance(prepared, Traced)


def digest_of_target(job: Job, prepared: Prepared) -> Callable[[], int | None]:
    target = job.request.target
    if isinstance(target, Posterior):
        return models.digest_of_model(target._model, job.request.asked["keep"])
    if isinstance(target, Builtin):
        return functools.cache(lambda: _digest_of_builtin(target))
    if not isinstance(prepared, Traced):
        return lambda: None
    outputs, narrowed = prepared.outputs, prepared.layout
    return functools.cache(lambda: digests.of_data([digests.of_nodes(outputs), narrowed]))


def _digest_of_builtin(target: Builtin) -> int:
    parts = dict(vars(target))
    if isinstance(target, LogisticRegression):
        parts["rows"] = digests.of_rows(parts.pop("_design"), parts.pop("_y"))
    return digests.of_data([type(target).__name__, parts])


def evaluator(prepared: Prepared, layout: Layout) -> Evaluate:
    """A trace is evaluated alone, with no call of the function."""
    if not isinstance(prepared, Traced):
        space = layout.native()
        return lambda points: prepared.native.evaluate(space, points.T)
    graph, may_doubt = prepared.value, prepared.outputs[1].fill != 0
    assert graph

    def evaluate(points: Floats) -> Floats:
        values = np.fmax(graph(points)[:, 0], -np.inf)
        if may_doubt:
            values[graph(points, 1)[:, 0] != 0] = np.nan
        values[((points < layout.low) | (points > layout.high)).any(axis=1)] = -np.inf
        return values

    return evaluate
