"""Descriptions of kernels. Each one's `_build` makes the core's kernel for one run."""
