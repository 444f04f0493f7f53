"""Solvers for linear models with the L1 penalty."""
