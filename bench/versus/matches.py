"""Who meets whom on each workload, and the least ratio that we aim for."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, Literal

from bench.harness import Run, peak_megabytes
from bench.workloads import black_boxes
from bench.workloads.functions import Gauss100, Line, Logistic
from bench.workloads.models import Glmm, JamesStein, Mixture, SpikeSlab
from bench.workloads.walks import Walk

OURS = "hastings"
COLD_FLOOR = 2
BLACK_BOX_MEAN_FLOOR = 4
MEAN_GOAL = 10


@dataclass
class Sampler:
    label: str
    function: str  # Named, not imported, so that a process loads only the sampler that it times.
    packages: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    cold_only: bool = False  # Set up for a quick start, not for a long run.

    @property
    def missing(self) -> list[str]:
        absent = [name for name in self.packages if not find_spec(name)]
        return absent + [name for name in self.programs if not shutil.which(name)]


@dataclass
class Match:
    workload: Callable[[], Any]
    score: Literal["steps", "ess", "evaluations"]
    floor: float
    ours: str
    peers: list[Sampler]

    @property
    def samplers(self) -> list[Sampler]:
        return [Sampler(OURS, f"bench.ours:{self.ours}"), *self.peers]


def peer(label: str, function: str, *packages: str, **options: Any) -> Sampler:
    return Sampler(label, f"bench.peers.{function}", packages, **options)


WALK = peer("Numba loop", "numba_loops:walk", "numba")
GIBBS = peer("Numba loop", "numba_loops:james_stein", "numba")
JAX_WALK = peer("BlackJAX random walk", "blackjax_chains:random_walk", "blackjax", "optax")
CHEES = peer("BlackJAX ChEES", "blackjax_chains:chees", "blackjax", "optax")
NUTPIE = peer("nutpie with Numba", "nutpie_nuts:compiled", "nutpie", "numba")
QUICK_NUTPIE = peer("nutpie with NumPy", "nutpie_nuts:through_numpy", "nutpie", cold_only=True)
QUICK_EMCEE = peer("emcee, vectorised", "emcee_ensembles:vectorised", "emcee", cold_only=True)
QUICK_JAGS = peer("JAGS", "jags:james_stein", programs=("jags",), cold_only=True)
JAGS = peer("JAGS", "jags:spike_slab", programs=("jags",))
EMCEE = [
    peer("emcee, stretch move", "emcee_ensembles:stretch", "emcee"),
    peer("emcee, DE move", "emcee_ensembles:differential", "emcee"),
]

MATCHES = {
    "raw10": Match(partial(Walk, 10), "steps", 2.5, "walk", [WALK]),
    "raw100": Match(partial(Walk, 100), "steps", 2.5, "walk", [WALK]),
    "line": Match(Line, "ess", 5, "function", [JAX_WALK, QUICK_EMCEE]),
    "gauss100": Match(Gauss100, "ess", 5, "function", [NUTPIE, QUICK_NUTPIE]),
    "logistic": Match(Logistic, "ess", 3, "function", [CHEES, QUICK_NUTPIE]),
    "james_stein": Match(JamesStein, "ess", 2, "model", [GIBBS, QUICK_JAGS]),
    "glmm": Match(Glmm, "ess", 5, "model", [NUTPIE, QUICK_NUTPIE]),
    "mixture": Match(Mixture, "ess", 2, "model", [NUTPIE, QUICK_NUTPIE]),
    "spike_slab": Match(SpikeSlab, "ess", 200, "model", [JAGS]),
} | {
    name: Match(getattr(black_boxes, name), "evaluations", 2, "black_box", EMCEE)
    for name in ["kidiq", "mesquite", "correlated_regression", "eight_schools", "gp_regression"]
}


def play(name: str, function: str, seed: int) -> Run:
    """One measurement. It takes over its process, which it confines to one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    run = resolve_name(function)(MATCHES[name].workload(), seed)
    run.megabytes = peak_megabytes()
    return run
