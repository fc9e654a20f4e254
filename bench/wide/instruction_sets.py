"""The same work on each instruction set that this processor has."""

import numpy as np

from bench import ours
from bench.harness import isolated
from bench.report import Table, figure
from bench.wide.attempt import milliseconds
from bench.wide.interfaces import run
from bench.workloads.everyday import EVERYDAY
from bench.workloads.walks import Walk
from hastings._core import supported_sets


def measure() -> dict[str, str]:
    walk = Walk(10, draws=30)
    column = {"`raw10`, ns a step": figure(1e9 * ours.walk(walk, 1).seconds / walk.steps)}
    workloads = [kind(kind.sizes[1], np.random.default_rng(1)) for kind in EVERYDAY]
    run(workloads[0], "Traced")  # Pays for imports.
    return column | {f"{w.title}: {w.sizes[1]}": milliseconds(run(w, "Traced")) for w in workloads}


def tables() -> list[Table]:
    columns = [isolated(f"{__name__}:measure", HASTINGS_SIMD=name) for name in supported_sets]
    rows = [[what, *(column[what] for column in columns)] for what in columns[0]]
    return [Table("instruction_sets", ["Work", *supported_sets], rows)]
