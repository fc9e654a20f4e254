"""`sample`: checks the arguments, and any earlier run against them; runs the core; collects the
result."""
