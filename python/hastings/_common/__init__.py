"""What every layer shares: checks on arguments, the reading of data, and the layout of a state."""
