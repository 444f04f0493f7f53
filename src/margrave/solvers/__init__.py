"""Solvers. They return a status, and never warn or print."""
