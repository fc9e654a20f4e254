"""Instances of the user's classes, and the classes themselves."""

import inspect
import types
from typing import TYPE_CHECKING, Any

from hastings.graph.numpy_rules.admission import describe

if TYPE_CHECKING:
    from hastings.tracing.sandbox.sandbox import Sandbox

_MISSING = object()
_ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
]
OPERATORS = [
    *(f"{form}{name}" for name in _ARITHMETIC for form in ("", "r", "i")),
    *("lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"),
]
_FORWARDED = [
    *("getitem", "setitem", "len", "iter", "next", "contains", "enter", "exit", "float", "index"),
]


class Instance:
    """Attributes come back as stand-ins, and methods run re-created. Only an object that the
    traced function made itself can be assigned to."""

    __slots__ = ("_state",)

    def __init__(self, sandbox: "Sandbox", real: Any, own: dict[str, Any] | None = None) -> None:
        object.__setattr__(self, "_state", (sandbox, real, own))

    def __getattribute__(self, name: str) -> Any:
        sandbox, real, own = state_of(self)
        kind = type(real)
        if name == "__dict__" or isinstance(kind.__getattribute__, types.FunctionType):
            sandbox.tracer.refuse(f"it looks into a {kind.__name__} in an unusual way")
        if name == "__class__":
            return sandbox(kind)
        if own and name in own:
            return own[name]
        found = inspect.getattr_static(real, name, _MISSING)
        if found is _MISSING:
            if not hasattr(kind, "__getattr__") or name.startswith("__"):
                raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
            return _special(self, "__getattr__")(name)
        if (
            not isinstance(real, type)
            and getattr(real, "__dict__", {}).get(name, _MISSING) is found
        ):
            return sandbox(found)
        return bind(self, found)

    def __setattr__(self, name: str, value: Any) -> None:
        if _overrides(type(state_of(self)[1]), "__setattr__"):
            _special(self, "__setattr__")(name, value)
        else:
            assign(self, name, value)

    def __delattr__(self, name: str) -> None:
        state_of(self)[0].tracer.refuse(f"it deletes the attribute {name}")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        sandbox, real, _ = state_of(self)
        if not isinstance(real, type):
            return _special(self, "__call__")(*args, **kwargs)
        if type(real).__call__ is not type.__call__ or _overrides(real, "__new__"):
            sandbox.tracer.refuse(f"it makes a {real.__name__}")
        if hasattr(real, "__del__"):
            sandbox.tracer.refuse(f"it makes a {real.__name__}, which has __del__")
        made = Instance(sandbox, object.__new__(real), {})
        if _overrides(real, "__init__"):
            _special(made, "__init__")(*args, **kwargs)
        return made

    def __bool__(self) -> bool:
        for name in "__bool__", "__len__":
            if hasattr(type(state_of(self)[1]), name):
                return bool(_special(self, name)())
        return True

    def __eq__(self, other: object) -> Any:
        if not _overrides(type(state_of(self)[1]), "__eq__"):
            return self is other
        return _special(self, "__eq__")(other)

    def __ne__(self, other: object) -> Any:
        if _overrides(type(state_of(self)[1]), "__ne__"):
            return _special(self, "__ne__")(other)
        return object.__ne__(self, other)

    def __hash__(self) -> int:
        if _overrides(type(state_of(self)[1]), "__hash__"):
            return int(_special(self, "__hash__")())
        return id(self)

    def __repr__(self) -> str:
        tracer = state_of(self)[0].tracer
        tracer.doubt(tracer.scalar(1.0))  # The real text would differ.
        return "<an object>"


def _overrides(kind: type, name: str) -> bool:
    return getattr(kind, name) is not getattr(object, name)


def state_of(instance: Instance) -> tuple["Sandbox", Any, dict[str, Any] | None]:
    state: tuple[Sandbox, Any, Any] = object.__getattribute__(instance, "_state")
    return state


def assign(instance: Instance, name: str, value: Any) -> None:
    sandbox, real, own = state_of(instance)
    member = inspect.getattr_static(type(real), name, None)
    intercepted = hasattr(member, "__set__") and type(member) is not types.MemberDescriptorType
    if own is None or intercepted:
        sandbox.tracer.refuse(f"it sets the attribute {name}")
    own[name] = value


def bind(instance: Instance, member: Any) -> Any:
    """What a member of a class gives when it is read from `instance`."""
    sandbox, real, _ = state_of(instance)
    of_class = isinstance(real, type)
    if isinstance(member, types.FunctionType):
        return sandbox(member) if of_class else types.MethodType(sandbox(member), instance)
    if type(member) is staticmethod:
        return sandbox(member.__func__)
    if type(member) is classmethod:
        return types.MethodType(sandbox(member.__func__), sandbox(real if of_class else type(real)))
    if type(member) is property and not of_class:
        return sandbox(member.fget)(instance)
    is_field = type(member).__name__ in ("member_descriptor", "_tuplegetter")
    if is_field and not of_class:
        return sandbox(member.__get__(real))
    if hasattr(type(member), "__get__"):
        name = getattr(member, "__name__", type(member).__name__)
        sandbox.tracer.refuse(f"it uses {name} of a {type(real).__name__}")
    return sandbox(member)


def _special(instance: Instance, name: str) -> Any:
    sandbox, real, _ = state_of(instance)
    member = inspect.getattr_static(type(real), name, None)
    if not isinstance(member, types.FunctionType):
        sandbox.tracer.refuse(f"it uses {name} of {describe(real)}")
    return bind(instance, member)


def _forward(name: str) -> None:
    setattr(Instance, name, lambda self, *args: _special(self, name)(*args))


def _forward_operator(name: str) -> None:
    def operate(self: Instance, *other: Any) -> Any:
        if other and not hasattr(type(state_of(self)[1]), name):
            return NotImplemented
        return _special(self, name)(*other)

    setattr(Instance, name, operate)


for _name in _FORWARDED:
    _forward(f"__{_name}__")
for _name in OPERATORS:
    _forward_operator(f"__{_name}__")
