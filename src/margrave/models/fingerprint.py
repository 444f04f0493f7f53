"""Knowing a training set again without keeping it.

Entries are summed with factors that differ by row and by column, so an edit or another order shows. Unlike a hash,
sums can be compared to within rounding: the same data passes when it is sparse and not dense, or has been scaled on
another processor. They cost one pass over the rows, where checking the optimality conditions would cost a fit.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from margrave.arrays import Array, Rows, Vector
from margrave.compiled.fingerprint import SUMS, add_sums
from margrave.kernels.rows import flat

# The share of the entries' total size by which sums may differ: for the order of adding, and in units of the
# entries' own precision, for rounding that averages out over the rows.
REORDERING, ROUNDING = 1e-11, 100


@dataclass(frozen=True)
class Fingerprint:
    """The number of rows, and a row of `sums` for each of the matrices that it was taken of."""

    rows: int
    sums: Array

    @staticmethod
    def of(*matrices: Rows) -> "Fingerprint":
        sums = np.zeros((len(matrices), SUMS))
        for matrix, own in zip(matrices, sums, strict=True):
            _add(_as_rows(matrix), own)
        return Fingerprint(matrices[0].shape[0], sums)

    def differences(self, *matrices: Rows) -> list[bool]:
        """Whether each matrix is other than it was."""
        apart = np.abs(Fingerprint.of(*matrices).sums - self.sums)
        return [bool(gap.any() and (gap > _slack(one)).any()) for one, gap in zip(matrices, apart, strict=True)]


def _as_rows(matrix: Rows) -> Rows:
    if not isinstance(matrix, np.ndarray) or (matrix.ndim == 2 and matrix.dtype == np.float32):
        return matrix
    return matrix.astype(np.float64, copy=False).reshape(len(matrix), -1)


def _add(rows: Rows, sums: Vector) -> None:
    add_sums(*flat(rows), np.zeros(rows.shape[1] if isinstance(rows, np.ndarray) else 0), sums)


def _slack(matrix: Rows) -> Vector:
    rows, sizes = _as_rows(matrix), np.zeros(SUMS)
    _add(abs(rows), sizes)
    return sizes * max(REORDERING, ROUNDING * float(np.finfo(rows.dtype).eps) / sqrt(rows.shape[0]))
