"""The log densities of the standard families, which traces and models share."""
