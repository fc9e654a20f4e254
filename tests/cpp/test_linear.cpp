#include "check.hpp"
#include "hastings/linear/matrix.hpp"
#include "hastings/random/xoshiro.hpp"

namespace linear_tests {
using namespace hastings;

TEST(an_orthonormal_basis_spans_columns_of_any_number_scale_and_rank) {
  ScalarRandom random(1);
  for (const Index count : {3, 5, 6}) {
    Matrix columns = Matrix::NullaryExpr(5, count, [&] { return random.uniform() - 0.5; });
    columns.col(1) = 1e-30 * columns.col(0);
    const Matrix basis = orthonormal_basis(columns), across = basis.transpose();
    CHECK(basis.cols() == std::min<Index>(count, 5) && gram(across).isIdentity(1e-14));
    CHECK(product(basis, product(across, columns)).isApprox(columns, 1e-14));
  }
}

}  // namespace linear_tests
