"""Turns a NumPy log density into an expression graph, where that changes no answer."""
