"""What can be proved of a model's terms, as functions of some of its variables."""
