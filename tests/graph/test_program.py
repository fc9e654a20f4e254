import numpy as np
import pytest

from hastings.graph import Graph, Symbol, Unsupported, gradient
from hastings.graph.nodes import ancestry
from symbolic import assert_gradient_is_right, compiled


def test_equal_subexpressions_are_shared_and_constants_folded():
    graph = Graph()
    x = Symbol.of(graph, graph.input(3), (3,))
    data = Symbol.holding(graph, np.arange(3.0))
    first, second = (np.exp(x * np.sqrt(data + 1)) for _ in range(2))
    assert first.node is second.node
    assert sorted(node.op for node in ancestry([first.node])) == [
        *("constant", "exp", "input", "multiply")
    ]


def test_a_constant_is_taken_as_it_was_when_used():
    data = np.ones(3)

    def function(x):
        product = x * data
        data[0] = 5.0
        return product + x * data

    assert compiled(function, 3)[0]([1.0, 1.0, 1.0]).tolist() == [[6.0, 2.0, 2.0]]


def test_a_long_chain_of_operations_reuses_its_buffers():
    def function(x):
        for k in range(200):
            x = np.sin(x) + k
        return x.sum()

    assert compiled(function, 50)[0].arena_size < 200 + 4 * 50


@pytest.mark.parametrize(
    "total", [np.sum, lambda terms: np.log(np.sum(terms**2))], ids=["one pass", "two passes"]
)
def test_memory_for_value_and_gradient_does_not_grow_with_the_data(total):
    rng = np.random.default_rng(0)
    design, outcomes = rng.normal(size=(30_001, 3)), rng.integers(2, size=30_001)

    def function(x):
        margin = design @ x
        return total(outcomes * margin - np.logaddexp(0, margin))

    assert compiled(function, 3, differentiate=True)[0].arena_size < 1000
    assert_gradient_is_right(function, rng.normal(size=(2, 3)))


def test_without_a_tracer_a_branch_is_refused():
    graph = Graph()
    with pytest.raises(Unsupported, match="truth value"):
        bool(Symbol.of(graph, graph.input(1), ()) > 0)


def test_a_missing_derivative_is_reported():
    graph = Graph()
    with pytest.raises(Unsupported, match="digamma"):
        gradient(graph, graph("digamma", graph.input(1)), graph.input(1))
