"""Loops that solve the dual problem of a kernel SVM."""
