"""How far from its draws a quantity would be, at an event that none of them hit.

Its values cannot show that, so `conditions` looks inside its function, and `control_flow` keeps the
function to the lines that it runs anyway.
"""
