"""Solvers for linear models. `choice.solve` picks among them by the shape of the data."""
