"""One array-expression graph: built with NumPy's own syntax, differentiated, and run in the core.

>>> graph = Graph()
>>> x = Symbol.of(graph, graph.input(2), (2,))
>>> value = np.sum(x**2).node
>>> Program([value, gradient(graph, value, x.node)], dim=2)([3.0, 4.0], output=1)
array([[6., 8.]])
"""

# Importing these registers their rules.
from hastings.graph.compile.program import Program
from hastings.graph.gradient import gradient
from hastings.graph.nodes import Graph, Node, Unsupported
from hastings.graph.numpy_rules import (
    algebra,  # noqa: F401
    composites,  # noqa: F401
    interpolation,  # noqa: F401
    reductions,  # noqa: F401
    structure,  # noqa: F401
)
from hastings.graph.symbol import Symbol

__all__ = ["Graph", "Node", "Program", "Symbol", "Unsupported", "gradient"]
