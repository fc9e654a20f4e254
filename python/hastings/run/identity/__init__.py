"""Makes sure that a run goes on with the target that it began with.

Every run has a `recorder`. Only one that is taken up again needs `recognition`.
"""
