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

/// The published autocorrelations are each low by 1 / length, which makes an error bar from short
/// chains too small. They are kept for the statistics that people compare with ArviZ's.
enum class Lags { as_published, unbiased };

/// Variance within and between the columns of a matrix of draws, and what follows from them
/// (Vehtari, Gelman, Simpson, Carpenter and Buerkner, 2021).
struct Variances {
  Index length, columns;
  double within, total;

  /// `squares` is the sum of squared distances from each column's mean.
  Variances(const Vector& means, double squares, Index length)
      : length(length), columns(means.size()), within(squares / double(columns * (length - 1))) {
    const double between = (means.array() - means.mean()).square().sum() / double(columns - 1);
    total = within * double(length - 1) / double(length) + between;
  }

  double rhat() const { return total == 0 ? 1.0 : std::sqrt(total / within); }

  /// Sums autocorrelations over Geyer's (1992) initial monotone sequence. `lagged_products(lag)`
  /// is asked for lags 1, 2, 3 and so on.
  template <class Products>
  double effective_size(Products&& lagged_products, Lags lags = Lags::as_published) const {
    const double count = double(length * columns);
    const double at_zero = lags == Lags::unbiased ? within * (1 - 1 / double(length)) : within;
    if (total == 0) return count;
    const auto correlation = [&](Index lag) {
      return 1 - (at_zero - lagged_products(lag) / count) / total;
    };
    double even = 1, pair = even + correlation(1), smallest = infinity, time = -1;
    for (Index lag = 2; lag < length - 2 && pair > 0; lag += 2) {
      smallest = std::min(smallest, pair);
      time += 2 * smallest;
      even = correlation(lag);
      pair = even + correlation(lag + 1);
    }
    if (even > 0 || pair >= 0) time += even;
    return count / std::max(time, 1 / std::log10(count));
  }
};

/// Draws of one quantity, with a column for each half of a chain. They are centred in place.
class Series {
 public:
  explicit Series(Matrix& draws) : centred_(draws), means_(centred_.cols()) {
    for (Index chain = 0; chain < centred_.cols(); ++chain) {
      means_[chain] = centred_.col(chain).mean();
      centred_.col(chain).array() -= means_[chain];
      squares_ += centred_.col(chain).squaredNorm();
    }
  }

  const Vector& means() const { return means_; }
  Variances variances() const { return {means_, squares_, centred_.rows()}; }
  double rhat() const { return variances().rhat(); }

  double effective_size(Lags lags = Lags::as_published) {
    return variances().effective_size([&](Index lag) { return lagged_products(lag); }, lags);
  }

  double lagged_products(Index lag) {
    while (lag >= std::ssize(products_)) lag < direct_lags ? add_lags() : transform();
    return products_[lag];
  }

 private:
  static constexpr Index direct_lags = 600;  // About where one transform costs less.

  /// The next four lags share one pass over the draws.
  void add_lags() {
    using Four = Eigen::Array4d;
    const Index lag = std::ssize(products_), overlap = centred_.rows() - lag;
    Four a = Four::Zero(), b = a, c = a, d = a, rest = a;
    for (Index chain = 0; chain < centred_.cols(); ++chain) {
      const double* x = centred_.col(chain).data();
      Index t = 0;
      for (; t + 7 <= overlap; t += 4) {
        const Four early = Four::Map(x + t);
        const double* late = x + t + lag;
        a += early * Four::Map(late), b += early * Four::Map(late + 1);
        c += early * Four::Map(late + 2), d += early * Four::Map(late + 3);
      }
      for (; t < overlap; ++t) {
        for (Index k = 0; k < std::min<Index>(4, overlap - t); ++k)
          rest[k] += x[t] * x[t + lag + k];
      }
    }
    rest += Four(a.sum(), b.sum(), c.sum(), d.sum());
    products_.insert(products_.end(), rest.begin(), rest.end());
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
    fft.inv(products_, power);
  }

  Matrix& centred_;
  Vector means_;
  double squares_ = 0;
  std::vector<double> products_;
};

}  // namespace hastings
