"""The targets that the core computes itself."""
