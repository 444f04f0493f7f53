"""Stochastic gradient descent on a stream of rows."""
