"""Checks on an estimator's parameters, on its input, and on the memory that a fit needs."""
