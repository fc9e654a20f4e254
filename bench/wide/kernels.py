"""Each kind of kernel through each interface, on the Student t regression of the usual size."""

import numpy as np

import hastings as hs
from bench.report import Table
from bench.wide.attempt import milliseconds
from bench.wide.interfaces import INTERFACES, run
from bench.workloads.everyday import Robust

KERNELS = [hs.Automatic, hs.RandomWalk, hs.Independence, hs.Directional, hs.Slice]
WITH_GRADIENTS = [hs.Langevin, hs.BarkerProposal, hs.Hamiltonian]


def tables() -> list[Table]:
    workload, rows = Robust(Robust.sizes[1], np.random.default_rng(1)), []
    for name in ("Numba", "Model"):
        run(workload, name)  # Pays for imports.
    for kernel in KERNELS + WITH_GRADIENTS:
        usable = INTERFACES if kernel in KERNELS else ["Traced", "Model"]
        runs = {name: milliseconds(run(workload, name, kernel=kernel())) for name in usable}
        rows.append([f"`{kernel.__name__}`", *(runs.get(name, "") for name in INTERFACES)])
    return [Table("kernels", ["Kernel", *INTERFACES], rows)]
