"""A model's graph, and the formulas that are compiled from it."""
