"""The arrays that the structured loops take. `parts.py` says what they mean."""

from typing import NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector


class Features(NamedTuple):
    """Sparse rows, with no `values` if all are one, and `stride` weights for each column."""

    starts: Indices
    columns: Array
    values: Vector
    stride: int


class Planes(NamedTuple):
    """For each example of a batch, the joint feature of its true output less that of a decoded one, and the loss."""

    starts: Indices
    parts: Indices
    amounts: Vector
    losses: Vector

    @staticmethod
    def of(matrix: Array, losses: Vector) -> "Planes":
        """From a dense row for each plane, with a column for each weight."""
        count, size = matrix.shape
        return Planes(np.arange(count + 1) * size, np.tile(np.arange(-size, 0), count), matrix.ravel(), losses)
