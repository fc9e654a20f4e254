"""Check a sampler, and say how long it must run."""

from hastings.selection import scan_probabilities
from hastings.theory.analysis import Analysis, analyse
from hastings.theory.couplings import (
    CouplingBound,
    UnbiasedEstimate,
    coupling_bound,
    unbiased_estimate,
)
from hastings.theory.diffusion import DiffusionComparison, compare_with_diffusion
from hastings.theory.drift import DriftBound, VacuousBoundWarning
from hastings.theory.hierarchical import drift_bound
from hastings.theory.information import fisher_information, langevin_information
from hastings.theory.invariance import InvarianceCheck, check_invariance
from hastings.theory.matrices import states, transition_matrix
from hastings.theory.scaling import Scaling, Walk, best_walk_on_line, normal_walk, optimal_scaling
from hastings.theory.schedules import (
    escape_bound,
    escaping_schedule,
    original_schedule,
    returning_schedule,
)
from hastings.theory.stairs import (
    StairwayCoupling,
    StairwayLaw,
    stairway,
    stairway_coupling,
    stairway_law,
    stairway_transitions,
)
from hastings.theory.updates import update

__all__ = [
    "Analysis",
    "CouplingBound",
    "DiffusionComparison",
    "DriftBound",
    "InvarianceCheck",
    "Scaling",
    "StairwayCoupling",
    "StairwayLaw",
    "UnbiasedEstimate",
    "VacuousBoundWarning",
    "Walk",
    "analyse",
    "best_walk_on_line",
    "check_invariance",
    "compare_with_diffusion",
    "coupling_bound",
    "drift_bound",
    "escape_bound",
    "escaping_schedule",
    "fisher_information",
    "langevin_information",
    "normal_walk",
    "optimal_scaling",
    "original_schedule",
    "returning_schedule",
    "scan_probabilities",
    "stairway",
    "stairway_coupling",
    "stairway_law",
    "stairway_transitions",
    "states",
    "transition_matrix",
    "unbiased_estimate",
    "update",
]
