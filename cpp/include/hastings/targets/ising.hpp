#pragma once
#include <memory>

#include "hastings/base/space.hpp"
#include "hastings/linear/sparse_rows.hpp"
#include "hastings/random/random.hpp"

namespace hastings::targets {

/// Spins of -1 or 1 on a lattice in C order, with log density
/// coupling * (sum over bonds of s s') + field * (sum of s).
class Ising {
 public:
  /// Along a periodic axis the last site is bonded to the first, unless it already is.
  Ising(const std::vector<Index>& shape, double coupling, double field, bool periodic)
      : field_(field) {
    Index sites = 1;
    for (const Index length : shape) sites *= length;
    SparseRows bonds;
    for (Index site = 0; site < sites; ++site) {
      Index stride = sites;
      for (const Index length : shape) {
        stride /= length;
        const Index place = site / stride % length;
        for (const Index next : {place - 1, place + 1}) {
          if ((next < 0 || next == length) && !(periodic && length > 2)) continue;
          bonds.add(site + ((next + length) % length - place) * stride, coupling);
        }
      }
      bonds.end_row();
    }
    bonds_ = std::make_shared<const SparseRows>(std::move(bonds));
  }

  Real log_density(ConstCoordinates x) const {
    Real sum(0.0);
    for (Index i = 0; i < std::ssize(x); ++i)
      sum += if_spin(x[i], x[i] * (field_ + 0.5 * bonds_->dot(i, x)));
    return sum;
  }

  Real change(ConstCoordinates x, Index i, Real value) const {
    return if_spin(value, (value - x[i]) * local_field(x, i));
  }

  /// Whether no two of these sites, in ascending order, are bonded.
  bool independent(const Block& sites) const {
    return std::ranges::none_of(sites, [&](Index site) {
      return std::ranges::any_of((*bonds_)[site], [&](auto bond) {
        return std::ranges::binary_search(sites, bond.column);
      });
    });
  }

  struct Conditional;

 private:
  static Real if_spin(Real spin, Real value) {
    return select(abs(spin) == 1.0, value, Real(-infinity));
  }
  Real local_field(ConstCoordinates x, Index i) const { return field_ + bonds_->dot(i, x); }

  std::shared_ptr<const SparseRows> bonds_;
  double field_;
};

/// The heat bath: each site in turn given all the others.
struct Ising::Conditional {
  Ising target;
  Block sites;

  void draw(Coordinates x, Random& random, Mask active, Index) const {
    for (const Index i : sites) {
      const Mask up = random.uniform() * (1.0 + exp(-2.0 * target.local_field(x, i))) < 1.0;
      x[i] = select(active, select(up, Real(1.0), Real(-1.0)), x[i]);
    }
  }
};

}  // namespace hastings::targets
