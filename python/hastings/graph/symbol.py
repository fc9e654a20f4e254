"""Arrays whose operations add nodes to a graph, with NumPy's shapes, types and views."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hastings.graph import dispatch
from hastings.graph.buffers import Positions, Storage
from hastings.graph.nodes import Graph, Node

FLOAT, INTEGER, BOOL = np.dtype(np.float64), np.dtype(np.int64), np.dtype(bool)
EXACT_TYPES = (FLOAT, INTEGER, BOOL)

# Methods that do what the function of the same name does.
_METHODS = frozenset(
    [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "any",
        "all",
        "cumsum",
        "cumprod",
        "dot",
        "round",
        "ravel",
        "squeeze",
        "swapaxes",
        "repeat",
        "diagonal",
        "trace",
        "take",
        "searchsorted",
        "argmax",
        "argmin",
        "argsort",
        "nonzero",
    ]
)


class Symbol(dispatch.Operand):
    """An array or a scalar. One that is `python` stands for a builtin float, int or bool, whose
    arithmetic raises where NumPy's does not."""

    __slots__ = ("_node", "dtype", "graph", "index", "python", "shape", "storage")

    def __init__(
        self,
        graph: Graph,
        content: Node | Storage,
        shape: tuple[int, ...],
        dtype: np.dtype[Any] = FLOAT,
        index: Positions | None = None,
        python: bool = False,
    ) -> None:
        """A node makes an immutable scalar. `index` picks a view out of a storage."""
        self.graph, self.shape, self.dtype = graph, shape, dtype
        self.index, self.python = index, python
        self._node = content if isinstance(content, Node) else None
        self.storage = None if isinstance(content, Node) else content

    @classmethod
    def of(
        cls,
        graph: Graph,
        node: Node,
        shape: tuple[int, ...],
        dtype: np.dtype[Any] = FLOAT,
        python: bool = False,
    ) -> Any:
        """A new array, a scalar, or if that is constant an ordinary number."""
        if shape:
            return cls(graph, Storage(graph, graph.expand(node, math.prod(shape))), shape, dtype)
        if node.data is None:
            return cls(graph, node, (), dtype, None, python)
        number = dtype.type(node.fill)
        return number.item() if python else number

    @classmethod
    def holding(cls, graph: Graph, values: NDArray[Any], frozen: bool = False) -> "Symbol":
        """Data, which nobody else may change while the graph is in use."""
        view = values.view()
        view.flags.writeable = False
        storage = Storage(graph, view, frozen or values.dtype not in EXACT_TYPES)
        return cls(graph, storage, values.shape, values.dtype)

    @property
    def node(self) -> Node:
        """The present values, flattened."""
        if self.storage is None:
            assert self._node is not None
            return self._node
        return self.storage.whole() if self.index is None else self.storage.read(self.index)

    def known(self) -> Any:
        if self.storage is not None and self.storage.known is not None and self.index is None:
            return self.storage.known
        if not (node := self.node).constant:
            return None
        values = node.data.reshape(self.shape).astype(self.dtype, copy=False)
        values.flags.writeable = False
        return values[()] if self.storage is None else values

    def positions(self) -> Positions:
        """Where in the storage each element is."""
        return np.arange(self.size).reshape(self.shape) if self.index is None else self.index

    def rearranged(self, function: Callable[[Any], Any]) -> Any:
        """The result of a function that only moves elements: a view wherever NumPy gives one."""
        if self.storage is None:
            moved = self._in_array().rearranged(function)
            stays_scalar = isinstance(function(self.dtype.type(0)), np.generic) and not self.python
            return Symbol.of(self.graph, self.node, (), self.dtype) if stays_scalar else moved
        if self.storage.frozen and (known := self.known()) is not None:
            return dispatch.adopt(self.graph, function(known))
        positions = self.positions()
        return self._at(function(positions), positions)

    def _at(self, chosen: Any, positions: Positions) -> Any:
        assert self.storage is not None
        if isinstance(chosen, list | tuple):
            return type(chosen)(self._at(part, positions) for part in chosen)
        if not isinstance(chosen, np.ndarray):
            return Symbol.of(self.graph, self.storage.element(int(chosen)), (), self.dtype)
        if np.may_share_memory(chosen, positions):
            return Symbol(self.graph, self.storage, chosen.shape, self.dtype, chosen)
        copy = Storage(self.graph, self.storage.read(chosen))
        return Symbol(self.graph, copy, chosen.shape, self.dtype)

    def _in_array(self) -> "Symbol":
        return Symbol(self.graph, Storage(self.graph, self.node), self.shape, self.dtype)

    def freeze(self) -> None:
        if self.storage is not None:
            self.storage.frozen = True

    def example(self) -> Any:
        """A real value of the same type and shape."""
        if self.storage is not None:
            return np.broadcast_to(np.zeros((), self.dtype), self.shape)
        return self.dtype.type(0).item() if self.python else self.dtype.type(0)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def real(self) -> Any:
        return self * 1 if self.python else self  # That of a bool is an int.

    def transpose(self, *axes: Any) -> Any:
        return self.rearranged(lambda a: a.transpose(*dispatch.concrete(self.graph, axes)))

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        if not shape:
            raise TypeError("reshape() takes a shape")
        return self._call(np.reshape, shape[0] if len(shape) == 1 else shape, order=order)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return self._call(np.clip, min, max, out=out)

    def copy(self, order: Any = "C") -> Any:
        if order not in ("C", "K") and self.ndim > 1 and self.graph.mimics_numpy:
            self.graph.refuse("it copies an array into another layout")
        immutable = self.storage is None and not self.node.constant
        return self if immutable else self._call(np.copy)

    def flatten(self, order: Any = "C") -> Any:
        return self._call(np.ravel, order=order).copy()

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if self.storage is None and np.dtype(dtype) == self.dtype:
            return Symbol.of(self.graph, self.node, (), self.dtype)
        converted = self._call(np.array if copy else np.asarray, dtype=np.dtype(dtype))
        return converted[()] if self.storage is None else converted

    def fill(self, value: Any) -> None:
        if dispatch.lift(self.graph, value).shape:
            self.graph.refuse("it fills an array with another")
        self[...] = value

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        dtype = {"f": FLOAT, "b": BOOL}.get(self.dtype.kind, INTEGER)
        return Symbol.of(self.graph, self.node, (), dtype, python=True)

    def tolist(self) -> Any:
        if (known := self.known()) is not None:
            return known.tolist()
        return [part.tolist() for part in self] if self.shape else self.item()

    def _call(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        return dispatch.call(self.graph, function, (self, *args), kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(self._call, getattr(np, name))
        if not name.startswith("_") and hasattr(self.example(), name):
            self.graph.refuse(f"it uses .{name} of an array")
        raise AttributeError(name)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        if self.storage is None:
            raise TypeError("a scalar contains nothing")
        return bool(np.any(self == value))

    def __getitem__(self, key: Any) -> Any:
        storage = self.storage
        if storage is not None and (position := self._position(key)) is not None:
            if storage.known is not None and self.index is None:
                return storage.known[key]
            return Symbol.of(self.graph, storage.element(position), (), self.dtype)
        return dispatch.RULES["getitem"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.storage is None:
            raise TypeError("a scalar does not support item assignment")
        simple = type(value) is Symbol and not value.shape and value.dtype == self.dtype
        if simple and (position := self._position(key)) is not None:
            self.storage.write(position, value.node)
        else:
            dispatch.RULES["setitem"](self, key, value)

    def _position(self, key: Any) -> int | None:
        """A short cut for an element of a vector, which loops ask for by the thousand."""
        if type(key) is not int or len(self.shape) != 1:
            return None
        position = range(self.shape[0])[key]
        return position if self.index is None else int(self.index[position])

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("The truth value of an array with more than one element is ambiguous.")
        node = self.node
        if node.constant:
            return bool(node.fill)
        return self.graph.decide(node if self.dtype == BOOL else (self != 0).node)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            self.graph.refuse("it rounds a variable to decimal places")
        return np.rint(self).astype(INTEGER).item()

    def __float__(self) -> float:
        return float(self.__array__())

    def __int__(self) -> int:
        return int(self.__array__())

    def __index__(self) -> int:
        return operator.index(self.__array__())

    def __hash__(self) -> int:
        self.graph.refuse("it uses a variable as a key")

    def __repr__(self) -> str:
        self.graph.doubt(self.graph.scalar(1.0))  # The real text would show the values.
        return f"<symbolic {self.dtype} of shape {self.shape}>"

    def __format__(self, specification: str) -> str:
        return repr(self)
