"""Builtin targets. They are computed in SIMD lanes, on threads, and need no `init`."""

from hastings.targets.builtin import Builtin
from hastings.targets.discrete import Finite, Ising
from hastings.targets.elliptical import Gaussian, GaussianMixture, StudentT, TruncatedGaussian
from hastings.targets.hierarchical import HierarchicalNormal
from hastings.targets.nonlinear import Banana, Funnel, LogisticRegression
from hastings.targets.product import Product

__all__ = [
    "Banana",
    "Builtin",
    "Finite",
    "Funnel",
    "Gaussian",
    "GaussianMixture",
    "HierarchicalNormal",
    "Ising",
    "LogisticRegression",
    "Product",
    "StudentT",
    "TruncatedGaussian",
]
