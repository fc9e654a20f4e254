"""Markov chain Monte Carlo that tunes itself and stops when it has converged."""

from hastings import targets
from hastings._native import cmake_prefix, instruction_set
from hastings.callbacks import Target
from hastings.diagnostics import ConvergenceWarning, Estimate
from hastings.gradients import BarkerProposal, Hamiltonian, Langevin
from hastings.kernels import Automatic, Hastings, Kernel
from hastings.plan import Plan
from hastings.proposals import Independence, Proposal, RandomWalk
from hastings.result import Result
from hastings.sampling import sample
from hastings.summary import Summary

__version__ = "0.1.0"

__all__ = [
    "Automatic",
    "BarkerProposal",
    "ConvergenceWarning",
    "Estimate",
    "Hamiltonian",
    "Hastings",
    "Independence",
    "Kernel",
    "Langevin",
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
]
