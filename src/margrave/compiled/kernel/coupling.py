"""Wu, Lin and Weng's (2004) iteration from pairwise to class probabilities, stopped where LIBSVM stops it."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner

# It ends when Qp is level to within this over the number of classes.
LEVEL = 0.005
# The most sweeps.
SWEEPS = 100


@inner
def _fill_matrix(pairwise: Vector, matrix: Array) -> None:
    matrix[:], pair = 0.0, 0
    for first in range(len(matrix)):
        for second in range(first + 1, len(matrix)):
            wins, loses = pairwise[pair], 1 - pairwise[pair]
            matrix[first, first] += loses * loses
            matrix[second, second] += wins * wins
            matrix[first, second] = matrix[second, first] = -wins * loses
            pair += 1


@inner
def _sweep(matrix: Array, shares: Vector, pulls: Vector) -> Any:
    """Move each share in turn, unless Qp is level already. The shares are not kept to a sum of 1."""
    total, quadratic, uneven = 0.0, 0.0, 0.0
    for one in range(len(shares)):
        total, quadratic = total + shares[one], quadratic + shares[one] * pulls[one]
    for one in range(len(shares)):
        uneven = max(uneven, abs(pulls[one] - quadratic / total) / total)
    if uneven < LEVEL / len(shares):
        return False
    for one in range(len(shares)):
        step = (quadratic / total - pulls[one]) / matrix[one, one]
        total, quadratic = total + step, quadratic + step * (2 * pulls[one] + step * matrix[one, one])
        shares[one] += step
        for other in range(len(shares)):
            pulls[other] += step * matrix[one, other]
    return True


@compiled
def sweep_shares(pairwise: Array, shares: Array) -> None:
    """From a row of the chances that i beats j, for i < j, a row of `shares` in proportion to the probabilities."""
    classes = shares.shape[1]
    matrix, pulls = np.empty((classes, classes)), np.empty(classes)
    for row in range(len(pairwise)):
        _fill_matrix(pairwise[row], matrix)
        for one in range(classes):
            shares[row, one], pulls[one] = 1.0, matrix[one].sum()
        for _ in range(max(SWEEPS, classes)):
            if not _sweep(matrix, shares[row], pulls):
                break
