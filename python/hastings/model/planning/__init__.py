"""The rules that derive a sampler from a model."""
