"""What is done with a result afterwards: diagnostics, summaries, saving and loading."""

import tempfile
from pathlib import Path

import numpy as np

import hastings as hs
from bench.harness import best_seconds
from bench.report import Table, figure

CHAINS, DRAWS = 16, 1000
DIMENSIONS = (3, 30, 300)


def milliseconds(dim: int, path: Path) -> dict[str, str]:
    target = hs.targets.Gaussian(np.zeros(dim))
    result = hs.sample(target, chains=CHAINS, draws=DRAWS, rng=1, threads=1)
    work = {
        "`hs.diagnostics.mixing`": lambda: hs.diagnostics.mixing(result["x"]),
        "`result.summary()`, printed": lambda: str(result.summary()),
        "`result.expectation(np.square)`": lambda: result.expectation(np.square),
        "`result.to_arviz()`": result.to_arviz,
        "`result.plot()`, drawn": lambda: result.plot().canvas.draw(),
        "`result.save`": lambda: result.save(path),
        "`hs.load`": lambda: hs.load(path),
    }
    seconds = best_seconds(*work.values(), rounds=2)
    return {what: figure(1e3 * s) for what, s in zip(work, seconds, strict=True)}


def tables() -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        columns = [milliseconds(dim, Path(folder) / f"{dim}.hastings") for dim in DIMENSIONS]
    rows = [[what, *(column[what] for column in columns)] for what in columns[0]]
    header = [f"On {CHAINS} chains of {DRAWS:,} draws", *(f"{d} quantities" for d in DIMENSIONS)]
    return [Table("results", header, rows)]
