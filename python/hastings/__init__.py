"""Markov chain Monte Carlo that tunes itself and stops when it has converged."""

from importlib import import_module
from typing import TYPE_CHECKING

from hastings import selection, targets
from hastings._common.errors import FileError
from hastings._core import cmake_prefix, instruction_set
from hastings.diagnostics import ConvergenceWarning, Estimate
from hastings.kernels.automatic import Automatic
from hastings.kernels.base import Hastings, Kernel
from hastings.kernels.gibbs import Gibbs
from hastings.kernels.gradients import BarkerProposal, Hamiltonian, Langevin
from hastings.kernels.proposals import Directional, Independence, Proposal, RandomWalk
from hastings.kernels.scans import FixedScan, RandomScan
from hastings.kernels.slice import Slice
from hastings.model.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Cauchy,
    Censored,
    Dirichlet,
    DiscreteUniform,
    Distribution,
    Exponential,
    Flat,
    Gamma,
    Geometric,
    HalfCauchy,
    HalfNormal,
    IntervalCensored,
    InverseGamma,
    Laplace,
    Logistic,
    LogNormal,
    Multinomial,
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    Truncated,
    Uniform,
    Weibull,
    Wishart,
)
from hastings.model.expressions.constants import constant
from hastings.model.model import Model
from hastings.results.plan import Plan
from hastings.results.result import Result
from hastings.results.summary import Summary
from hastings.run.sample import load, sample
from hastings.selection import VarianceRule
from hastings.targets.function.target import Target

if TYPE_CHECKING:
    from hastings import theory
else:

    def __getattr__(name):
        """`theory` needs SciPy, so it is loaded on first use."""
        if name == "theory":
            return import_module("hastings.theory")
        raise AttributeError(f"module 'hastings' has no attribute {name!r}")


__version__ = "0.1.0"

__all__ = [
    "Automatic",
    "BarkerProposal",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "ConvergenceWarning",
    "Directional",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Estimate",
    "Exponential",
    "FileError",
    "FixedScan",
    "Flat",
    "Gamma",
    "Geometric",
    "Gibbs",
    "HalfCauchy",
    "HalfNormal",
    "Hamiltonian",
    "Hastings",
    "Independence",
    "IntervalCensored",
    "InverseGamma",
    "Kernel",
    "Langevin",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Model",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Plan",
    "Poisson",
    "Proposal",
    "RandomScan",
    "RandomWalk",
    "Result",
    "Slice",
    "StudentT",
    "Summary",
    "Target",
    "Truncated",
    "Uniform",
    "VarianceRule",
    "Weibull",
    "Wishart",
    "cmake_prefix",
    "constant",
    "instruction_set",
    "load",
    "sample",
    "selection",
    "targets",
    "theory",
]
