"""What each operation of the graph means. The core has a routine of the same name for each."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from hastings._core import core


def _special(name: str) -> Callable[..., Any]:
    return lambda *x: getattr(import_module("scipy.special"), name)(*x)


def _compiled(name: str) -> Callable[..., Any]:
    return lambda *operands: core.applied(name, np.broadcast_arrays(*operands))


# These names are those of the ufuncs, and come with their rough costs in additions.
FROM_NUMPY = {
    **dict.fromkeys(["add", "subtract", "multiply", "negative", "absolute", "sign"], 1),
    **dict.fromkeys(["floor", "rint", "maximum", "minimum", "less", "less_equal", "equal"], 1),
    **dict.fromkeys(["divide", "sqrt"], 4),
    **dict.fromkeys(["exp", "log", "log1p"], 12),
    **dict.fromkeys(["power", "sin", "cos", "tanh"], 30),
    **dict.fromkeys(["tan", "sinh", "cosh", "expm1", "log2", "log10", "cbrt", "hypot"], 100),
    **dict.fromkeys(["arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"], 100),
    **dict.fromkeys(["arctan2", "remainder", "floor_divide"], 100),
}
FROM_SCIPY = {"gammaln": 40, **dict.fromkeys(["erf", "erfc", "gamma", "digamma", "log_ndtr"], 100)}
# These are defined in the core's folder `special`, but for log(1 + x**2).
_FROM_CORE = {"log1p_square": 13, "log1p_remainder": 14, "log_poisson_peak": 50}
_FROM_CORE |= {"log_poisson_peak_slope": 100}
_FROM_CORE |= dict.fromkeys(["log_gamma_below", "log_gamma_above", "log_beta_below"], 1000)
COSTS = FROM_NUMPY | FROM_SCIPY | _FROM_CORE
COSTS |= {"decay": 12, "logistic": 5, "logaddexp": 16, "search": 50}
COSTS |= {"uniform_variates": 6, "normal_variates": 18, "log_gamma_variates": 100}

# Operands have the size of the result, or one element. Truth is 1 and falsehood 0.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in FROM_NUMPY},
    **{name: _special(name) for name in FROM_SCIPY},
    # Nearly every model has these, and importing SciPy takes longer than many runs.
    **{name: _compiled(name) for name in (*_FROM_CORE, "gammaln", "log_ndtr")},
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "where": np.where,
    "copy": np.positive,
    "multiply_add": lambda a, b, c: a * b + c,
    "square_gap": lambda a, b: (a - b) ** 2,
    "or_else": lambda a, b: np.where(np.isnan(a), b, a),
    # A product in which a zero on the left beats even a NaN on the right.
    "chain": lambda a, b: np.where(a == 0, 0, a * b),
    # A difference that is 0 between equal infinities.
    "gap": lambda a, b: np.where(a == b, 0, a - b),
    "decay": lambda x: np.exp(-np.abs(x)),
    # The last operand of these two is the decay of x, or of a - b, which the gradient shares.
    "logistic": lambda x, decay: np.where(x < 0, decay, 1) / (1 + decay),
    "logaddexp": lambda a, b, decay: np.maximum(a, b) + np.log1p(decay),
}

# Each of these has a faster sum, named "sum_log" and so on, that takes one logarithm for a tile.
LOGARITHMS = ("log", "log1p", "log1p_square", "logaddexp")
_SUMS = ("sum", "dot", *(f"sum_{op}" for op in LOGARITHMS))

# The operands that an operation can take a tile at a time. It needs the others whole.
STREAMED: dict[str, tuple[int, ...]] = {
    **dict.fromkeys([*ELEMENTWISE, *_SUMS], (0, 1, 2)),
    **dict.fromkeys(["scatter", "scatter_maximum", "put", "vecmat"], (0, 1)),
    **dict.fromkeys(["gather", "take", "search"], (1,)),
    "matvec": (0,),
}

# These are complete only after the last tile.
REDUCING = frozenset([*_SUMS, "scatter", "scatter_maximum", "put", "vecmat"])
