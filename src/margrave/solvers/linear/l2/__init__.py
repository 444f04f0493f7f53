"""Solvers for linear models with the L2 penalty."""
