"""JAGS, through its script mode."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.harness import Run, timed
from bench.workloads.models import JamesStein, SpikeSlab


def _run(model: str, data: dict[str, np.ndarray], scored: list[str], draws: int, seed: int) -> Run:
    """JAGS has no clock, so its sampling time is that of a long run less that of one draw."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").write_text(f"model {{\n{model}\n}}\n")
        (folder / "data").write_text("".join(_in_r(*item) for item in data.items()))
        (folder / "seed").write_text(f'".RNG.name" <- "base::Super-Duper"\n".RNG.seed" <- {seed}\n')

        def jags(count: int) -> None:
            script = ['model in "model"', 'data in "data"', "compile", 'parameters in "seed"']
            script += ["initialize", "update 50", *(f"monitor {name}" for name in scored)]
            script += [f"update {count}", "coda *", "exit\n"]
            (folder / "script").write_text("\n".join(script))
            subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)

        (_, before), (_, whole) = timed(jags, 1), timed(jags, draws)
        values = np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(-1, draws).T
    return Run(values[None], whole - before, before)


def _in_r(name: str, array: np.ndarray) -> str:
    values, shape = (", ".join(map(str, numbers)) for numbers in (array.ravel("F"), array.shape))
    return f"{name} <- structure(c({values}), .Dim=c({shape}))\n"


def james_stein(workload: JamesStein, seed: int) -> Run:
    model = """mu ~ dnorm(0, 1e-6); tau ~ dgamma(2, 2); A <- 1 / tau
    for (i in 1:length(y)) { theta[i] ~ dnorm(mu, tau); y[i] ~ dnorm(theta[i], 1) }"""
    return _run(model, {"y": workload.y}, ["mu", "A", "theta[1:10]"], 4000, seed)


def spike_slab(workload: SpikeSlab, seed: int) -> Run:
    model = """tau ~ dgamma(1, 1)
    for (j in 1:100) { on[j] ~ dbern(0.05); b[j] ~ dnorm(0, 1); e[j] <- on[j] * b[j] }
    mu <- x %*% e
    for (i in 1:length(y)) { y[i] ~ dnorm(mu[i], tau) }"""
    return _run(model, {"y": workload.y, "x": workload.x}, ["tau", "e[1:5]"], 800, seed)
