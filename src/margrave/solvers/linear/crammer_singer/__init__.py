"""Solvers for Crammer and Singer's multiclass problem."""
