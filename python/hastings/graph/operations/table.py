"""One record for each operation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Literal

import numpy as np

from hastings._core import core
from hastings.graph.operations import derivatives as d
from hastings.graph.operations import intervals as i


@dataclass(frozen=True, slots=True)
class Operation:
    """Every default is safe: an operation that claims nothing is run, and never reasoned about."""

    compute: Callable[..., Any] | None = None
    """Its meaning in NumPy, if it is elementwise. Operands then have the size of the result, or one
    element. Truth is 1 and falsehood 0."""
    cost: float = 1
    """In additions, for each element."""
    derivative: d.Rule | None = None
    interval: i.Rule | None = None
    ufunc: bool = False
    """NumPy or SciPy has a ufunc of this name, which it computes."""

    algebra: Literal["moves", "adds", "multiplies", None] = None
    """The first two are linear in the operands that do not `steer`. The last is linear in each
    operand by itself, but for the `divisor`."""
    steer: int | None = None
    """The operand that is an index or a condition."""
    divisor: int | None = None
    homogeneous: bool = False
    """Scaling all its operands by a positive number scales it alike."""
    neutral: float | None = None
    """As its last operand this changes nothing, and as its first too if it `commutes`."""
    absorbing: float | None = None
    commutes: bool = False
    sums: str | None = None
    """The elementwise operation whose results it adds up."""

    boolean: bool = False
    flat: bool = False
    """Its derivative is 0 wherever it has one."""
    jumps: bool = False
    """It is not continuous, so the rounding of its operands matters."""
    selects: bool = False
    """It ignores some elements of its operands, which may then hold anything."""
    rational: bool = False
    """It needs only arithmetic, so it can land exactly on a jump."""
    whole: Literal["always", "of whole numbers", None] = None
    exact: bool = False
    """The core rounds it as NumPy does."""

    view: bool = False
    """It is part or all of its first operand, in the same memory."""
    streamed: tuple[int, ...] = ()
    """The operands that it can take a tile at a time. It needs the others whole."""
    reducing: bool = False
    """It is complete only after the last tile."""
    cubic: float = 0
    """For a factorisation or a product of matrices, its work as a share of the latter's."""


def _scipy(name: str) -> Callable[..., Any]:
    return lambda *operands: getattr(import_module("scipy.special"), name)(*operands)


def _core(name: str) -> Callable[..., Any]:
    """For what only the core has, and what models need before SciPy is worth importing."""
    return lambda *operands: core.applied(name, np.broadcast_arrays(*operands))


_each = partial(Operation, streamed=(0, 1, 2))
_ufunc = partial(_each, ufunc=True)
_whole = partial(_ufunc, rational=True, exact=True, whole="of whole numbers")
_step = partial(_ufunc, jumps=True, flat=True)
_compares = partial(_step, boolean=True, whole="always")
_logical = partial(_each, boolean=True, flat=True, whole="always")
_moves = partial(
    Operation,
    algebra="moves",
    homogeneous=True,
    interval=i.of_first,
    rational=True,
    exact=True,
    whole="of whole numbers",
)
_array = partial(Operation, rational=True, whole="of whole numbers")
_adds = partial(_array, algebra="adds", homogeneous=True)
_product = partial(_array, algebra="multiplies", interval=i.of_products)
_total = partial(Operation, streamed=(0, 1, 2), reducing=True)
_by_group = partial(Operation, streamed=(0, 1), reducing=True, steer=1)
_view = partial(Operation, view=True)

