"""Builtin targets. They are computed in SIMD lanes, on threads, and need no `init`."""

from hastings.targets.builtin.base import Builtin
from hastings.targets.builtin.discrete import Finite, Ising
from hastings.targets.builtin.elliptical import (
    Gaussian,
    GaussianMixture,
    StudentT,
    TruncatedGaussian,
)
from hastings.targets.builtin.hierarchical import HierarchicalNormal
from hastings.targets.builtin.nonlinear import Banana, Funnel, LogisticRegression
from hastings.targets.builtin.product import Product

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
