"""A small design as a dense matrix with no more columns than it needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from margrave.arrays import Array, Indices, Vector

if TYPE_CHECKING:
    from margrave.matrices.design.base import Design


@dataclass(frozen=True)
class Span:
    """The `rows` of a design, ending in its constant.

    If they are fewer than the columns, they are given on orthonormal axes that span them, which leaves every linear
    problem with the L2 penalty as it is. Those axes come from the rows `pivots`, in order.
    """

    rows: Array
    pivots: Indices | None = None

    @staticmethod
    def of(design: "Design") -> "Span":
        every = np.arange(design.count)
        if design.width > design.count + 1:
            factor, order, rank, _ = dpstrf(design.kernel(every), lower=True)
            rows = np.full((design.count, rank + 1), design.constant)
            rows[order - 1, :-1] = np.tril(factor[:, :rank])
            return Span(rows, order[:rank].astype(np.intp) - 1)
        return Span(design.dense(every, np.ones(design.count)))

    @cached_property
    def columns(self) -> Array:
        return np.ascontiguousarray(self.rows.T)

    def inside(self, design: "Design", weights: Vector) -> Vector:
        """Weights that give `rows` the scores that these give the design's."""
        if self.pivots is None:
            return weights.copy()
        scores = design.scores(weights)[self.pivots] - design.constant * weights[-1]
        return np.append(self._solved(scores, transposed=False), weights[-1])

    def outside(self, design: "Design", weights: Vector) -> Vector:
        """The inverse of `inside`."""
        if self.pivots is None:
            return weights
        whole = design.pull(self.pivots, self._solved(weights[:-1], transposed=True))
        whole[-1] = weights[-1]
        return whole

    def _solved(self, right: Vector, transposed: bool) -> Vector:
        return dtrtrs(self.rows[self.pivots, :-1], right, lower=True, trans=transposed)[0] if len(right) else right
