"""Derives a model's sampler. `rules` lists the rules in order, and each gives a new `Plan`."""
