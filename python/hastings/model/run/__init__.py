"""A model in a run: its starts, the core's kernels for its plan, and the draws of its own
variables."""
