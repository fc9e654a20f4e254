"""The everyday workloads through each interface, at three sizes and on each instruction set."""

from bench import scoring
from bench.harness import Run, isolated
from bench.report import Table
from bench.wide.attempt import milliseconds
from bench.wide.interfaces import INTERFACES
from bench.workloads.everyday import EVERYDAY
from hastings._native import supported_sets

MEASURE = "bench.wide.interfaces:measure"


def cell(run: Run | str | None) -> str:
    return milliseconds(run) if isinstance(run, Run) else run or ""


def largest_gap(runs: list[Run | str | None]) -> str:
    """Between the first run that converged and each of the others."""
    moments = [scoring.moments(r.draws) for r in runs if isinstance(r, Run) and r.converged]
    gaps = [scoring.disagreement(moments[0], other) for other in moments[1:]]
    return scoring.show_gap(max(gaps, default=None))


def by_interface() -> Table:
    rows = []
    for kind in EVERYDAY:
        runs = isolated(MEASURE, kind, kind.sizes, INTERFACES)
        for size in kind.sizes:
            row = [runs.get((size, interface)) for interface in INTERFACES]
            title = kind.title if size == kind.sizes[0] else ""
            rows.append([title, f"{size:,}", *map(cell, row), largest_gap(row)])
    return Table("interfaces", ["Workload", "Size", *INTERFACES, "Largest gap"], rows)


def by_instruction_set() -> Table:
    rows = []
    for kind in EVERYDAY:
        size, cells = kind.sizes[1], []
        for name in supported_sets:
            runs = isolated(MEASURE, kind, [size], ["Traced"], HASTINGS_SIMD=name)
            cells.append(cell(runs[size, "Traced"]))
        rows.append([kind.title, f"{size:,}", *cells])
    return Table("instruction_sets", ["Traced workload", "Size", *supported_sets], rows)


def tables() -> list[Table]:
    return [by_interface(), by_instruction_set()]
