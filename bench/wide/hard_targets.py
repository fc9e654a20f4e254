"""How often the default kernel is right about targets that are hard to see the whole of."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import special

import hastings as hs
from bench.harness import timed
from bench.report import Table, figure
from bench.workloads.hard import PANEL, Hard

RUNS, MAX_TIME = 40, 20.0
TAIL, WRONG = 0.03, 4.5


def errors(hard: Hard, result: hs.Result) -> np.ndarray:
    """Of the mean and of both tails of each score, in the run's own standard errors."""
    scores, edge = np.stack(hard.scores(result["x"]), axis=-1), special.ndtri(TAIL)
    found = hs.diagnostics.mean(np.stack([scores, scores < edge, scores > -edge], axis=-1))
    return ((found.value - [0, TAIL, TAIL]) / found.error).ravel()


def trials(
    make: Callable[[np.random.Generator], Hard], trace: bool, seeds: range
) -> tuple[np.ndarray, np.ndarray]:
    """The errors of the runs that converged, and the evaluations and seconds of all."""
    found, costs = [], []
    for seed in seeds:
        hard = make(np.random.default_rng(seed))
        options = {"rng": seed, "threads": 1, "max_time": MAX_TIME, "progress": False}
        with warnings.catch_warnings(action="ignore"):
            result, seconds = timed(lambda: hs.sample(hard.target(trace), hard.start, **options))  # noqa: B023
            found += [errors(hard, result)] if result.converged else []
        costs.append((result.evaluations, seconds))
    return np.array(found).reshape(len(found), -1 if found else 1), np.array(costs)


def _row(name: str, found: list[np.ndarray], costs: np.ndarray) -> list[str]:
    evaluations, seconds = np.median(costs, axis=0)
    return [
        name,
        f"{len(found)} of {len(costs)}",
        f"{np.mean(abs(np.concatenate(found)) < 1.96):.1%}" if found else "",
        str(sum(abs(run).max() > WRONG for run in found)),
        figure(evaluations),
        figure(seconds),
    ]


def _table(name: str, trace: bool, runs: int) -> Table:
    done = {make.__name__: trials(make, trace, range(runs)) for make in PANEL}
    rows = [_row(f"`{key}`", list(found), costs) for key, (found, costs) in done.items()]
    every = [run for found, _ in done.values() for run in found]
    rows.append(_row("All", every, np.concatenate([costs for _, costs in done.values()])))
    heads = ["Target", "Converged", "95% intervals covering", "Wrong", "Evaluations", "Seconds"]
    return Table(name, heads, rows)


def tables() -> list[Table]:
    return [_table("hard_traced", True, RUNS), _table("hard_black_box", False, RUNS // 4)]
