"""Runs a function along each of its paths, and joins the results into one expression."""

import dis
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType, TracebackType
from typing import Any, NoReturn

import numpy as np

from hastings.graph import Graph, Node, Unsupported
from hastings.graph.dispatch import lift
from hastings.tracing.exactness import Exactness

# These bound the cost of a function that cannot be traced. They are counts, so a seed repeats.
_MOST_OPERATIONS = 300_000
_MOST_OPEN_PATHS = 32


class Namespace(dict[str, Any]):
    """The globals of the user's code while it is traced. Each is fetched when first read."""

    def __init__(self, fetch: Callable[[str], Any], **given: Any) -> None:
        super().__init__(given)
        self._fetch = fetch

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._fetch(name))


@dataclass(frozen=True)
class Outcome:
    """What some paths give. `value` holds wherever `doubt` does not. The function rejects every
    point at which a condition in `requires` does not have the truth beside it."""

    value: Node
    doubt: Node
    requires: tuple[tuple[Node, bool], ...] = ()

    @property
    def rejects(self) -> bool:
        return self.value.fill == -math.inf and self.doubt.fill == 0

    @property
    def raises(self) -> bool:
        return self.doubt.fill == 1


@dataclass
class _Branch:
    condition: Node
    doubt: Node  # What arose since the branch before.
    if_true: Outcome | None = None


def place(code: CodeType, line: int | None) -> str:
    return f"{os.path.basename(code.co_filename)}, line {line}, in {code.co_name}"


def _is_users(frame: FrameType) -> bool:
    return type(frame.f_globals) is Namespace


def _frames(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _is_deliberate(entry: TracebackType) -> bool:
    """Whether a traceback ends at a `raise` or an `assert` in the user's code."""
    while entry.tb_next is not None:
        entry = entry.tb_next
    operation = dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]]
    return _is_users(entry.tb_frame) and operation == "RAISE_VARARGS"


