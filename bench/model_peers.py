"""Other samplers on the workloads of `models.py`: effective draws per CPU second of sampling alone.

    python bench/model_peers.py [james_stein glmm mixture spike_slab]

Needs Numba, nutpie and the `jags` program. nutpie gets gradients written out in Numba.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

from models import WORKLOADS, least_ess


@numba.njit(fastmath=True)
def gibbs_loop(y, sweeps, rng):
    n, mu, variance, kept = len(y), 0.0, 1.0, np.empty((sweeps, 12))
    for sweep in range(sweeps):
        share, total, squares = variance / (variance + 1), 0.0, 0.0
        sd = np.sqrt(share)
        for i in range(n):
            theta = mu + share * (y[i] - mu) + sd * rng.standard_normal()
            total, squares = total + theta, squares + theta * theta
            if i < 10:
                kept[sweep, 2 + i] = theta
        mu = total / n + np.sqrt(variance / n) * rng.standard_normal()
        variance = (2 + (squares - 2 * mu * total + n * mu * mu) / 2) / rng.gamma(2 + n / 2)
        kept[sweep, :2] = mu, variance
    return kept


def james_stein(y):
    gibbs_loop(y, 1, rng := np.random.default_rng(1))
    start = time.process_time()
    draws = gibbs_loop(y, 50_000, rng)
    seconds = time.process_time() - start
    text = """mu ~ dnorm(0, 1e-6); tau ~ dgamma(2, 2); A <- 1 / tau
    for (i in 1:1000) { theta[i] ~ dnorm(mu, tau); y[i] ~ dnorm(theta[i], 1) }"""
    loop = f"Numba loop {least_ess(draws[None]) / seconds:,.0f} ESS/s; "
    return loop + jags(text, {"y": y}, ["mu", "A", "theta[1:10]"], 4000)


def jags(model, data, scored, draws):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").write_text("model {\n" + model + "\n}\n")
        dumps = [
            f"{key} <- structure(c({', '.join(map(str, v.ravel('F')))}), "
            f".Dim=c({', '.join(map(str, v.shape))}))\n"
            for key, v in data.items()
        ]
        (folder / "data").write_text("".join(dumps))

        def seconds(count):
            script = ['model in "model"', 'data in "data"', "compile", "initialize", "update 200"]
            script += [f"monitor {variable}" for variable in scored] + [f"update {count}", "coda *"]
            (folder / "script").write_text("\n".join(script) + "\nexit\n")
            before = sum(os.times()[2:4])
            subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
            return sum(os.times()[2:4]) - before

        set_up, whole = seconds(1), seconds(draws)
        values = np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(-1, draws).T
    rate = least_ess(values[None]) / (whole - set_up)
    return f"JAGS {rate:,.0f} ESS/s, cold {set_up + 1000 / rate:.2f} s"


def spike_slab(y, x):
    text = """tau ~ dgamma(1, 1)
    for (j in 1:100) { on[j] ~ dbern(0.05); b[j] ~ dnorm(0, 1); e[j] <- on[j] * b[j] }
    mu <- x %*% e
    for (i in 1:200) { y[i] ~ dnorm(mu[i], tau) }"""
    return jags(text, {"y": y, "x": x}, ["tau", "e[1:5]"], 600)


def nutpie(function, start, scored):
    from nutpie import sample
    from nutpie.compiled_pyfunc import from_pyfunc

    function(start)
    model = from_pyfunc(
        len(start),
        lambda: function,
        lambda *_: lambda x: {"x": x[:scored].copy()},
        [np.dtype(float)],
        [(scored,)],
        ["x"],
        make_initial_point_fn=lambda _: start.copy(),
    )
    times = []
    for draws in (10, 10, 4010):  # The first run pays for imports.
        before = time.process_time()
        trace = sample(
            model,
            draws=draws,
            tune=400,
            chains=1,
            cores=1,
            seed=1,
            progress_bar=False,
            low_rank_modified_mass_matrix=True,
        )
        times.append(time.process_time() - before)
    rate = least_ess(trace.posterior["x"].values[:, 10:]) / (times[2] - times[1])
    return f"nutpie {rate:,.0f} ESS/s, cold {times[1] + 1000 / rate:.2f} s without compiling"


def glmm(y, x, group):
    @numba.njit(fastmath=True)
    def function(q):
        sd, b, slope = np.exp(q[4]), q[5:], np.zeros(205)
        squares = (b * b).sum() / sd**2
        value = -(q[:4] ** 2).sum() / 50 - sd**2 / 2 - 199 * q[4] - squares / 2
        slope[:4], slope[4], slope[5:] = -q[:4] / 25, squares - sd**2 - 199, -b / sd**2
        for i in range(len(y)):
            eta = q[0] + x[i, 0] * q[1] + x[i, 1] * q[2] + x[i, 2] * q[3] + b[group[i]]
            rate = np.exp(eta)
            value += y[i] * eta - rate
            slope[0] += y[i] - rate
            slope[5 + group[i]] += y[i] - rate
            for k in range(3):
                slope[1 + k] += (y[i] - rate) * x[i, k]
        return value, slope

    return nutpie(function, np.random.default_rng(1).normal(0, 0.3, 205), 5)


def mixture(y):
    @numba.njit(fastmath=True)
    def function(q):
        """Of the means, log precisions and log gamma weights, in the mode where means ascend."""
        mu, tau, mass = q[:3], np.exp(q[3:6]), np.exp(q[6:])
        heights, parts = mass / mass.sum() * np.sqrt(tau), np.empty(3)
        value = (-(mu**2) / 200 + 2 * q[3:6] - 2 * tau + q[6:] - mass).sum()
        slope = np.concatenate((-mu / 100, 2 - 2 * tau, 1 - mass - len(y) * mass / mass.sum()))
        for point in y:
            for k in range(3):
                parts[k] = heights[k] * np.exp(-tau[k] * (point - mu[k]) ** 2 / 2)
            total = parts[0] + parts[1] + parts[2]
            value += np.log(total)
            for k in range(3):
                share, gap = parts[k] / total, point - mu[k]
                slope[k] += share * tau[k] * gap
                slope[3 + k] += share * (1 - tau[k] * gap**2) / 2
                slope[6 + k] += share
        return value, slope

    return nutpie(function, np.array([-3.0, 0, 3, 0, 0, 0, 0, 0, 0]), 6)


if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        data = WORKLOADS[name][1](np.random.default_rng(1))
        print(f"{name:12}", globals()[name](**data), flush=True)
