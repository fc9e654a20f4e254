"""Every rule against the real function: traced or refused, but never different."""

import inspect
import re
import warnings
import zlib

import numpy as np
import pandas as pd
import pytest
import scipy

from hastings.graph import Graph, Program, Symbol, Unsupported, dispatch
from hastings.graph.dispatch import lift
from hastings.tracing import scipy_rules
from hastings.tracing.sandbox.sandbox import Sandbox
from hastings.tracing.tracer import Tracer
from random_calls import DIM, NAMES, everything

pytestmark = pytest.mark.skipif(
    np.__version__ < "2", reason="NumPy 1 stays in float32 where a trace is more precise"
)

CALLS = everything()
TRIES = 3000
POINTS = np.random.default_rng(0).normal(0, 1.5, (5, DIM))
POINTS[1], POINTS[2], POINTS[3] = abs(POINTS[1]) / 4, np.round(POINTS[2]) + 0, abs(POINTS[3]) + 1


class OnePath(Tracer):
    """Takes the branches of the first point, and leaves the points that take others."""

    def decide(self, condition):
        truth = bool(Program([condition], DIM)(POINTS[0]).item())
        self.doubt(self("not", condition) if truth else condition)
        return truth


def function_of(statement, sources, poke):
    """It returns its result, and then its own arrays, to show what a write has reached."""
    names = {f"a{k}": source for k, source in enumerate(sources) if f"a{k}" in statement}
    own = [name for name, source in names.items() if re.search(r"x[.[]|zeros|ones|copy", source)]
    lines = [
        *(f"{name} = {source}" for name, source in names.items()),
        statement,
        *["if isinstance(r, np.ndarray): r[...] = 1"] * poke,
        f"return r, x, [a for a in [{', '.join(own)}] if type(a) is np.ndarray]",
    ]
    text = "def call(x):\n    " + "\n    ".join(lines)
    exec(text, scope := dict(NAMES))
    return scope["call"], text


def flattened(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flattened(item)]
    return [] if value is None else [value]


def traced_values(function):
    """For each output an array of its values at the points, and which points are left to the
    function. None if it is refused."""
    tracer = OnePath(DIM, discrete=False)
    sandbox = Sandbox(tracer)
    try:
        returned = sandbox(function)(Symbol.of(tracer, tracer.input(DIM), (DIM,)))
        symbols = [lift(tracer, part) for part in flattened(returned)]
        nodes = [symbol.node for symbol in symbols]
    except (RecursionError, AssertionError, NameError):
        raise
    except Exception:  # The tracer takes any error for a refusal.
        return None
    if tracer.refusal:
        return None
    values = [
        Program([node], DIM)(POINTS) if node.size else np.empty((len(POINTS), 0)) for node in nodes
    ]
    left = Program([tracer._doubt], DIM)(POINTS)[:, 0] != 0
    return list(zip(symbols, values, strict=True)), left


def is_malformed(error):
    """Whether the call has no meaning at any point, as with a list for an array or a write to a
    diagonal, so that there is no answer to differ from. An argument too many does not count."""
    if isinstance(error, TypeError | AttributeError):
        return "argument" not in str(error)
    return "read-only" in str(error)


def agree(values, expected, text):
    if not re.search("stats|multi_dot", text):
        return np.allclose(values, expected, 1e-9, 1e-11, equal_nan=True)
    # SciPy keeps parts of a density in float32, and the order of products decides NaN or infinity.
    tolerance = 1e-5 if re.search("SINGLE|float32", text) else 1e-9
    finite = abs(expected.astype(float)) < 700  # Beyond, some of SciPy's densities underflow.
    return np.array_equal(abs(values) < 700, finite) and np.allclose(
        values[finite], expected[finite], tolerance, tolerance
    )


def difference(function, text, outputs, k):
    try:
        real = flattened(function(POINTS[k].copy()))
    except Exception as error:
        return None if is_malformed(error) else f"only the real function raises {error!r}"
    if len(real) != len(outputs):
        return f"there are {len(outputs)} outputs, not {len(real)}"
    for expected, (symbol, values) in zip(real, outputs, strict=True):
        if np.ma.isMaskedArray(expected) or isinstance(expected, np.matrix | pd.DataFrame):
            if symbol.known() is None:
                return f"the real result is a {type(expected).__name__}"
            continue
        expected = np.asarray(expected)
        if re.search("r = (max|min)", text) and symbol.dtype == float:  # Of 0 and 0.5, say.
            expected = expected.astype(float)
        if symbol.shape != expected.shape or symbol.dtype != expected.dtype:
            return f"{symbol.dtype}{symbol.shape} should be {expected.dtype}{expected.shape}"
        if not agree(values[k], expected.ravel(), text):
            return f"{values[k]} should be {expected.ravel()}"
    return None


