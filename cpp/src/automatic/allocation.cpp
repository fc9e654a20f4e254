#include "hastings/automatic/allocation.hpp"

namespace hastings {
namespace {

/// The shares of the work where nothing can be trusted.
constexpr ByMove<double> even_shares{{1, 1, 0.3, 0.2, 0.5, 2, 1}};
/// Every move keeps this much of its even share, so that it is still measured, and can still reach
/// what the others cannot.
constexpr double least_share = 0.06;
/// Its jumps are short in the bulk, but nothing else can move in a neck.
constexpr double dilation_share = 0.1;
/// Shares go by this power of efficiency, if the promise is kept.
constexpr double greed = 3;
/// At this reliability they go by about half of that power.
constexpr double half_trusted = 0.15;
/// It takes this many to measure a coordinate, since chains move along one axis together.
constexpr double jumps_per_coordinate = 30;

/// The effective draws that one step gives, if each coordinate is an autoregression.
double yield_of(const MoveRecord& record, const Vector& variances) {
  const auto [accepted, count] = record.accepted;
  if (accepted == 0) return 0;
  const Eigen::ArrayXd falls = record.travel.array() / (2 * count * variances.array() + 1e-300);
  // Coordinates count by their slowness, once there have been jumps enough to measure it.
  const double noise =
      falls.mean() * std::min(jumps_per_coordinate * double(falls.size()) / accepted, 1.0);
  const double fall = std::min({1 / (falls + noise + 1e-300).inverse().mean(), falls.mean(), 1.0});
  return fall / (2 - fall);
}

}  // namespace

void Allocation::update(const ByMove<MoveRecord>& records, const Prices& prices,
                        const Evidence& evidence) {
  Total promised;
  for (const Move move : all_moves) {
    yields_[move] = yield_of(records[move], evidence.variances);
    promised.add({yields_[move] * records[move].accepted.count, records[move].accepted.count});
  }
  for (const Move move : {Move::independent, Move::local}) yields_[move] /= evidence.stickiness;
  if (evidence.ess_per_step && promised.sum > 0)  // Averaged with the last, since it is noisy.
    reliability_ =
        std::sqrt(reliability_ * std::min(*evidence.ess_per_step / promised.mean(), 1.0));
  doubt_ = evidence.doubt;
  reprice(prices);
}

void Allocation::reprice(const Prices& prices) {
  const auto array = [](auto& values) {
    return Eigen::ArrayXd::Map(values.data(), std::ssize(values));
  };
  const Eigen::ArrayXd efficiency = array(yields_) / array(prices) + 1e-300;
  const double power =
      greed * (1 - doubt_) * reliability_ / (reliability_ + half_trusted) * (1 + half_trusted);
  const Eigen::ArrayXd even = array(prices).isFinite().cast<double>() * array(even_shares);
  Eigen::ArrayXd merit = even * (efficiency / efficiency.maxCoeff()).pow(power);
  merit = merit / merit.sum() + least_share * even / even.sum();
  array(shares_) = merit / merit.sum();
  if (prices[Move::dilation] < infinity) shares_[Move::dilation] += dilation_share;
  array(shares_) /= array(shares_).sum();
  const Eigen::ArrayXd rates = array(shares_) / array(prices);
  step_cost_ = 1 / rates.sum();
  array(probabilities_) = rates * step_cost_;
}

Move Allocation::choose(double uniform) const {
  Move chosen = Move::along_axis;
  for (const Move move : all_moves) {
    if (uniform >= 0 && probabilities_[move] > 0) chosen = move;
    uniform -= probabilities_[move];
  }
  return chosen;
}

}  // namespace hastings
