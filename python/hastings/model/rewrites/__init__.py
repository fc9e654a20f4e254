"""Passes that keep the value of a node, and make it more accurate or cheaper."""
