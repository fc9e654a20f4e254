"""Stand-ins for a function's globals and objects, so that tracing it changes nothing."""
