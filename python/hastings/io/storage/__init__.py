"""The file format of saved results and checkpoints, which docs/format.md describes."""
