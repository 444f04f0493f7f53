"""Loops of the linear solvers."""
