"""Knows a model by its variables, whatever the chains hold in their place."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hastings._common.checks import Floats
from hastings._common.errors import FileError
from hastings._common.layout import Layout, Variable
from hastings.graph import Unsupported
from hastings.model.distributions.multivariate import Constrained
from hastings.model.expressions.formula import Formula, starts_of, values_at
from hastings.model.model import Model
from hastings.model.run.posterior import Posterior, exclusively
from hastings.model.variables import Latent, places_of
from hastings.results.result import Result
from hastings.results.resumption import Probes, digest_of
from hastings.run.identity import digests
from hastings.run.identity.probes import Evaluate, Tolerance, around, describe, some_states, spaced
from hastings.run.job import Job
from hastings.targets.prepared import Prepared

DERIVED_VALUES = "its derived values are not the same"
CANNOT_EVALUATE = Unsupported, MemoryError, ValueError
"""The plain joint density may be too large, or a matrix nearly singular. That loses no draw."""
_FIRST_RELEASES_MARGINALISED = "Summed out and drawn back"  # The line of its plans.
_DRAWS_COMPARED = 32
_MOST_DERIVED = 1 << 16  # Numbers, at all the probes together.


def digest_of_model(model: Model, keep: list[str] | None) -> Callable[[], int]:
    """Of what the user has stated so far. More may be added before it is called."""
    latents, terms = list(model._latents), list(model._terms)
    derived = {name: model._derived[name] for name in _kept_derived(model, keep)}

    @functools.cache
    def digest() -> int:
        nodes = [*(term.node for term in terms), *(symbol.node for symbol in derived.values())]
        found = digests.of_nodes(nodes, {latent.state: latent.name for latent in latents})
        variables = [(v.name, v.shape, v.integer, v.low, v.high) for v in latents]
        density = digests.total(found[: len(terms)])
        return digests.of_data([variables, density, list(derived), found[len(terms) :]])

    return digest


class Variables:
    """Turns a run's states into probes. It holds nothing of the run's kernels."""

    def __init__(self, posterior: Posterior, keep: list[str] | None) -> None:
        self._model, self._keep = posterior._model, keep
        self._names, self._layout = set(self._model._names), posterior._own_layout
        self._presented = functools.cache(
            functools.partial(posterior.derived_of, [v.name for v in self._model._latents])
        )

    @exclusively
    @np.errstate(all="ignore")
    def probes(self, result: Result, rays: int) -> Probes | None:
        """None if the model has grown since the run."""
        with suppress(*CANNOT_EVALUATE):
            return self._probes(result, rays) if self._model._names == self._names else None
        return None

    def _probes(self, result: Result, rays: int) -> Probes | None:
        model, latents = self._model, self._model._latents
        states = some_states(result._resumption, rays)[None]
        drawn = self._presented()(
            replace(
                result,
                _draws=states,
                _columns=np.arange(self._layout.dim),
                _layout=self._layout,
                log_density=np.zeros(states.shape[:2]),
            )
        )
        sizes = [latent.value.size for latent in latents]
        points, log_density = around(
            _rows(latents, drawn, states.shape[1]),
            np.repeat([latent.integer for latent in latents], sizes),
            np.repeat([not _is_constrained(latent) for latent in latents], sizes),
            _joint_density(model),
            rays,
        )
        if not np.isfinite(log_density[:1]).any():  # As when a draw's values underflow.
            return None
        parts = np.split(points, np.cumsum(sizes)[:-1], axis=1)
        values = {v.name: x.reshape(-1, *v.shape) for v, x in zip(latents, parts, strict=True)}
        derived = _kept_derived(model, self._keep)
        count = 1 + _MOST_DERIVED // (1 + sum(model._derived[name].size for name in derived))
        values |= _derived(model, derived, points[:count])
        return Probes(values, log_density, _stated_bounds(model))


def draws_as_probes(model: Model, result: Result) -> Probes | None:
    """For a file of the first release, if it has every latent."""
    chains, draws = result.log_density.shape
    if result._resumption.identity or not (
        draws and all(latent.name in result for latent in model._latents)
    ):
        return None
    rows = np.divmod(spaced(chains * draws, _DRAWS_COMPARED), draws)
    return Probes({name: result[name][rows] for name in result}, result.log_density[rows])


def has_the_stated_bounds(posterior: Posterior, probes: Probes, result: Result) -> bool:
    """A file with no digest of them is from the first release. Its `space` has those bounds, for
    the latents that were not marginalised."""
    latents = posterior._model._latents
    if probes.bounds is not None:
        return probes.bounds == _stated_bounds(posterior._model)
    notes = (entry for entry in result.plan.entries if entry.kernel == _FIRST_RELEASES_MARGINALISED)
    marginalised = [name for note in notes for name in note.on.split(", ")]
    held = [latent for latent in latents if latent.name not in marginalised]
    candidates = _members(posterior), held, [latent for latent in held if latent.missing is None]
    return result._resumption.space in map(_digest_of_bounds, candidates)


@exclusively
@np.errstate(all="ignore")
def find_change(posterior: Posterior, keep: list[str] | None, probes: Probes) -> str | None:
    model = posterior._model
    shapes = {name: values.shape[1:] for name, values in probes.values.items()}
    if any(shapes.pop(latent.name, None) != latent.shape for latent in model._latents):
        return "its variables are not the same"
    points = _rows(model._latents, probes.values, len(probes.log_density))
    before, now = probes.log_density, _joint_density(model)(points)
    tolerance = Tolerance.at(before[:1])
    for row in np.flatnonzero(tolerance.differ(before, now))[:1]:
        point = {latent.name: probes.values[latent.name][row].tolist() for latent in model._latents}
        return describe(point, before[row], now[row])
    derived = _kept_derived(model, keep)
    if shapes != {name: model._derived[name].shape for name in derived}:
        return DERIVED_VALUES
    count = len(probes.values[derived[0]]) if derived else 0
    rows = np.flatnonzero(tolerance.matters(before[:count]))
    for name, values in _derived(model, derived, points[rows]).items():
        old = probes.values[name][rows]
        rounding = 1e-9 * abs(old[np.isfinite(old)]).max(initial=0)
        if not np.allclose(values, old, rtol=1e-6, atol=rounding, equal_nan=True):
            return DERIVED_VALUES
    return None


def restated(job: Job, prepared: Prepared, result: Result) -> Result:
    """The same result, with states such as this release's chains hold."""
    posterior, layout, earlier = job.request.target, job.request.layout, result._resumption
    assert isinstance(posterior, Posterior)
    members, (chains, draws) = _members(posterior), result.log_density.shape
    states, values = earlier.states, earlier.state_log_density
    if draws and all(latent.name in result for latent in members):
        with np.errstate(all="ignore"):
            rows = posterior.states_at(
                {v: result[v.name].reshape(chains * draws, -1).astype(float) for v in members}
            )
        values = prepared.native.evaluate(layout.native(), rows.T).reshape(chains, draws)
        states = rows.reshape(chains, draws, -1)
        positions, states = states[:, -1], states[..., job.request.kept]
    elif earlier.warming_up or not draws:
        positions = posterior._starts(chains, job.generator)
    else:
        raise (FileError if job.from_checkpoint else ValueError)(
            "This release holds the model in other variables than the run did, and keep has left "
            "out some of them. The draws load, but cannot be extended. Start a new run."
        )
    resumption = replace(
        earlier,
        space=digest_of(layout),
        reference_points=(positions, prepared.native.evaluate(layout.native(), positions.T)),
        snapshot=replace(earlier.snapshot, positions=positions),
        states=states,
        state_log_density=values,
    )
    return replace(result, _resumption=resumption)


