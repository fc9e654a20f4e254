"""A result in other forms: a file, and ArviZ's."""
