"""Optimisation problems, and the few lines that state each SVM as one."""
