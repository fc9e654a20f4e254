"""A result as records, and back. The keys here are those of the format."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from hastings._common.layout import Layout, Variable
from hastings.io.storage import database
from hastings.io.storage.database import Database, Stamp
from hastings.results.plan import Plan, PlanEntry
from hastings.results.result import Result
from hastings.results.resumption import Identity, Resumption, Snapshot, this_build
from hastings.targets.function.extras import as_array

_CHUNK_BYTES = 1 << 23
_SERIES = ("draws", "log_density", "extras", "states", "state_log_density")
# The fields that the format knows by another name.
_KEYS = {"reference_points": "witnesses", "evaluation_cache": "journal"}
_FIELDS = {key: field for field, key in _KEYS.items()}


def save(result: Result, path: Path) -> None:
    with database.creating(path) as file:
        write(result, file, "", after=-1)


def load(path: Path) -> Result:
    with database.reading(path) as file:
        return read(file)


def write(result: Result, file: Database, writer: str, after: int) -> Stamp:
    """The file has the draws up to the step `after`. The result need hold only the later ones."""
    head, steps = _head_of(result), result._resumption.steps
    file.keep_chunks_touching(steps.start, after)
    for first, last, chunk in _chunks_of(result, after):
        file.add_chunk(first, last, chunk)
    file.replace_head(head, writer)
    return file.stamp()


def _fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


def _head_of(result: Result) -> dict[str, Any]:
    layout, plan, resumption = result._layout, result.plan, result._resumption
    steps, snapshot = resumption.steps, resumption.snapshot
    return {
        "steps": [steps.start, steps.step, len(steps)],
        "width": result._draws.shape[2],
        "state_width": None if resumption.states is result._draws else resumption.states.shape[2],
        "sample_stats": {name: array.dtype.name for name, array in result.sample_stats.items()},
        "variables": {name: asdict(variable) for name, variable in layout.variables.items()},
        "integer": np.asarray(layout.integer),
        "bounds": layout.bounds(),
        "columns": result._columns,
        "ess_left_out": result._ess_left_out,
        "unseen_sizes": result._unseen_sizes and result._unseen_sizes(),
        "problems": result.problems,
        "evaluations": result.evaluations,
        "plan": _fields_of(plan) | {"entries": list(map(_fields_of, plan.entries))},
        "resumption": {
            "asked": resumption.asked,
            "goal": resumption.goal,
            "seed": resumption.seed,
            "origin": resumption.origin,
            "start": resumption.start,
            "dispersed": resumption.dispersed,
            "space": resumption.space,
            "warming_up": resumption.warming_up,
            "finished": resumption.finished,
            _KEYS["reference_points"]: resumption.reference_points,
            "snapshot": _renamed(_fields_of(snapshot), _KEYS)
            | {"build": snapshot.build or this_build()},
        },
        "identity": resumption.identity and resumption.identity.as_data(),
    }


def _chunks_of(result: Result, after: int) -> Iterator[tuple[int, int, dict[str, Any]]]:
    resumption = result._resumption
    series = [result._draws, result.log_density, result.extras]
    if resumption.states is not result._draws:
        series += [resumption.states, resumption.state_log_density]
    held = {name: array for name, array in zip(_SERIES, series, strict=False) if array is not None}
    held |= result.sample_stats
    count = result._draws.shape[1]
    steps = resumption.steps[len(resumption.steps) - count :]
    rows = max(1, _CHUNK_BYTES * count // max(1, sum(array.nbytes for array in held.values())))
    for start in range(len(range(steps.start, after + 1, steps.step)), count, rows):
        own = slice(start, start + rows)
        yield steps[own][0], steps[own][-1], {name: array[:, own] for name, array in held.items()}


def read(file: Database) -> Result:
    head = file.head()
    first, thin, count = head["steps"]
    steps = range(first, first + thin * count, thin)
    plan = Plan(**head["plan"] | {"entries": [PlanEntry(**e) for e in head["plan"]["entries"]]})
    statistics = head.get("sample_stats", {})
    series = _series(file, steps, plan.chains, head["width"], head["state_width"], statistics)
    saved = _renamed(head["resumption"], _FIELDS)
    saved["snapshot"] = Snapshot(**_renamed(saved["snapshot"], _FIELDS))
    resumption = Resumption(
        **saved,
        steps=steps,
        states=series.get("states", series["draws"]),
        state_log_density=series.get("state_log_density", series["log_density"]),
        identity=Identity.from_data(head["identity"]) if head.get("identity") else None,
    )
    sizes = head.get("unseen_sizes")
    return Result(
        series["draws"],
        head["columns"],
        _layout_in(head),
        series["log_density"],
        head["problems"],
        head["evaluations"],
        plan,
        series.get("extras"),
        sample_stats={name: series[name] for name in statistics},
        _resumption=resumption,
        _ess_left_out=head.get("ess_left_out", np.inf),
        _unseen_sizes=None if sizes is None else sizes.copy,
    )


def _layout_in(head: dict[str, Any]) -> Layout:
    variables = {name: Variable(**variable) for name, variable in head["variables"].items()}
    dim, bounds = len(head["integer"]), head.get("bounds", np.empty((0, 3)))
    edges = np.tile([-np.inf, np.inf], (dim, 1))
    edges[bounds[:, 0].astype(int)] = bounds[:, 1:]
    return Layout.of(dim, edges[:, 0], edges[:, 1], head["integer"], variables)


def _series(
    file: Database,
    steps: range,
    chains: int,
    width: int,
    state_width: int | None,
    statistics: dict[str, str],
) -> dict[str, Any]:
    """Chunks also hold draws that thinning has since dropped. Of two copies, the later counts."""
    shape = chains, len(steps)
    series = {"draws": np.empty((*shape, width)), "log_density": np.empty(shape)}
    if state_width is not None:
        series |= {"states": np.empty((*shape, state_width)), "state_log_density": np.empty(shape)}
    series |= {name: np.empty(shape, dtype) for name, dtype in statistics.items()}
    extras, found = [], np.zeros(len(steps), bool)
    for first, last, chunk in file.chunks():
        size = chunk["draws"].shape[1]
        offsets = first - steps.start + np.arange(size) * ((last - first) // max(size - 1, 1))
        rows, between = np.divmod(offsets, steps.step)
        wanted = (between == 0) & (rows >= 0) & (rows < len(steps))
        if not wanted.any():
            continue
        source, place = _as_slice(np.flatnonzero(wanted)), _as_slice(rows[wanted])
        found[place] = True
        for name, array in series.items():
            array[:, place] = chunk[name][:, source]
        if "extras" in chunk:
            extras.append((place, chunk["extras"][:, source]))
    if not found.all():
        raise ValueError("draws are missing")
    return series | ({"extras": _joined(extras, shape)} if extras else {})


def _as_slice(even: Any) -> slice:
    return slice(even[0], even[-1] + 1, even[1] - even[0] if len(even) > 1 else 1)


def _joined(extras: list[tuple[slice, Any]], shape: tuple[int, int]) -> Any:
    values = np.full(shape, None)
    for place, array in extras:
        rows = array.reshape(len(array) * array.shape[1], *array.shape[2:])
        values[:, place] = np.fromiter(rows, object, len(rows)).reshape(array.shape[:2])
    return as_array(values.ravel().tolist(), shape)
