// The target as code without lanes sees it.
#pragma once
#include <functional>

#include "hastings/linear/matrix.hpp"

namespace hastings {

/// The log density at each column.
using Evaluate = std::function<Vector(const Matrix&)>;

/// The same, and fills the gradient at each column.
using Differentiate = std::function<Vector(const Matrix&, Matrix& gradients)>;

}  // namespace hastings
