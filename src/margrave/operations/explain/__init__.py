"""How much each column moved each prediction, as Shapley values."""