# fmt: off
OPERATIONS: dict[str, Operation] = {
    "constant": Operation(),
    "input": Operation(interval=i.always(i.REALS), whole="always"),
    "leaf": Operation(),

    "add": _whole(np.add, 1, d.passed, i.of(i.add), algebra="adds", homogeneous=True, neutral=0, commutes=True),
    "subtract": _whole(np.subtract, 1, d.difference, i.of(i.subtract), algebra="adds", homogeneous=True, neutral=0),
    "negative": _whole(np.negative, 1, d.negated, i.of(i.negative), algebra="adds", homogeneous=True),
    "multiply": _whole(np.multiply, 1, d.product, i.of_product, algebra="multiplies", neutral=1, commutes=True),
    "divide": _whole(np.divide, 4, d.quotient, i.of(i.divide), algebra="multiplies", divisor=1, neutral=1, whole=None),
    "absolute": _whole(np.absolute, 1, d.slope(lambda g, x, y: g("sign", x)), i.of(i.absolute), homogeneous=True),
    "maximum": _whole(np.maximum, 1, d.extreme, i.of(i.maximum), selects=True),
    "minimum": _whole(np.minimum, 1, d.extreme, i.of(i.minimum), selects=True),
    # A product in which a zero on the left beats even a NaN on the right.
    "chain": _each(lambda a, b: np.where(a == 0, 0, a * b), 1, d.product, i.of(i.chain), selects=True),
    # A difference that is 0 between equal infinities.
    "gap": _each(lambda a, b: np.where(a == b, 0, a - b), 1, d.difference, neutral=0),

    "less": _compares(np.less, interval=i.of(partial(i.compared, or_equal=False))),
    "less_equal": _compares(np.less_equal, interval=i.of(partial(i.compared, or_equal=True))),
    "equal": _compares(np.equal, interval=i.of_equality),
    "and": _logical(np.logical_and, interval=i.of(i.both), neutral=1, absorbing=0, commutes=True),
    "or": _logical(np.logical_or, interval=i.of(i.either), neutral=0, absorbing=1, commutes=True),
    "not": _logical(np.logical_not, interval=i.of(i.opposite)),
    "sign": _step(np.sign, interval=i.rising(np.sign, strictly=False), whole="always"),
    "floor": _step(np.floor, interval=i.rising(np.floor, strictly=False), whole="always"),
    "rint": _step(np.rint, interval=i.rising(np.rint, strictly=False), exact=True),
    "floor_divide": _step(np.floor_divide, 100, exact=True, whole="of whole numbers"),
    "remainder": _ufunc(np.remainder, 100, d.remainder, jumps=True, exact=True, whole="of whole numbers"),

    "sqrt": _ufunc(np.sqrt, 4, d.slope(lambda g, x, y: g("divide", 0.5, y)), i.rising(np.sqrt, 0), exact=True),
    "cbrt": _ufunc(np.cbrt, 100, d.slope(lambda g, x, y: g("divide", 1 / 3, d.square(g, y)))),
    "power": _ufunc(np.power, 30, d.power, i.of(i.power)),
    "hypot": _ufunc(np.hypot, 100, d.hypot),
    "exp": _ufunc(np.exp, 12, d.slope(lambda g, x, y: y), i.rising(np.exp)),
    "expm1": _ufunc(np.expm1, 100, d.slope(lambda g, x, y: g("exp", x)), i.rising(np.expm1)),
    "log": _ufunc(np.log, 12, d.log, i.rising(np.log, 0)),
    "log1p": _ufunc(np.log1p, 12, d.log1p, i.rising(np.log1p, -1)),
    "log2": _ufunc(np.log2, 100, d.slope(lambda g, x, y: g("divide", 1 / np.log(2), x))),
    "log10": _ufunc(np.log10, 100, d.slope(lambda g, x, y: g("divide", 1 / np.log(10), x))),
    "log1p_square": _each(_core("log1p_square"), 13, d.log1p_square, i.finite_on(i.REALS)),
    "log1p_remainder": _each(_core("log1p_remainder"), 14, d.slope(lambda g, x, y: g("divide", x, g("subtract", -1.0, x)))),
    # The last operand of the next two is the decay of x, or of a - b, which the gradient shares.
    "decay": _each(lambda x: np.exp(-np.abs(x)), 12),
    "logistic": _each(lambda x, decay: np.where(x < 0, decay, 1) / (1 + decay), 5, d.logistic, i.rising(lambda x: 1 / (1 + np.exp(-x)))),
    "logaddexp": _each(lambda a, b, decay: np.maximum(a, b) + np.log1p(decay), 16, d.logaddexp, i.of(i.logaddexp), selects=True),

    "sin": _ufunc(np.sin, 30, d.slope(lambda g, x, y: g("cos", x)), i.of(i.wave)),
    "cos": _ufunc(np.cos, 30, d.slope(lambda g, x, y: g("negative", g("sin", x))), i.of(i.wave)),
    "tan": _ufunc(np.tan, 100, d.slope(lambda g, x, y: g("add", 1.0, d.square(g, y)))),
    "sinh": _ufunc(np.sinh, 100, d.slope(lambda g, x, y: g("cosh", x))),
    "cosh": _ufunc(np.cosh, 100, d.slope(lambda g, x, y: g("sinh", x))),
    "tanh": _ufunc(np.tanh, 30, d.slope(lambda g, x, y: g("subtract", 1.0, d.square(g, y))), i.rising(np.tanh)),
    "arcsin": _ufunc(np.arcsin, 100, d.over_root(1.0, lambda g, x2: g("subtract", 1.0, x2))),
    "arccos": _ufunc(np.arccos, 100, d.over_root(-1.0, lambda g, x2: g("subtract", 1.0, x2))),
    "arctan": _ufunc(np.arctan, 100, d.slope(lambda g, x, y: g("divide", 1.0, g("add", 1.0, d.square(g, x))))),
    "arctan2": _ufunc(np.arctan2, 100, d.arctan2),
    "arcsinh": _ufunc(np.arcsinh, 100, d.over_root(1.0, lambda g, x2: g("add", x2, 1.0))),
    "arccosh": _ufunc(np.arccosh, 100, d.over_root(1.0, lambda g, x2: g("subtract", x2, 1.0))),
    "arctanh": _ufunc(np.arctanh, 100, d.slope(lambda g, x, y: g("divide", 1.0, g("subtract", 1.0, d.square(g, x))))),

    "erf": _ufunc(_scipy("erf"), 100, d.bell(1)),
    "erfc": _ufunc(_scipy("erfc"), 100, d.bell(-1), i.of(i.erfc)),
    "log_ndtr": _ufunc(_core("log_ndtr"), 100, d.slope(d.normal_hazard)),
    "gamma": _ufunc(_scipy("gamma"), 100, d.slope(lambda g, x, y: g("multiply", y, g("digamma", x)))),
    "gammaln": _ufunc(_core("gammaln"), 40, d.slope(lambda g, x, y: g("digamma", x)), i.finite_on(i.POSITIVE)),
    "digamma": _ufunc(_scipy("digamma"), 100),
    "log_poisson_peak": _each(_core("log_poisson_peak"), 50, d.slope(lambda g, x, y: g("log_poisson_peak_slope", x)), i.finite_on(i.POSITIVE._replace(open_low=False))),
    "log_poisson_peak_slope": _each(_core("log_poisson_peak_slope"), 100),
    "log_gamma_below": _each(_core("log_gamma_below"), 1000, d.gamma_tail),
    "log_gamma_above": _each(_core("log_gamma_above"), 1000, d.gamma_tail),
    "log_beta_below": _each(_core("log_beta_below"), 1000, d.beta_tail),

    # Only fusion makes these three, after differentiation.
    "multiply_add": _each(lambda a, b, c: a * b + c),
    "square_gap": _each(lambda a, b: (a - b) ** 2),
    "or_else": _each(lambda a, b: np.where(np.isnan(a), b, a)),

    "where": _moves(np.where, 1, d.choice, interval=i.of(i.where), steer=0, selects=True, streamed=(0, 1, 2)),
    "copy": _moves(np.positive, 1, d.passed, streamed=(0, 1, 2)),
    "slice": _moves(selects=True, view=True),  # The sweep lays its adjoints side by side.
    "gather": _moves(derivative=d.gather, steer=1, selects=True, streamed=(1,)),
    "take": _moves(derivative=d.take, steer=1, selects=True, streamed=(1,)),
    "concatenate": _moves(derivative=d.concatenate, interval=i.of(i.hull)),
    "search": Operation(None, 50, interval=i.of_search, flat=True, jumps=True, whole="always", streamed=(1,)),
    "fixed": _view(interval=i.of_first, flat=True, rational=True),
    "scaled": _view(derivative=d.passed, interval=i.of_first),
    "rounded": _view(),

    "sum": _adds(derivative=d.passed, interval=i.of_products, streamed=(0,), reducing=True),
    "dot": _product(derivative=d.product, sums="multiply", streamed=(0, 1), reducing=True),
    "scatter": _adds(derivative=d.scatter, interval=i.of_groups, steer=1, streamed=(0, 1), reducing=True),
    "put": _by_group(interval=i.of_groups),
    "scatter_maximum": _by_group(flat=True),  # It only sets a scale, which then cancels.
    "cumsum": _adds(derivative=d.cumsum, interval=i.of_running_sums),

    "matvec": _product(derivative=d.matvec, streamed=(0,)),
    "vecmat": _product(derivative=d.matvec, streamed=(0, 1), reducing=True),
    "matmul": _product(derivative=d.matmul, cubic=1),
    "solve": Operation(derivative=d.solve, algebra="multiplies", divisor=0, cubic=1),
    "substitute": Operation(derivative=d.substitute, algebra="multiplies", divisor=0, cubic=0.5),
    "lu": Operation(derivative=d.lu, cubic=0.4),
    "cholesky": Operation(derivative=d.cholesky, cubic=0.2),
    "log_determinant": _view(derivative=d.log_determinant),
    "absorb_rows": Operation(),
    "select_effects": Operation(),

    "uniform_variates": Operation(None, 6, interval=i.always(i.UNIT)),
    "normal_variates": Operation(None, 18, interval=i.always(i.REALS)),
    "log_gamma_variates": Operation(None, 100),
}
# fmt: on

# The sum of each of these takes one logarithm for a whole tile.
OPERATIONS |= {
    f"sum_{name}": _total(derivative=each.derivative, selects=each.selects, sums=name)
    for name in ("log", "log1p", "log1p_square", "logaddexp")
    if (each := OPERATIONS[name])
}
