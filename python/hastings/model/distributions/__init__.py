"""The distributions of a model. Where conventions differ, a parameter must be named."""

from hastings.model.distributions.base import Distribution
from hastings.model.distributions.continuous import (Beta, Cauchy, Exponential, Flat, Gamma, HalfCauchy, HalfNormal, InverseGamma, Laplace, Logistic, LogNormal, Normal, Pareto, StudentT, Uniform, Weibull)
from hastings.model.distributions.discrete import (Bernoulli, Binomial, Categorical, DiscreteUniform, Geometric, NegativeBinomial, Poisson)
from hastings.model.distributions.limits import Censored, Truncated
from hastings.model.distributions.multivariate import (Dirichlet, Multinomial, MultivariateNormal, Wishart)

__all__ = ["Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Censored", "Dirichlet", "DiscreteUniform", "Distribution", "Exponential", "Flat", "Gamma", "Geometric", "HalfCauchy", "HalfNormal", "InverseGamma", "Laplace", "LogNormal", "Logistic", "Multinomial", "MultivariateNormal", "NegativeBinomial", "Normal", "Pareto", "Poisson", "StudentT", "Truncated", "Uniform", "Weibull", "Wishart"]
