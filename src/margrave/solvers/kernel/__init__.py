"""Solvers for the dual problem of a kernel SVM."""