class Tracer(Graph):
    """A refusal is recorded as well as raised, so no `except` can hide it."""

    mimics_numpy = True

    def __init__(self, dim: int, discrete: bool) -> None:
        super().__init__()
        self.refusal: str | None = None
        self.entry = ""  # Where the function is defined, for refusals that belong to no line.
        self._most_branches = 64 + 4 * dim
        self._discrete = discrete
        self._operations: float = 0
        self._branches: list[_Branch] = []
        self._decided: dict[Node, bool] = {}
        self._doubt = self._never = self.scalar(0.0)
        self._exact = Exactness()
        self._last_branch = ""
        self._watching = False

    def _here(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame is not None and not _is_users(frame):
            frame = frame.f_back
        return place(frame.f_code, frame.f_lineno) if frame else self.entry

    def refuse(self, reason: str, where: str | None = None) -> NoReturn:
        where = where or self._here()
        self.refusal = self.refusal or (f"{reason} ({where})" if where else reason)
        raise Unsupported(self.refusal)

    def __call__(self, op: str, *operands: Node | float) -> Node:
        self._operations += 1
        if self._operations > _MOST_OPERATIONS:
            self.refuse(f"it takes over {_MOST_OPERATIONS:,} operations")
        return Graph.__call__(self, op, *operands)

    def doubt(self, condition: Node) -> None:
        self._doubt = self("or", self._doubt, self.any(condition))

    def threshold(self, a: Node, b: Node) -> None:
        # Only integer states can sit on a tie, such as log(k) <= log(5), for good.
        if self._discrete and not (self._exact(a) and self._exact(b)):
            margin = self("add", 1e-14, self("multiply", 1e-12, self("absolute", a)))
            self.doubt(self("less", self("absolute", self("subtract", a, b)), margin))

    def decide(self, condition: Node) -> bool:
        if condition.op == "not":
            return not self.decide(condition.args[0])
        if condition not in self._decided:
            depth = len(self._decided)
            if depth == len(self._branches):
                if depth == self._most_branches:
                    self.refuse("it branches on the parameters too many times")
                self._branches.append(_Branch(condition, self._doubt))
                self._last_branch = self._here()
            elif self._branches[depth].condition is not condition:
                self.refuse("it does something different each time it is called")
            self._decided[condition] = self._branches[depth].if_true is None
            self._doubt = self._never
        return self._decided[condition]

    def watch_exceptions(self) -> None:
        """For code with handlers: an error that only tracing causes must not pick the path."""

        def watch(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "call":
                frame.f_trace_lines = False
                return watch if _is_users(frame) else None
            if event == "exception" and self.refusal is None:
                kind, error, entry = argument
                if kind not in (StopIteration, GeneratorExit) and not _is_deliberate(entry):
                    self.refusal = f"{describe(error)} ({place(frame.f_code, frame.f_lineno)})"
            return watch

        if not self._watching:
            self._watching = True
            sys.settrace(watch)

    def explore(self, run: Callable[[], Any]) -> Outcome:
        """Calls `run` once for each path. Raises `Unsupported` with the reason."""
        previous, open_paths = sys.gettrace(), 0
        try:
            while True:
                outcome = self._follow(run)
                open_paths += outcome.value.fill != -math.inf
                while self._branches and self._branches[-1].if_true is not None:
                    outcome = self._join(self._branches.pop(), outcome)
                if not self._branches:
                    return outcome
                if open_paths > _MOST_OPEN_PATHS:
                    self.refuse(f"it has over {_MOST_OPEN_PATHS} paths", self._last_branch)
                self._branches[-1].if_true = outcome
        finally:
            self._operations = -math.inf  # What is built from the result is not the user's work.
            if self._watching:
                sys.settrace(previous)

    def _follow(self, run: Callable[[], Any]) -> Outcome:
        self._decided, self._doubt = {}, self._never
        try:
            with np.errstate(all="ignore"):
                value = self._value_of(run())
        except Exception as error:
            entries = _frames(error)
            if not _is_deliberate(entries[-1]):
                places = [
                    place(e.tb_frame.f_code, e.tb_lineno) for e in entries if _is_users(e.tb_frame)
                ]
                self.refuse(describe(error), places[-1] if places else None)
            value = None
        if self.refusal is not None or len(self._decided) < len(self._branches):
            self.refuse("it does something different each time it is called")
        if value is None:
            return Outcome(self.scalar(-math.inf), self.scalar(1.0))
        terms = _terms(value)
        if any(term.fill == -math.inf for term in terms):  # The sum is -inf or NaN; both reject.
            return Outcome(self.scalar(-math.inf), self._doubt)
        guards = [guard for term in terms if (guard := _guard(term))]
        return Outcome(value, self._doubt, tuple(guards) if self._doubt.fill == 0 else ())

    def _value_of(self, returned: Any) -> Node | None:
        """None if it is not one number, which is for the real call to complain of."""
        if isinstance(returned, tuple | list) and len(returned) > 1:
            self.refuse("it returns extra values")
        if returned is None:
            return None
        value = lift(self, returned)
        return value.node if value.size == 1 and value.dtype.kind in "iuf" else None

    def _join(self, branch: _Branch, no: Outcome) -> Outcome:
        yes, condition = branch.if_true, branch.condition
        assert yes is not None
        requires: tuple[tuple[Node, bool], ...] = ()
        for ending, other, truth in (yes, no, False), (no, yes, True):
            if branch.doubt.fill == 0 and (ending.rejects or ending.raises):
                requires = other.requires + (((condition, truth),) if ending.rejects else ())
                break
        doubt = self("or", branch.doubt, self("where", condition, yes.doubt, no.doubt))
        return Outcome(self("where", condition, yes.value, no.value), doubt, requires)


def describe(error: BaseException) -> str:
    return f"tracing it raised {type(error).__name__}: {error}"


def _terms(node: Node) -> list[Node]:
    """What is added up to make `node`."""
    terms, waiting, seen = [], [node], set()
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        if node.op in ("add", "subtract", "sum"):
            waiting += node.args if node.op == "add" else node.args[:1]
        else:
            terms.append(node)
    return terms


def _guard(term: Node) -> tuple[Node, bool] | None:
    if term.op == "where" and -math.inf in (term.args[1].fill, term.args[2].fill):
        return term.args[0], term.args[2].fill == -math.inf
    return None
