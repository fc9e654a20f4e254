"""Gibbs sweeps over many normal means: the builtin, the model, and a Numba loop."""

import hastings as hs
from bench.harness import isolated, peak_megabytes, timed
from bench.report import Table, figure
from bench.workloads.models import JamesStein

CHAINS = 16


def sweeps(groups: int) -> int:
    return max(10, 3_000_000 // groups)


def ours(groups: int, builtin: bool) -> tuple[float, float]:
    """Nanoseconds a site, set-up included, and the peak memory."""

    def sample(workload: JamesStein, draws: int) -> hs.Result:
        target = hs.targets.HierarchicalNormal(workload.y) if builtin else workload.define(hs)
        options = {"chains": CHAINS, "warmup": 0, "keep": ["mu", "A"], "rng": 1, "threads": 1}
        return hs.sample(target, draws=draws, **options)

    sample(JamesStein(20), 10)  # Pays for imports.
    _, seconds = timed(sample, JamesStein(groups), sweeps(groups))
    return 1e9 * seconds / (CHAINS * sweeps(groups) * groups), peak_megabytes()


def tables() -> list[Table]:
    from bench.peers import numba_loops  # Here, so that Numba adds nothing to our memory.

    rows = []
    for groups in (1000, 100_000, 1_000_000):
        both = [isolated("bench.wide.sweeps:ours", groups, builtin) for builtin in (True, False)]
        loop = numba_loops.james_stein(JamesStein(groups), 1, 4 * sweeps(groups))
        cells = [f"{figure(nanoseconds)} ns, {figure(peak)} MB" for nanoseconds, peak in both]
        theirs = 1e9 * loop.seconds / (4 * sweeps(groups) * groups)
        rows.append([f"{groups:,}", f"{sweeps(groups):,}", *cells, f"{figure(theirs)} ns"])
    return [Table("sweeps", ["Means", "Sweeps", "Builtin", "Model", "Numba loop"], rows)]
