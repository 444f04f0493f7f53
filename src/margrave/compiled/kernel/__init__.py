"""Loops that compute kernel values, their weighted sums, and the predictions that follow from them."""
