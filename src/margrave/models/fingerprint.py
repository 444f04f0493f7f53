"""Knowing a training set again without keeping it.

Entries are summed with factors that differ by row and by column, so an edit or another order shows. Unlike a hash,
sums can be compared to within rounding: the same data passes when it is sparse and not dense, or has been scaled on
another processor. They cost one pass over the rows, where checking the optimality conditions would cost a fit.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from margrave.arrays import Array, Rows, Vector
from margrave.compiled.support.fingerprint import SUMS, add_sums
from margrave.matrices.rows import flat
from margrave.runtime.threads import run_all, thread_count

# The share of the entries' total size by which sums may differ through the order of adding.
REORDERING = 1e-11
# The same for the rounding of the entries, in units of their precision. It averages out over the rows.
ROUNDING = 100
# The rows in one thread's task.
BLOCK = 1 << 16


@dataclass(frozen=True)
class Fingerprint:
    """The number of rows, and a row of `sums` for each of the matrices that it was taken of."""

    rows: int
    sums: Array

    @staticmethod
    def of(*matrices: Rows, n_jobs: int | None = 1) -> "Fingerprint":
        return Fingerprint(matrices[0].shape[0], np.array([_sums(_as_rows(one), n_jobs) for one in matrices]))

    def differences(self, *matrices: Rows) -> list[bool]:
        """Whether each matrix is other than it was."""
        gaps = np.abs(Fingerprint.of(*matrices).sums - self.sums)
        return [bool(gap.any() and (gap > _slack(one)).any()) for one, gap in zip(matrices, gaps, strict=True)]


def _as_rows(matrix: Rows) -> Rows:
    if not isinstance(matrix, np.ndarray) or (matrix.ndim == 2 and matrix.dtype in (np.float32, np.uint8)):
        return matrix
    return matrix.astype(np.float64, copy=False).reshape(len(matrix), -1)


def _sums(rows: Rows, n_jobs: int | None = 1) -> Vector:
    (values, indices, starts), count = flat(rows), rows.shape[0]
    width = rows.shape[1] if indices is None or rows.shape[1] <= min(len(values), BLOCK) else 0

    def part(first: int) -> Vector:
        columns, sums = np.zeros(width), np.zeros(SUMS)
        add_sums(values, indices, starts[first : first + BLOCK + 1], first, columns, sums)
        return sums

    return part(0) if count <= BLOCK else np.sum(run_all(part, range(0, count, BLOCK), thread_count(n_jobs)), axis=0)


def _slack(matrix: Rows) -> Vector:
    rows = _as_rows(matrix)
    precision = 0.0 if rows.dtype == np.uint8 else float(np.finfo(rows.dtype).eps)
    return _sums(abs(rows)) * max(REORDERING, ROUNDING * precision / sqrt(rows.shape[0]))
