"""NumPy's functions as rules that add nodes to a graph."""
