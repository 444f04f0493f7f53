"""Feasible points for a solver to start from."""

import numpy as np

from margrave.arrays import Vector
from margrave.problems.dual import Dual


def feasible(dual: Dual, guess: Vector | None, turns: Vector | None = None) -> Vector:
    """A point within the bounds and with the right sums: near `guess`, or with few nonzero coefficients.

    Variables make up a shortfall in the order of their `turns`.
    """
    if guess is None and not any(dual.sums):
        return np.zeros(len(dual.rows))
    beta = np.zeros(len(dual.rows)) if guess is None else guess.clip(dual.lower, dual.upper)
    if turns is None:  # Support vectors go first, then rows from all over the data.
        spread = np.multiply(dual.rows, 0.6180339887498949, dtype=np.float64)
        turns = np.asarray(spread - np.floor(spread) + (beta == 0))
    order = turns.argsort()
    for group, required in enumerate(dual.sums):
        members = order if dual.groups is None else order[dual.groups[order] == group]
        own = beta[members]
        shortfall = required - own.sum()
        if abs(shortfall) <= 1e-15 * np.abs(own).sum():
            continue
        bound = (dual.upper if shortfall > 0 else dual.lower)[members]
        filled = np.abs(bound - own).cumsum().searchsorted(abs(shortfall) * (1 + 1e-13), "right")
        own[:filled] = bound[:filled]
        remainder = required - own.sum()
        if filled < len(own) and remainder / shortfall > 1e-13:
            own[filled] += remainder
        beta[members] = own
    return beta


def snapped(beta: Vector, dual: Dual) -> Vector:
    """`beta` within its bounds, and on any that it misses only by the rounding of a rescaling."""
    nudged = beta * (1 + 1e-14)
    return np.where(nudged >= dual.upper, dual.upper, np.where(nudged <= dual.lower, dual.lower, beta))
