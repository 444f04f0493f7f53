"""The design matrix: the one object through which the linear solvers see the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Mask, Rows, Vector, read_only
from margrave.compiled.linear import passes
from margrave.matrices.centres import distant_centre
from margrave.matrices.design.span import Span
from margrave.matrices.rows import less
from margrave.runtime.threads import checkpoint, run_all

# Rough times in nanoseconds on one core. Only their ratios matter: they choose between methods.
DENSE_ENTRY, SPARSE_ENTRY, ROW, FLOP = 0.25, 0.8, 4.0, 0.015
_TASK = 150_000  # The least work that repays handing it to another thread.
_STRETCH = 50e6  # The most work between two chances for Ctrl-C.
_MAX_TASKS = 16  # Each task of a sum needs an output of its own.
_TILE = 1024  # Rows or columns widened to float64 at a time for one matrix product.
_FEW_CELLS = 60_000  # Up to here, sparse rows are multiplied sooner as dense ones.
_WIDE_SPARSE = 4  # With fewer entries than this for each column, it pays to look for empty ones.
_SAMPLE_ROWS = 256  # For the centre and the typical length, which need only be rough.


@dataclass(frozen=True, eq=False)
class Design:
    """The rows less `centre`, with a last column of `constant` for the intercept.

    The last weight is `free` of the penalty, or penalised like the others; a constant of zero leaves no
    intercept. Work is split by its size alone, so that no result depends on `threads`.
    """

    X: Rows
    centre: Vector
    constant: float
    free: bool
    threads: int = 1
    # Which of the caller's columns `X` holds, if it has been `narrowed`.
    used: Mask | None = None

    # Whether compiled code can read `rows`, as the methods that go row by row must.
    at_hand: ClassVar[bool] = True
    # What a product takes besides its arithmetic.
    call_time: ClassVar[float] = 15_000

    @staticmethod
    def of(X: Rows, intercept_scaling: float | None, threads: int = 1, centred: bool = True) -> "Design":
        """With a free intercept for None, and none for 0. A free one lets the rows be centred.

        Dense rows are centred as they are read. Sparse ones are copied for it, if a full column is far from zero.
        """
        centre = np.zeros(X.shape[1])
        if intercept_scaling is not None:
            return Design(X, centre, float(intercept_scaling), False, threads)
        if centred and sparse.issparse(X):
            if (distant := distant_centre(X)) is not None:
                X, centre = less(X, distant), distant
        elif centred:
            centre = X[:: -(-X.shape[0] // _SAMPLE_ROWS)].mean(axis=0, dtype=np.float64)
        return Design(X, centre, 1.0, True, threads)

    @cached_property
    def sparse(self) -> bool:
        return bool(sparse.issparse(self.X))

    @cached_property
    def count(self) -> int:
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
        indices, indptr = (a.view(f"u{a.itemsize}") for a in (self.X.indices, self.X.indptr))
        return self.constant, read_only(self.X.data), read_only(indices), read_only(indptr)

    @cached_property
    def penalised(self) -> Vector:
        """One for each weight in the penalty, and zero for a free intercept."""
        mask = np.ones(self.width)
        mask[-1] = not self.free
        return mask

    @cached_property
    def row_entries(self) -> float:
        return float(self.X.size / self.count)

    @cached_property
    def row_time(self) -> float:
        """The time that a pass spends on one row."""
        return ROW + self.row_entries * (SPARSE_ENTRY if self.sparse else DENSE_ENTRY)

    @cached_property
    def gram_time(self) -> float:
        """The time that `gram` spends on one row."""
        return min(self._tile_time, self._scatter_time)

    @cached_property
    def _tile_time(self) -> float:
        return self.row_time + DENSE_ENTRY * self.width + FLOP * self.width**2

    @cached_property
    def _scatter_time(self) -> float:
        if not self.sparse:
            return np.inf
        lengths = np.diff(self.X.indptr).astype(float)
        return float(self.row_time + SPARSE_ENTRY * (lengths @ lengths) / (2 * self.count))

    @cached_property
    def squares(self) -> Vector:
        """Each row's squared length, without the constant."""
        out = np.empty(self.count)
        self._each(lambda start, stop: passes.squares(self.rows, start, stop, out), self.count, self.row_time)
        return out

    @cached_property
    def typical_square(self) -> float:
        """About the mean of `squares`."""
        return float(self.column_squares[:-1].sum())

    @cached_property
    def column_squares(self) -> Vector:
        """About each column's mean square, from a few rows."""
        chosen = np.arange(0, self.count, -(-self.count // _SAMPLE_ROWS))
        return self.diagonal(chosen, np.full(len(chosen), 1 / len(chosen)))

    def columns(self, chosen: Indices) -> "Design":
        """The design on some columns, in rising order, and the constant."""
        X = self.X[:, chosen] if self.sparse else self.X.take(chosen, axis=1)
        return replace(self, X=X, centre=self.centre[chosen])

    def narrowed(self) -> "Design":
        """Without the empty columns of wide sparse rows, whose weights would take longer than the entries."""
        X = self.X
        if not (self.sparse and self.at_hand and _WIDE_SPARSE * self.width > X.nnz > 0) or self._centred:
            return self
        used, places = np.zeros(X.shape[1], bool), np.empty(X.shape[1], X.indices.dtype)
        used[X.indices] = True
        columns = np.flatnonzero(used)
        if 3 * len(columns) > 2 * self.width:
            return self
        places[columns] = np.arange(len(columns))
        X = sparse.csr_array((X.data, places.take(X.indices), X.indptr), (self.count, len(columns)))
        return replace(self, X=X, centre=np.zeros(len(columns)), used=used)

    def stretch(self, repeats: int = 1) -> int:
        """The most rows to read, each `repeats` times, between two chances for Ctrl-C."""
        return int(_STRETCH / (repeats * self.row_time)) + 1

    def stretches(self, count: int, repeats: int = 1) -> Iterator[tuple[int, int]]:
        """Cuts a sequential pass over `count` rows, each read `repeats` times, into `stretch`es."""
        length = self.stretch(repeats)
        for start in range(0, count, length):
            checkpoint()
            yield start, min(start + length, count)

    def subset(self, chosen: Indices) -> "Design":
        return replace(self, X=self.X[chosen] if self.sparse else self.X.take(chosen, axis=0))

    def borrowed(self, chosen: Indices) -> tuple["Design", Indices]:
        """A design that is `at_hand` and has these rows, and their positions in it."""
        return self, chosen

    def hyperplane(self, weights: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts, on the original rows, of one set of weights or a stack of them."""
        coef = weights[..., :-1]
        intercept = self.constant * weights[..., -1] - self._at_centre(coef)
        if self.used is not None:
            coef = np.zeros((*coef.shape[:-1], len(self.used)), order="F")
            coef.T[np.flatnonzero(self.used)] = weights[..., :-1].T
        return coef, intercept

    def weights(self, coef: Array, intercept: Array) -> Array:
        """The inverse of `hyperplane`, for a stack."""
        coef = coef if self.used is None else coef[:, self.used]
        return np.column_stack([coef, self.last_weight(coef, intercept)])

    def last_weight(self, coef: Array, intercept: Array) -> Array:
        return (intercept + self._at_centre(coef)) / self.constant if self.constant else 0 * intercept

    def _at_centre(self, coef: Array) -> Array:
        return np.einsum("...j,j", coef, self.centre) if self._centred else np.zeros(coef.shape[:-1])

    @cached_property
    def _centred(self) -> bool:
        return bool(np.count_nonzero(self.centre.view(np.int64)))  # Floats are counted far more slowly.

    def scores(self, weights: Vector, out: Vector | None = None) -> Vector:
        """`X @ weights`."""
        scores = np.empty(self.count) if out is None else out
        self._each(
            lambda start, stop: passes.scores(self.rows, start, stop, weights, scores),
            self.count,
            self.row_time,
        )
        return scores

    def pull(self, chosen: Indices, scales: Vector) -> Vector:
        """`scales @ X[chosen]`."""
        return self._total(passes.pull, chosen, scales)

    def pull_all(self, scales: Vector) -> Vector:
        """`scales @ X`, reading only the rows that count."""
        chosen = np.flatnonzero(scales != 0)
        return self.pull(chosen, scales[chosen])

    def stack_scores(self, weights: Array) -> Array:
        """`X @ weights.T`, for a row of weights for each class."""
        if self._few_cells is not None:
            return self._few_cells @ weights.T
        return np.stack(run_all(self.scores, list(weights), self.threads), axis=1)

    def stack_pull(self, scales: Array) -> Array:
        """`scales.T @ X`, for a column of scales for each class."""
        if self._few_cells is not None:
            return scales.T @ self._few_cells
        return np.stack(run_all(self.pull_all, list(scales.T), self.threads))

    @cached_property
    def _few_cells(self) -> Array | None:
        """All the rows as `dense` gives them, if they are so few that a pass for each class would be mostly Python."""
        few = self.at_hand and self.count * self.width <= _FEW_CELLS
        return self.dense(np.arange(self.count), np.ones(self.count)) if few else None

    def diagonal(self, chosen: Indices, scales: Vector) -> Vector:
        """The diagonal of `gram`."""
        return self._total(passes.diagonal, chosen, scales)

    def product(self, chosen: Indices, scales: Vector, vector: Vector) -> Vector:
        """`gram(chosen, scales) @ vector`, without the matrix."""
        return self._total(passes.product, chosen, scales, vector)

    def dense(self, chosen: Indices, scales: Vector) -> Array:
        """`scales[:, None] * X[chosen]` in float64."""
        tile = np.zeros((len(chosen), self.width))
        passes.gather(self.rows, chosen, scales, tile)
        return tile

    def by_columns(self, chosen: Indices, scales: Vector) -> "Design":
        """The transpose of `dense`, as a design with no constant. It is sparse if this one is."""
        if not self.sparse:
            columns, step = np.empty((self.width, len(chosen))), max(_FEW_CELLS // self.width, 8)
            for first in range(0, len(chosen), step):
                rows = slice(first, first + step)
                columns[:, rows] = self.dense(chosen[rows], scales[rows]).T
            return Design.of(columns, 0.0)
        columns = sparse.vstack([self.X[chosen].T.tocsr(), np.full((1, len(chosen)), self.constant)], format="csr")
        columns.data = columns.data * scales[columns.indices]
        return Design.of(columns, 0.0)

    @cached_property
    def transposed(self) -> "Design":
        """All the rows `by_columns`. Only for few of them."""
        return self.by_columns(np.arange(self.count), np.ones(self.count))

    @cached_property
    def span(self) -> Span:
        """Only for few rows or few columns."""
        return Span.of(self)

    def gram(self, chosen: Indices, scales: Vector) -> Array:
        """`X[chosen].T @ diag(scales) @ X[chosen]` for positive scales. Only its lower triangle is valid."""

        def part(start: int, stop: int) -> Array:
            total = np.zeros((self.width, self.width))
            for first in range(start, stop, _TILE):
                checkpoint()
                rows = slice(first, min(first + _TILE, stop))
                if self._scatter_time < self._tile_time:
                    passes.sparse_gram(self.rows, chosen[rows], scales[rows], total)
                else:
                    tile = self.dense(chosen[rows], np.sqrt(scales[rows]))
                    total += tile.T @ tile
            return total

        return reduce(iadd, self._each(part, len(chosen), self.gram_time, self.width**2))

    def kernel(self, chosen: Indices) -> Array:
        """`X[chosen] @ X[chosen].T`, without the constant."""
        if self.keeps_kernel:
            return self._whole_kernel.take(chosen, axis=0).take(chosen, axis=1)
        return self._kernel(chosen)

    @cached_property
    def keeps_kernel(self) -> bool:
        """Whether the kernel of all the rows is small beside the data, and so is worth keeping."""
        return self.count**2 <= max(self.X.size, 2**20) and self.count <= self.width

    @cached_property
    def _whole_kernel(self) -> Array:
        return self._kernel(np.arange(self.count))

    def _kernel(self, chosen: Indices) -> Array:
        if self.sparse and len(chosen) * self.width <= _FEW_CELLS:
            tile = self.dense(chosen, np.ones(len(chosen)))[:, :-1]
            return tile @ tile.T
        if self.sparse:
            rows = self.X[chosen].astype(np.float64, copy=False)
            return (rows @ rows.T).toarray()
        total = np.zeros((len(chosen), len(chosen)))
        for first in range(0, self.width - 1, _TILE):
            checkpoint()
            tile = self.X[chosen, first : first + _TILE] - self.centre[first : first + _TILE]
            total += tile @ tile.T
        return total

    def _total(self, loop: Callable[..., None], chosen: Indices, scales: Vector, *more: Any) -> Vector:
        def part(start: int, stop: int) -> Vector:
            total = np.zeros(self.width)
            loop(self.rows, chosen[start:stop], scales[start:stop], total, *more)
            return total

        return reduce(iadd, self._each(part, len(chosen), self.row_time, self.width))

    def _each(self, task: Callable[[int, int], Any], count: int, row_time: float, output: int = 0) -> list[Any]:
        """Run `task(start, stop)` on stretches of `count` rows, each long enough to dwarf its `output`."""
        tasks = min(int(count * row_time / (_TASK + 16 * output)), _MAX_TASKS)
        if tasks < 2:
            return [task(0, count)]
        tasks = 1 << (tasks.bit_length() - 1)  # A power of two shares out evenly.
        bounds = [count * k // tasks for k in range(tasks + 1)]
        return run_all(lambda stretch: task(*stretch), list(pairwise(bounds)), self.threads)
