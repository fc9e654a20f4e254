"""The problems that are timed, each defined once, on data simulated from a fixed seed."""
