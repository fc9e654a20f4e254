"""Calls the public interface with one or two arguments spoiled, naming each case before it runs.

    python tests/support/bad_arguments.py SEED [CASES]

Without CASES it tries every value in every argument, which takes a few minutes.
"""

import contextlib
import faulthandler
import inspect
import itertools
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import scipy.stats

import hastings as hs
from hastings import selection, targets, theory
from runs import bell

VALUES = """
None; True; 0; -1; 1; 2.5; 1e-320; 1e308; -1e308; 2**31; 2**63; 10**400; nan; inf; -inf; 1j; ""; "x"
b"1"; "a\\0"; []; {}; [[]]; [None]; [0]; [-1, 0]; [0, 0]; [5, 2**40]; [nan, 1]; [inf, -inf]
[1e308, 1e308]; [1e-320, 1]; ["a", "b"]; [[1, 2], [3]]; {"a": nan}; {0, 1}; iter([0, 1]); object()
np.zeros((0, 2)); np.zeros((2, 2)); np.ones((2, 2)); np.ones((2, 3)); np.ones((2, 2, 2))
np.eye(2) * 1e308; np.eye(2) * 1e-320; -np.eye(2); np.full((2, 2), nan); np.arange(1.0, 8)[::-4]
np.broadcast_to(0.5, (2, 2)); np.array([1, 2], object); np.array([1, 2], ">f4")
np.zeros(2, "f8,i4"); np.array([1, 2], "u8"); np.ma.array([1, 2], mask=[0, 1]); np.array(2)
lambda *_: None; lambda *_: nan; lambda *_: []; lambda *_: np.ones((3, 5)); lambda *_: "x"
lambda *_: 1e308
""".strip().replace("\n", "; ").split("; ")  # fmt: skip
BRIEF = {"draws": 8, "warmup": 8, "rng": 1}
COV, P = [[1, 0.5], [0.5, 2]], [[0.7, 0.3], [0.4, 0.6]]
GAUSSIAN, FINITE, NORMAL = targets.Gaussian([0, 0], COV), targets.Finite([1, 2]), scipy.stats.norm()
WALK, FLIP = hs.RandomWalk(1.0), hs.Proposal.from_matrix(P)
SITES = [hs.Gibbs(on=0), hs.Gibbs(on=1)]
CALLS = {}
HANG_SECONDS = 120


def add(function, use=repr, label=None, /, **good):
    """`use` takes what the call returns, since some arguments are first read then."""
    CALLS[label or function.__qualname__] = function, good, use


def brief(target, init=None, **options):
    return hs.sample(target, init, **BRIEF, **options)


def model():
    m = hs.Model()
    m.observe("y", hs.Normal(m.latent("mu", hs.Normal(0, sd=1), shape=2), sd=1), [1, 2])
    return m


def as_latent(dist):
    m = hs.Model()
    m.latent("v", dist)
    m.prior_predictive(3, rng=1)
    brief(m)


def as_observed(dist):
    (m := model()).observe("v", dist, [0, 1])
    brief(m)


def on_model(method, **good):
    def call(**arguments):
        getattr(m := model(), method)(**arguments)
        return m

    call.__signature__ = inspect.signature(getattr(model(), method))
    add(call, brief, f"Model.{method}", **good)


def add_sampling():
    add(hs.sample, repr, "sample(function)", target=bell, init=[0, 1], **BRIEF)
    add(
        hs.sample,
        repr,
        "sample(black box)",
        target=hs.Target(bell, trace=False),
        init=[0, 1],
        **BRIEF,
    )
    add(hs.sample, repr, "sample(builtin)", target=GAUSSIAN, kernel=WALK, ess=20, rng=1)
    add(hs.sample, repr, "sample(model)", target=model(), **BRIEF)
    add(lambda mu: brief(model(), {"mu": mu}), repr, "sample(model, init)", mu=[0, 0])
    add(hs.Target, lambda target: brief(target, [0, 1]), log_density=bell, trace=False)
    add(hs.Target, lambda target: brief(target, [0, 1]), "Target(traced)", log_density=bell)
    result = brief(GAUSSIAN)
    result.save("saved")
    add(hs.load, lambda loaded: loaded.extend(draws=2), path="saved", target=GAUSSIAN)
    add(result.extend, draws=3)
    add(result.extend, repr, "Result.extend(ess)", ess=20)
    add(result.save, path="copy")
    add(result.summary)
    add(result.summary().row, label="x[0]")
    add(result.expectation, g="x")
    add(result.__getitem__, name="x")
    for function in hs.diagnostics.mean, hs.diagnostics.mixing:
        add(function, **{next(iter(inspect.signature(function).parameters)): result["x"]})


