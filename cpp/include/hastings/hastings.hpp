// The whole library.
#pragma once
#include "hastings/adaptation/gradient_kernel.hpp"
#include "hastings/adaptation/random_walk_rules.hpp"
#include "hastings/kernels/any_kernel.hpp"
#include "hastings/run/sample.hpp"
#include "hastings/targets/curved.hpp"
#include "hastings/targets/logistic_regression.hpp"
#include "hastings/targets/product.hpp"
