"""How far from its draws a quantity would be, at an event that none of them hit.

Its values cannot show that, so its function is asked. `rays` need only its values, and find what
lies beyond the draws. `conditions` look inside it, and find an event however small.
"""