def add_kernels():
    for kernel, good in {
        hs.Automatic: {},
        hs.BarkerProposal: {},
        hs.Directional: {},
        hs.FixedScan: {"kernels": SITES},
        hs.Hamiltonian: {},
        hs.Hastings: {"proposal": WALK},
        hs.Independence: {},
        hs.Langevin: {},
        hs.Proposal: {"draw": lambda x, rng: -x, "log_density": lambda y, x: 0.0},
        hs.RandomScan: {"kernels": SITES},
        hs.RandomWalk: {},
        hs.Gibbs: {},
        hs.Slice: {},
    }.items():
        add(kernel, lambda kernel: brief(GAUSSIAN, kernel=kernel), **good)
    add(hs.Proposal.from_matrix, lambda kernel: brief(FINITE, kernel=kernel), matrix=P)
    add(hs.VarianceRule, lambda rule: brief(GAUSSIAN, kernel=hs.RandomScan(SITES, rule)))
    for function in (
        selection.pseudo_gap,
        selection.scan_probabilities,
        selection.variance_probabilities,
    ):
        add(function, cov=COV)


def add_builtins():
    for builtin, good in {
        targets.Banana: {},
        targets.Finite: {"weights": [1, 2]},
        targets.Funnel: {"dim": 3},
        targets.Gaussian: {"mean": [0, 0]},
        targets.GaussianMixture: {"means": [[0, 0], [1, 1]]},
        targets.HierarchicalNormal: {"y": [1, 2]},
        targets.Ising: {"shape": (2, 2), "coupling": 0.3},
        targets.LogisticRegression: {"design": COV, "y": [0, 1]},
        targets.Product: {"laws": NORMAL},
        targets.StudentT: {"mean": [0, 0], "df": 4},
        targets.TruncatedGaussian: {"mean": [0, 0], "low": 0},
    }.items():
        add(builtin, brief, f"targets.{builtin.__name__}", **good)
    add(GAUSSIAN.log_density, x=[0, 0])
    add(FINITE.log_density, repr, "Finite.log_density", x=[0])


def add_models():
    normal = hs.Normal(0, sd=1)
    for laws, good in {
        (hs.Bernoulli, hs.Geometric): {"p": 0.5},
        (hs.Beta,): {"a": 2, "b": 2},
        (hs.Binomial,): {"n": 3, "p": 0.5},
        (hs.Categorical,): {"p": [0.5, 0.5]},
        (hs.Cauchy, hs.HalfCauchy, hs.Laplace, hs.Logistic, hs.Exponential): {"scale": 1},
        (hs.Truncated,): {"dist": normal, "low": 0},
        (hs.Dirichlet,): {"alpha": [1, 2]},
        (hs.DiscreteUniform, hs.Uniform): {"low": 0, "high": 3},
        (hs.Gamma, hs.InverseGamma, hs.Pareto, hs.Weibull): {"shape": 2, "scale": 1},
        (hs.HalfNormal, hs.LogNormal, hs.Normal): {"sd": 1},
        (hs.MultivariateNormal,): {"mean": [0, 0], "cov": COV},
        (hs.NegativeBinomial,): {"n": 3, "p": 0.5},
        (hs.Poisson,): {"rate": 2},
        (hs.StudentT,): {"df": 3},
        (hs.Wishart,): {"df": 3, "scale": COV},
    }.items():
        for law in laws:
            add(law, as_latent, **good)
    add(hs.Multinomial, as_observed, n=1, p=[0.5, 0.5])
    add(hs.Censored, as_observed, dist=normal, low=0)
    add(normal.log_density, x=0.5)
    add(hs.constant, data=[1, 2])
    on_model("latent", name="v", dist=normal)
    on_model("observe", name="v", dist=hs.Poisson(rate=2), data=[1, 2])
    on_model("derive", name="v", expression=1.0)
    on_model("factor", name="v", log_density=0.0)
    m = model()
    add(m.log_density, values={"mu": [0, 0]})
    add(m.prior_predictive, draws=3, rng=1)
    add(m.log_likelihood, result=brief(m))
    add(m.posterior_predictive, result=brief(m), rng=1)


