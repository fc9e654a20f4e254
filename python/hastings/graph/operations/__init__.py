"""What each operation is. A new one is a row of `table`, and a routine of that name in the core."""

from hastings.graph.operations.table import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
