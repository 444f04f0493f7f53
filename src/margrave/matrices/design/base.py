"""The design matrix: the linear operator through which the linear solvers see the data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Mask, Rows, Vector, read_only
from margrave.compiled.linear import passes
from margrave.matrices.centres import distant_centre
from margrave.matrices.design.tasks import in_tasks
from margrave.matrices.rows import less
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint

Derived = TypeVar("Derived")

TILE = 1024  # Rows or columns widened to float64 at a time for one matrix product.
_SAMPLE_ROWS = 256  # For the centre and the columns' sizes, which need only be approximate.
_SKEWED = 1e3  # A mean that is this number of interquartile ranges from the median is no good as a centre.


@dataclass(frozen=True, eq=False)
class Design:
    """The rows less `centre`, with a last column of `constant` for the intercept.

    The last weight is `free` of the penalty, or else penalised like the others. A constant of zero leaves no
    intercept. A subclass that keeps the rows elsewhere overrides the products and `local`.
    """

    X: Rows
    centre: Vector
    constant: float
    free: bool
    threads: int = 1
    # Which of the caller's columns `X` holds, if the empty ones have been dropped.
    used: Mask | None = None
    _cache: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    # Whether compiled code can read `rows`, as the methods that go row by row must.
    in_memory: ClassVar[bool] = True
    # The seconds that a product takes besides its arithmetic.
    call_time: ClassVar[float] = costs.DESIGN_CALL

    @staticmethod
    def of(X: Rows, intercept_scaling: float | None, threads: int = 1, centred: bool = True) -> "Design":
        """The design with a free intercept for None, and no intercept for 0. A free one lets the rows be centred.

        Dense rows are centred as they are read. Sparse ones are copied for it, if a full column is far from zero.
        """
        centre = np.zeros(X.shape[1])
        if intercept_scaling is not None:
            return Design(X, centre, float(intercept_scaling), False, threads)
        if centred and sparse.issparse(X):
            if (distant := distant_centre(X)) is not None:
                X, centre = less(X, distant), distant
        elif centred:
            centre = _robust_mean(X[:: -(-X.shape[0] // _SAMPLE_ROWS)])
        return Design(X, centre, 1.0, True, threads)

    # Shape and layout.

    @cached_property
    def sparse(self) -> bool:
        return bool(sparse.issparse(self.X))

    @cached_property
    def count(self) -> int:
        """The number of rows."""
        return int(self.X.shape[0])

    @cached_property
    def width(self) -> int:
        """The number of weights, the intercept's included."""
        return int(self.X.shape[1]) + 1

    @cached_property
    def rows(self) -> tuple[Any, ...]:
        """The rows as compiled code takes them."""
        if not self.sparse:
            return self.constant, read_only(self.X), read_only(self.centre)
        size = 4 if max(self.X.nnz, self.X.shape[1]) < 2**31 else 8  # So int64 indices need no loops of their own.
        indices, indptr = (a.astype(f"i{size}", copy=False).view(f"u{size}") for a in (self.X.indices, self.X.indptr))
        return self.constant, read_only(self.X.data), read_only(indices), read_only(indptr)

    @cached_property
    def penalised(self) -> Vector:
        """One for each weight in the penalty, and zero for a free intercept."""
        mask = np.ones(self.width)
        mask[-1] = not self.free
        return mask

    # Costs, in seconds for each row.

    @cached_property
    def row_time(self) -> float:
        """The time of `matvec` or `rmatvec`."""
        entry = costs.DESIGN_SPARSE_ENTRY if self.sparse else costs.DESIGN_DENSE_ENTRY
        return float(costs.DESIGN_ROW + entry * self.X.size / self.count)

    @cached_property
    def gram_time(self) -> float:
        """The time of `gram`."""
        return min(self.derived(_gram_times))

    # Sizes of the rows and columns.

    @cached_property
    def row_squares(self) -> Vector:
        """Each row's squared length, without the constant."""
        out = np.empty(self.count)
        in_tasks(partial(passes.row_squares, self.rows, out), self.count, self.row_time, self.threads)
        return out

    @cached_property
    def column_squares(self) -> Vector:
        """Each column's mean square, estimated from a sample of the rows."""
        chosen = np.arange(0, self.count, -(-self.count // _SAMPLE_ROWS))
        return self.gram_diagonal(chosen, np.full(len(chosen), 1 / len(chosen)))

    @cached_property
    def typical_square(self) -> float:
        """An estimate of the mean of `row_squares`."""
        return float(self.column_squares[:-1].sum())

    # Other views of the data.

    def columns(self, chosen: Indices) -> "Design":
        """The design on some columns, in rising order, and the constant."""
        X = self.X[:, chosen] if self.sparse else self.X.take(chosen, axis=1)
        return replace(self, X=X, centre=self.centre[chosen])

    def subset(self, chosen: Indices) -> "Design":
        """The design on some rows."""
        return replace(self, X=self.X[chosen] if self.sparse else self.X.take(chosen, axis=0))

    def local(self, chosen: Indices) -> tuple["Design", Indices]:
        """A design that is `in_memory` and has these rows, and their positions in it."""
        return self, chosen

    def derived(self, build: Callable[["Design"], Derived]) -> Derived:
        """`build(self)`, computed once and shared by all the problems on this design."""
        if build not in self._cache:
            self._cache[build] = build(self)
        return self._cache[build]

    # Products.

    def matvec(self, weights: Vector, out: Vector | None = None) -> Vector:
        """`X @ weights`."""
        scores = np.empty(self.count) if out is None else out
        in_tasks(partial(passes.matvec, self.rows, weights, scores), self.count, self.row_time, self.threads)
        return scores

    def rmatvec(self, scales: Vector) -> Vector:
        """`scales @ X`. It reads only the rows whose scale is not zero."""
        chosen = np.flatnonzero(scales != 0)
        return self.partial_rmatvec(chosen, scales[chosen])

    def partial_rmatvec(self, chosen: Indices, scales: Vector) -> Vector:
        """`scales @ X[chosen]`."""
        return self._summed(passes.rmatvec, chosen, scales)

    def gram_diagonal(self, chosen: Indices, scales: Vector) -> Vector:
        """The diagonal of `gram`."""
        return self._summed(passes.gram_diagonal, chosen, scales)

    def gram_matvec(self, chosen: Indices, scales: Vector, vector: Vector) -> Vector:
        """`gram(chosen, scales) @ vector`, without the matrix."""
        return self._summed(passes.gram_matvec, chosen, scales, vector)

    def gram(self, chosen: Indices, scales: Vector) -> Array:
        """`X[chosen].T @ diag(scales) @ X[chosen]` for positive scales. Only its lower triangle is valid."""
        by_tiles, by_entries = self.derived(_gram_times)

        def part(start: int, stop: int) -> Array:
            total = np.zeros((self.width, self.width))
            for first in range(start, stop, TILE):
                checkpoint()
                rows = slice(first, min(first + TILE, stop))
                if by_entries < by_tiles:
                    passes.sparse_gram(self.rows, chosen[rows], scales[rows], total)
                else:
                    tile = dense_rows(self, chosen[rows], np.sqrt(scales[rows]))
                    total += tile.T @ tile
            return total

        return reduce(iadd, in_tasks(part, len(chosen), self.gram_time, self.threads, self.width**2))

    def _summed(self, loop: Callable[..., None], chosen: Indices, scales: Vector, *more: Vector) -> Vector:
        def part(start: int, stop: int) -> Vector:
            total = np.zeros(self.width)
            loop(self.rows, chosen[start:stop], scales[start:stop], total, *more)
            return total

        return reduce(iadd, in_tasks(part, len(chosen), self.row_time, self.threads, self.width))


def dense_rows(design: Design, chosen: Indices | None = None, scales: Vector | None = None) -> Array:
    """`scales[:, None] * X[chosen]` in float64, with the constant. By default, all the rows as they are."""
    design, chosen = design.local(np.arange(design.count) if chosen is None else chosen)
    tile = np.zeros((len(chosen), design.width))
    passes.gather(design.rows, chosen, np.ones(len(chosen)) if scales is None else scales, tile)
    return tile


def _robust_mean(sample: Array) -> Vector:
    """Each column's mean, or its median if a few huge entries have moved the mean far from all the others."""
    centre = sample.mean(axis=0, dtype=np.float64)
    if len(large := np.flatnonzero(np.abs(centre) > _SKEWED)):
        low, median, high = np.sort(sample[:, large], axis=0)[np.arange(1, 4) * len(sample) // 4]
        centre[large] = np.where(np.abs(centre[large] - median) > _SKEWED * (high - low), median, centre[large])
    return centre


def _gram_times(design: Design) -> tuple[float, float]:
    """The seconds for each row of a Gram matrix by dense tiles, and by pairs of sparse entries."""
    by_tiles = design.row_time + costs.DESIGN_DENSE_ENTRY * design.width + costs.FLOP * design.width**2
    if not design.sparse:
        return by_tiles, np.inf
    lengths = np.diff(design.X.indptr).astype(float)
    return by_tiles, float(design.row_time + costs.DESIGN_SPARSE_ENTRY * (lengths @ lengths) / (2 * design.count))