def add_theory():
    few, hierarchy = (
        {"pairs": 20, "rng": 1, "max_steps": 200},
        targets.HierarchicalNormal([1, 2, 4]),
    )
    for function, good in {
        theory.analyse: {"P": P},
        theory.DriftBound: {"rate": 0.5, "offset": 1, "level": 10, "epsilon": 0.5},
        theory.DriftBound.optimised: {"rate": 0.5, "offset": 1, "epsilon": lambda level: 1 / level},
        theory.check_invariance: {"kernel": WALK, "target": GAUSSIAN, "chains": 200, "rng": 1},
        theory.compare_with_diffusion: {"dim": 3, "chains": 20, "rng": 1},
        theory.coupling_bound: {"target": GAUSSIAN, "init": [1, 1], "kernel": WALK, **few},
        theory.unbiased_estimate: {"target": GAUSSIAN, "init": [1, 1], "kernel": WALK, **few},
        theory.drift_bound: {"target": hierarchy},
        theory.escape_bound: {},
        theory.escaping_schedule: {},
        theory.returning_schedule: {},
        theory.fisher_information: {"law": NORMAL},
        theory.langevin_information: {"law": NORMAL},
        theory.best_walk_on_line: {"law": NORMAL},
        theory.normal_walk: {"dim": 2},
        theory.optimal_scaling: {},
        theory.stairway: {"steps": 20, "chains": 4, "rng": 1},
        theory.stairway_coupling: {"steps": 20, "rng": 1},
        theory.stairway_law: {"steps": 20},
        theory.stairway_transitions: {"height": 4},
        theory.states: {"target": FINITE},
        theory.transition_matrix: {"kernel": FLIP, "target": FINITE},
        theory.update: {"kernel": FLIP, "target": FINITE, "x": [0], "u1": 0.5},
    }.items():
        add(function, **good)
    analysis, drift, scaling = (
        theory.analyse(P),
        theory.DriftBound(0.5, 1, 10, 0.5),
        theory.optimal_scaling(),
    )
    coupled = theory.coupling_bound(GAUSSIAN, [1, 1], WALK, **few)
    add(analysis.total_variation, steps=3)
    add(analysis.mixing_time)
    add(analysis.asymptotic_variance, h=[0, 1])
    add(drift.at, k=5)
    add(drift.steps)
    add(scaling.speed_at, scale=1)
    add(scaling.step_size, dim=2)
    add(coupled.at, t=2)
    add(coupled.steps, tolerance=0.5)
    add(theory.stairway_law(20).quantile, q=0.5)


class Impatience(KeyboardInterrupt):
    """A valid request may take for ever, but it has to yield to Ctrl-C."""


def interrupt(*_):
    raise Impatience


def attempt(call, spoiled):
    """The error, if there is one."""
    function, good, use = CALLS[call]
    values = {
        name: eval(value, {"np": np, "nan": np.nan, "inf": np.inf})
        for name, value in spoiled.items()
    }
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3 if spoiled else 0, 1)
    try:
        try:
            use(function(**good | values))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except (Exception, Impatience) as error:
        return error
    return None


def is_deliberate(error):
    """Whether the library refused, as opposed to stumbling."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, Impatience | MemoryError | OSError) or hasattr(error, "point"):
        return True
    ours = Path(hs.__file__).parent in Path(last.filename).parents
    from_core = type(error) is ValueError and str(error)[0].isalpha() and str(error).endswith(".")
    return ours and (last.line.startswith("raise") or from_core)


def cases(seed, count):
    names = {call: list(inspect.signature(CALLS[call][0]).parameters) for call in CALLS}
    if count is None:
        return [(call, {name: value}) for call in CALLS for name in names[call] for value in VALUES]
    rng = np.random.default_rng(seed)
    return [
        (
            call,
            {
                str(name): str(rng.choice(VALUES))
                for name in rng.choice(names[call], rng.integers(1, 3))
            },
        )
        for call in itertools.islice(itertools.cycle(c for c in CALLS if names[c]), count)
    ]


def main(seed, count=None):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, interrupt)
    for family in add_sampling, add_kernels, add_builtins, add_models, add_theory:
        family()
    for call in CALLS:
        if error := attempt(call, {}):
            raise error
    # Huge requests then fail, and do not swamp the machine.
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, in_use + 2**30))
    for call, spoiled in cases(seed, count):
        print(call, spoiled, flush=True)
        if (error := attempt(call, spoiled)) and not is_deliberate(error):
            print("UNCLEAR", call, spoiled, repr(error), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(*map(int, sys.argv[1:]))