def _members(posterior: Posterior) -> list[Latent]:
    """The model's own latents that the chains hold in some form."""
    return [latent for members in posterior._members.values() for latent in members]


def _kept_derived(model: Model, keep: list[str] | None) -> list[str]:
    return [name for name in model._derived if keep is None or name in keep]


def _is_constrained(latent: Latent) -> bool:
    return isinstance(latent.distribution, Constrained)


def _support(latent: Latent) -> tuple[Floats, Floats]:
    """Of the values, or for a constrained latent of its state."""
    if _is_constrained(latent):
        return latent.low, latent.high
    assert latent.prior
    shape, own = latent.prior.value.shape, slice(None) if latent.missing is None else latent.missing
    low, high = (np.broadcast_to(edge, shape).ravel() for edge in latent.distribution._support())
    return low[own].astype(float), high[own].astype(float)


def _digest_of_bounds(latents: list[Latent]) -> int:
    """As the first release made a run's `space`."""
    if not latents:
        return 0
    low, high = np.concatenate(list(map(_support, latents)), axis=1)
    integer = np.repeat([v.integer for v in latents], [v.size for v in latents])
    places = places_of(latents)
    variables = {
        v.name: Variable(places[v.state], v.shape if v.size == v.value.size else (v.size,))
        for v in latents
    }
    return digest_of(Layout.of(len(low), low, high, integer, variables))


def _stated_bounds(model: Model) -> int:
    return _digest_of_bounds([v for v in model._latents if not _is_constrained(v)])


def _rows(latents: list[Latent], values: Any, count: int) -> Floats:
    """The latents' values side by side."""
    return np.hstack([values[latent.name].reshape(count, -1) for latent in latents], dtype=float)


def _joint_density(model: Model) -> Evaluate:
    g, latents = model._graph, model._latents
    total = g.defined(g.total(g.sum(term.node) for term in model._terms))
    formula = None if total.constant else Formula([total], starts_of([v.value for v in latents]))
    low, high = np.hstack(
        [
            np.outer([-1, 1], np.full(v.value.size, np.inf)) if _is_constrained(v) else _support(v)
            for v in latents
        ]
    )

    def evaluate(rows: Floats) -> Floats:
        values = formula(rows)[:, 0] if formula else total.data
        return np.where(((rows >= low) & (rows <= high)).all(axis=1), values, -np.inf)

    return evaluate


def _derived(model: Model, names: list[str], rows: Floats) -> dict[str, Floats]:
    symbols = [model._derived[name] for name in names]
    places = starts_of([latent.value for latent in model._latents])
    found = values_at([symbol.node for symbol in symbols], places, rows)
    return {
        name: np.broadcast_to(x, (len(rows), symbol.size)).reshape(len(rows), *symbol.shape)
        for name, symbol, x in zip(names, symbols, found, strict=True)
    }
