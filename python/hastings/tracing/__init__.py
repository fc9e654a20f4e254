"""Turns a NumPy log density into an expression graph, where that changes no answer."""

from hastings.tracing.traced import Traced, trace

__all__ = ["Traced", "trace"]
