"""Feasible points for a solver to start from."""

import numpy as np

from margrave.arrays import Vector
from margrave.problems.dual import Dual


def feasible(dual: Dual, guess: Vector | None) -> Vector:
    """A point within the bounds and with the right sums: near `guess`, or with few nonzero coefficients."""
    if guess is None and not any(dual.sums):
        return np.zeros(len(dual.rows))
    beta = np.zeros(len(dual.rows)) if guess is None else np.clip(guess, dual.lower, dual.upper)
    # Support vectors make up a shortfall first, then rows from all over the data.
    order = np.argsort((beta == 0) + dual.rows * 0.6180339887498949 % 1, kind="stable")
    for group, required in enumerate(dual.sums):
        members = order if dual.groups is None else order[dual.groups[order] == group]
        shortfall = required - beta[members].sum()
        if abs(shortfall) <= 1e-15 * np.abs(beta[members]).sum():
            continue
        bound = (dual.upper if shortfall > 0 else dual.lower)[members]
        filled = np.cumsum(np.abs(bound - beta[members])) <= abs(shortfall) * (1 + 1e-13)
        beta[members[filled]] = bound[filled]
        remainder = required - beta[members].sum()
        if not filled.all() and remainder / shortfall > 1e-13:
            beta[members[filled.sum()]] += remainder
    return beta
