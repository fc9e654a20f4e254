"""Builtin targets. They are computed in SIMD lanes, on threads, and need no `init`."""

from hastings.targets.builtin import Builtin
from hastings.targets.elliptical import Gaussian, GaussianMixture, StudentT
from hastings.targets.nonlinear import Banana, Funnel, LogisticRegression
from hastings.targets.product import Product

__all__ = [
    "Banana",
    "Builtin",
    "Funnel",
    "Gaussian",
    "GaussianMixture",
    "LogisticRegression",
    "Product",
    "StudentT",
]
