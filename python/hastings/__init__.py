"""Markov chain Monte Carlo that tunes itself and stops when it has converged."""

from importlib import import_module
from typing import TYPE_CHECKING

from hastings import targets
from hastings._native import cmake_prefix, instruction_set
from hastings.callbacks import Target
from hastings.diagnostics import ConvergenceWarning, Estimate
from hastings.kernels import Automatic, Hastings, Kernel
from hastings.plan import Plan
from hastings.proposals import Independence, Proposal, RandomWalk
from hastings.result import Result
from hastings.sampling import sample
from hastings.summary import Summary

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
    "ConvergenceWarning",
    "Estimate",
    "Hastings",
    "Independence",
    "Kernel",
    "Plan",
    "Proposal",
    "RandomWalk",
    "Result",
    "Summary",
    "Target",
    "cmake_prefix",
    "instruction_set",
    "sample",
    "targets",
    "theory",
]