def faults(name, wanted, seed=0, tries=TRIES):
    """Makes random calls until `wanted` are traced. Those that differ, and how many were traced."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    found, traced = [], 0
    for _ in range(tries):
        poke = rng.random() < 0.25 and name not in ("max", "min")  # These choose a value.
        function, text = function_of(*CALLS[name](rng), poke)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            if (trace := traced_values(function)) is None:
                continue
            outputs, left = trace
            differences = (difference(function, text, outputs, k) for k in np.flatnonzero(~left))
            if fault := next(filter(None, differences), None):
                found.append(f"{text}\n=> {fault}")
        if (traced := traced + (not left.all())) == wanted:
            break
    return found, traced


def assert_traced_or_refused(names, wanted, seed):
    for name in names:
        found, traced = faults(name, wanted, seed)
        assert not found, found[0]
        assert traced, f"No call of {name} was traced, so its rule is not tested."


@pytest.mark.parametrize("part", range(4))
def test_random_calls(part):
    assert_traced_or_refused(list(CALLS)[part::4], wanted=4, seed=0)


@pytest.mark.slow
def test_many_random_calls():
    assert_traced_or_refused(CALLS, wanted=15, seed=1)


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (np.cumsum, lambda g, a, axis=None: lift(g, a).ravel() * 1),
        (np.outer, lambda g, a, b, out=None: lift(g, a).reshape(-1, 1) * lift(g, b).ravel()),
        (np.take, lambda g, a, indices: lift(g, a).copy().ravel()[indices]),
        (np.flipud, lambda g, m: lift(g, m)[::-1].copy()),
    ],
    ids=["wrong values", "ignores out", "booleans as a mask", "a copy for a view"],
)
def test_a_broken_rule_is_caught(monkeypatch, function, broken):
    if function is np.outer:  # It has to get past the handling of out=, which no rule sees.
        monkeypatch.setattr(dispatch, "_call_into", lambda g, f, args, *_: broken(g, *args))
    monkeypatch.setitem(dispatch.RULES, function, broken)
    assert faults(f"np.{function.__name__}", wanted=60)[0]


def rules_of_functions():
    listed = {key: rule for key, rule in dispatch.RULES.items() if not isinstance(key, str)}
    for name, (module, rule) in scipy_rules._FUNCTIONS.items():
        listed[getattr(getattr(scipy, module), name)] = rule
    return {f: rule for f, rule in listed.items() if dispatch.parameters_of(f)}


def test_options_have_the_names_and_defaults_of_the_real_function():
    for function, rule in rules_of_functions().items():
        real = inspect.signature(function).parameters
        for name, own in inspect.signature(rule).parameters.items():
            if own.default is not own.empty and (name in real or function is not np.clip):
                default = real[name].default
                unset = default is np._NoValue or default is real[name].empty
                assert unset or repr(default) == repr(own.default), (function, name)


def test_an_option_that_a_rule_does_not_name_is_refused():
    graph = Graph()
    x = Symbol.of(graph, graph.input(DIM), (DIM,))
    count = 0
    for function, rule in rules_of_functions().items():
        real = inspect.signature(function).parameters.values()
        own = getattr(rule, "options", inspect.signature(rule).parameters)
        needed = {p.name: x for p in real if p.default is p.empty and p.kind != p.VAR_KEYWORD}
        for p in real:
            if p.name not in (*needed, *own, "out") and p.kind != p.VAR_KEYWORD:
                with pytest.raises(Unsupported, match="not supported"):
                    dispatch.call(graph, function, [*needed.values()], {p.name: object()}, rule)
                count += 1
    assert count > 50


def test_a_positional_option_is_read_as_the_real_function_reads_it(monkeypatch):
    monkeypatch.setitem(dispatch.RULES, np.var, lambda g, a, ddof=0, axis=None: (axis, ddof))
    graph = Graph()
    x = Symbol.of(graph, graph.input(DIM), (DIM,))
    assert np.var(x, 0, None, None, 1) == (0, 1)
    with pytest.raises(Unsupported, match="var with dtype=, which is not supported"):
        np.var(x, 0, np.float32)
