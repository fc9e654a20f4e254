"""What a run gives: its draws, their summary and plots, and the plan that made them."""
