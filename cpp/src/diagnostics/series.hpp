#pragma once
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "hastings/diagnostics/trace.hpp"
#include "hastings/linear/matrix.hpp"

namespace hastings {

/// Each half of each chain as a column. The middle of an odd number of draws is left out.
inline Matrix halves_of(const Trace& trace) {
  const Index length = trace.draws / 2;
  Matrix halves(length, 2 * trace.chains);
  for (Index chain = 0; chain < trace.chains; ++chain) {
    for (Index t = 0; t < length; ++t) {
      halves(t, 2 * chain) = trace(chain, t);
      halves(t, 2 * chain + 1) = trace(chain, trace.draws - length + t);
    }
  }
  return halves;
}

/// Variance within and between the columns of a matrix of draws, and what follows from them
/// (Vehtari, Gelman, Simpson, Carpenter and Buerkner, 2021).
class Series {
 public:
  explicit Series(Matrix draws) : centred_(std::move(draws)), means_(centred_.cols()) {
    for (Index chain = 0; chain < centred_.cols(); ++chain) {
      means_[chain] = centred_.col(chain).mean();
      centred_.col(chain).array() -= means_[chain];
    }
    const double length = double(centred_.rows());
    within_ = centred_.squaredNorm() / (double(centred_.cols()) * (length - 1));
    const double between =
        (means_.array() - means_.mean()).square().sum() / double(means_.size() - 1);
    total_ = within_ * (length - 1) / length + between;
  }

  const Vector& means() const { return means_; }
  double rhat() const { return total_ == 0 ? 1.0 : std::sqrt(total_ / within_); }

  /// Sums autocorrelations over Geyer's (1992) initial monotone sequence.
  double effective_size() {
    const double count = double(centred_.size());
    if (total_ == 0) return count;
    double even = 1, pair = even + correlation(1), smallest = infinity, time = -1;
    for (Index lag = 2; lag < centred_.rows() - 2 && pair > 0; lag += 2) {
      smallest = std::min(smallest, pair);
      time += 2 * smallest;
      even = correlation(lag);
      pair = even + correlation(lag + 1);
    }
    if (even > 0 || pair >= 0) time += even;
    return count / std::max(time, 1 / std::log10(count));
  }

 private:
  static constexpr Index direct_lags = 300;  // About where one transform costs less.

  double correlation(Index lag) {
    return 1 - (within_ - lagged_products(lag) / double(centred_.size())) / total_;
  }

  double lagged_products(Index lag) {
    if (lag >= direct_lags) {
      if (all_lags_.empty()) transform();
      return all_lags_[lag];
    }
    const Index overlap = centred_.rows() - lag;
    double sum = 0;
    for (Index chain = 0; chain < centred_.cols(); ++chain) {
      sum += centred_.col(chain).head(overlap).dot(centred_.col(chain).tail(overlap));
    }
    return sum;
  }

  void transform() {
    const size_t size = std::bit_ceil(size_t(2 * centred_.rows()));
    Eigen::FFT<double> fft;
    std::vector<double> padded(size);
    std::vector<std::complex<double>> spectrum, power(size);
    for (Index chain = 0; chain < centred_.cols(); ++chain) {
      std::copy_n(centred_.col(chain).data(), centred_.rows(), padded.begin());
      fft.fwd(spectrum, padded);
      for (size_t k = 0; k < size; ++k) power[k] += std::norm(spectrum[k]);
    }
    fft.inv(all_lags_, power);
  }

  Matrix centred_;
  Vector means_;
  double within_, total_;
  std::vector<double> all_lags_;
};

}  // namespace hastings
