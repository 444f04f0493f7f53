"""A small design as a dense matrix with no more columns than it needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.design.base import Design, dense_rows
from margrave.matrices.design.products import kernel


@dataclass(frozen=True)
class RowSpace:
    """The `rows` of a design, ending in its constant.

    If they are fewer than the columns, they are given in an orthonormal basis of their span, which leaves every linear
    problem with the L2 penalty as it is. The basis comes from the rows `pivots`, in order.
    """

    rows: Array
    pivots: Indices | None = None

    @staticmethod
    def of(design: Design) -> "RowSpace":
        if design.width > design.count + 1:
            factor, order, rank, _ = dpstrf(kernel(design, np.arange(design.count)), lower=True)
            rows = np.full((design.count, rank + 1), design.constant)
            rows[order - 1, :-1] = np.tril(factor[:, :rank])
            return RowSpace(rows, order[:rank].astype(np.intp) - 1)
        return RowSpace(dense_rows(design))

    @cached_property
    def columns(self) -> Array:
        return np.ascontiguousarray(self.rows.T)

    def to_basis(self, design: Design, weights: Vector) -> Vector:
        """Weights that give `rows` the scores that these give the design's."""
        if self.pivots is None:
            return weights.copy()
        scores = design.matvec(weights)[self.pivots] - design.constant * weights[-1]
        return np.append(self._solved(scores, transposed=False), weights[-1])

    def from_basis(self, design: Design, weights: Vector) -> Vector:
        """The inverse of `to_basis`."""
        if self.pivots is None:
            return weights
        whole = design.partial_rmatvec(self.pivots, self._solved(weights[:-1], transposed=True))
        whole[-1] = weights[-1]
        return whole

    def _solved(self, right: Vector, transposed: bool) -> Vector:
        return dtrtrs(self.rows[self.pivots, :-1], right, lower=True, trans=transposed)[0] if len(right) else right
