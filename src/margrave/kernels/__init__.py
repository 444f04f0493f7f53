"""Kernel functions, and the Gram objects through which solvers see the data."""
