"""Markov chain Monte Carlo that tunes itself and stops when it has converged."""

from hastings import selection, targets
from hastings._native import cmake_prefix, instruction_set
from hastings.automatic import Automatic
from hastings.callbacks import Target
from hastings.diagnostics import ConvergenceWarning, Estimate
from hastings.gibbs import Gibbs, Slice
from hastings.gradients import BarkerProposal, Hamiltonian, Langevin
from hastings.kernels import Hastings, Kernel
from hastings.plan import Plan
from hastings.proposals import Directional, Independence, Proposal, RandomWalk
from hastings.result import Result
from hastings.sampling import sample
from hastings.scans import FixedScan, RandomScan
from hastings.selection import VarianceRule
from hastings.summary import Summary

__version__ = "0.1.0"

__all__ = [
    "Automatic",
    "BarkerProposal",
    "ConvergenceWarning",
    "Directional",
    "Estimate",
    "FixedScan",
    "Gibbs",
    "Hamiltonian",
    "Hastings",
    "Independence",
    "Kernel",
    "Langevin",
    "Plan",
    "Proposal",
    "RandomScan",
    "RandomWalk",
    "Result",
    "Slice",
    "Summary",
    "Target",
    "VarianceRule",
    "cmake_prefix",
    "instruction_set",
    "sample",
    "selection",
    "targets",
]
