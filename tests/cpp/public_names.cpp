// Compiles only if the one header gives every name that docs/cpp.md shows. It comes first in the
// unit, so that no test's includes can make up for one.
#include "hastings/hastings.hpp"

namespace public_names {

using hastings::Adaptive, hastings::AdaptiveMetropolis, hastings::AdaptiveScan, hastings::AnyKernel,
    hastings::Archive, hastings::Automatic, hastings::Balancing, hastings::Barker,
    hastings::BarkerProposal, hastings::Batches, hastings::Chains, hastings::Conditional,
    hastings::ConstCoordinates, hastings::Coordinates, hastings::Declared, hastings::Density,
    hastings::Directional, hastings::EachChain, hastings::EachConditional, hastings::Enumerate,
    hastings::Estimate, hastings::FixedScan, hastings::gap_rule, hastings::GeneralAcceptance,
    hastings::Gibbs, hastings::GradientKernel, hastings::Hamiltonian, hastings::Hastings,
    hastings::Independence, hastings::Index, hastings::lanes, hastings::Lanewise,
    hastings::Langevin, hastings::Mask, hastings::MatrixProposal, hastings::Metropolis,
    hastings::Objects, hastings::Pack, hastings::packs_for, hastings::Points, hastings::Pointwise,
    hastings::Progress, hastings::RandomScan, hastings::RandomWalk, hastings::Real,
    hastings::Result, hastings::RobustAdaptiveMetropolis, hastings::Run, hastings::sample,
    hastings::ScalarRandom, hastings::SelectionRule, hastings::Slice, hastings::Space,
    hastings::square, hastings::Statistic, hastings::StrideOptions, hastings::TunedSlice,
    hastings::TuneScale, hastings::variance_rule, hastings::Vector, hastings::WarpedWalk;

}  // namespace public_names
