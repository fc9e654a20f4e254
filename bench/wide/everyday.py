"""The everyday workloads through each interface, at three sizes."""

from bench import scoring
from bench.harness import Run, isolated
from bench.report import Table
from bench.wide.attempt import milliseconds
from bench.wide.interfaces import INTERFACES
from bench.workloads.everyday import EVERYDAY


def cell(run: Run | str | None) -> str:
    return milliseconds(run) if isinstance(run, Run) else run or ""


def largest_gap(runs: list[Run | str | None]) -> str:
    """Between the first run that converged and each of the others."""
    moments = [scoring.moments(r.draws) for r in runs if isinstance(r, Run) and r.converged]
    gaps = [scoring.disagreement(moments[0], other) for other in moments[1:]]
    return scoring.show_gap(max(gaps, default=None))


def tables() -> list[Table]:
    rows = []
    for kind in EVERYDAY:
        runs = isolated("bench.wide.interfaces:measure", kind, kind.sizes, INTERFACES)
        for size in kind.sizes:
            row = [runs.get((size, interface)) for interface in INTERFACES]
            title = kind.title if size == kind.sizes[0] else ""
            rows.append([title, f"{size:,}", *map(cell, row), largest_gap(row)])
    return [Table("interfaces", ["Workload", "Size", *INTERFACES, "Largest gap"], rows)]
