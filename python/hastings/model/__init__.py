"""Models built from distributions, and the samplers that are derived from them."""
