"""The Gram matrix of rows that stay on the workers of a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.compiled.kernel.terms import OnDemand
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import ComputedGram, computed_gram
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime.cluster import Selection, ShardedRows, Shards, worker_threads
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint

# The bytes of rows that are sent to the workers at a time.
BATCH_BYTES = 4 << 20
# The most rows in a block. A larger one gives the workers more to do for each round trip and each number that they
# send back, but the client solves it alone.
BLOCK_ROWS = 16384
# The most bytes of rows in a block.
BLOCK_BYTES = 64 << 20
# The largest share of all the rows in a block.
BLOCK_SHARE = 0.125


class ShardedGram(Gram):
    """Each worker adds up the kernel values of its own rows. A block's rows are copied to the client."""

    kernel: Kernel
    most_at_once = 4
    remote = True

    def __init__(self, kernel: Kernel, X: ShardedRows, grams: Shards, dtype: type[np.floating], threads: int) -> None:
        self.kernel, self.X, self.grams, self.dtype, self.threads = kernel, X, grams, dtype, threads
        rounding, bounds, seconds = zip(*grams.gather_map(_facts, dtype), strict=True)
        self.rounding, self.norm_bounds, self.seconds_per_entry = np.hstack(rounding), np.hstack(bounds), max(seconds)
        self._row_bytes = 12 * X.size / len(X) + 8
        most = min(BLOCK_ROWS, BLOCK_BYTES / self._row_bytes, BLOCK_SHARE * len(X))
        self.least_block = padded(max(int(most), Gram.least_block))
        self._last = threading.local()  # Each problem has a thread, and asks about the same rows round after round.

    @staticmethod
    def of(kernel: Kernel, X: ShardedRows, threads: int) -> "ShardedGram":
        return ShardedGram(kernel, X, X.shards.map(_gram_of, kernel), np.float64, threads)

    @cached_property
    def float32(self) -> "ShardedGram | None":
        if self.dtype is np.float32 or not all(self.grams.gather_map(lambda gram: gram.float32 is not None)):
            return None
        return ShardedGram(self.kernel, self.X, self.grams, np.float32, self.threads)

    def worth_keeping(self, count: int) -> bool:
        return False

    def localised(self, rows: Indices) -> "LocalCopy":
        return LocalCopy(self, *self._fetch(rows))

    def diagonal(self) -> Vector:
        return np.hstack(self.grams.gather_map(ComputedGram.diagonal))

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        exact = np.empty(out.shape)
        self.localised(np.concatenate([rows, columns])).block(rows, columns, exact)
        out[:] = exact

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        """Copies of the shorter side go to the workers that hold the longer."""
        if len(columns) > len(rows):
            selection = self.grams.select(columns)
            for part, vectors in self._batches(rows):
                out[part] += sum(self.grams.gather_rows(_sums_at, selection, self.dtype, vectors, values=coefficients))
            return
        selection = self._selection(rows)
        for part, vectors in self._batches(columns):
            sums = self.grams.gather_rows(_sums_from, selection, self.dtype, vectors, coefficients[part])
            out += np.hstack(sums)[selection.places]

    def _batches(self, rows: Indices) -> Iterator[tuple[slice, Any]]:
        """Futures of these rows, a few at a time. Those of the last block or batch are still at hand."""
        step = max(int(BATCH_BYTES / self._row_bytes), 1)
        for start in range(0, len(rows), step):
            checkpoint()
            wanted = rows[start : start + step]
            if not np.isin(wanted, getattr(self._last, "held", ())).all():
                self._fetch(wanted)
            yield slice(start, start + step), self.grams.broadcast(self._last.X[self._last.held.searchsorted(wanted)])

    def _fetch(self, rows: Indices) -> tuple[Indices, Rows]:
        held = np.unique(rows)
        self._last.held, self._last.X = held, self.X[held]
        return held, self._last.X

    def _selection(self, rows: Indices) -> Selection:
        if not np.array_equal(rows, getattr(self._last, "rows", ())):
            self._last.rows, self._last.selection = rows.copy(), self.grams.select(rows)
        return self._last.selection


class LocalCopy(Gram):
    """`whole` on the rising `rows`, of which `X` is a copy. It is in float64, and so within the error of `whole`."""

    def __init__(self, whole: ShardedGram, rows: Indices, X: Rows) -> None:
        self.rows, self.threads = rows, whole.threads
        self._gram = computed_gram(whole.kernel, X.astype(np.float64), whole.threads)
        self.rounding, self.norm_bounds = whole.rounding, whole.norm_bounds
        self.seconds_per_entry, self.lanes = self._gram.seconds_per_entry, self._gram.lanes

    def worth_keeping(self, count: int) -> bool:
        return self._gram.worth_keeping(count)

    def on_demand(self, count: int) -> bool:
        return self._gram.on_demand(count)

    def source_of(self, rows: Indices, scratch: Scratch) -> OnDemand:
        return self._gram.source_of(self.rows.searchsorted(rows), scratch)

    def diagonal(self) -> Vector:
        diagonal = np.zeros(self.size)
        diagonal[self.rows] = self._gram.diagonal()
        return diagonal

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        self._gram.block(self.rows.searchsorted(rows), self.rows.searchsorted(columns), out)

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        self._gram.apply(self.rows.searchsorted(rows), self.rows.searchsorted(columns), coefficients, out)


def _gram_of(X: Rows, kernel: Kernel) -> ComputedGram:
    return computed_gram(kernel, X if kernel.origin is None else X.astype(np.float64), worker_threads())


def _in(gram: ComputedGram, dtype: type[np.floating]) -> ComputedGram:
    return gram if dtype is np.float64 or gram.float32 is None else gram.float32


def _facts(gram: ComputedGram, dtype: type[np.floating]) -> tuple[Vector, Vector, float]:
    gram = _in(gram, dtype)
    return gram.rounding, gram.norm_bounds, gram.seconds_per_entry


def _sums_from(gram: ComputedGram, rows: Indices, dtype: type[np.floating], vectors: Rows, weights: Vector) -> Vector:
    """`K(rows, vectors) @ weights`. These are most of what crosses the network, so float32's stay float32."""
    return _in_range(lambda gram: gram.apply_from(vectors, weights, rows).astype(gram.dtype), gram, dtype)


def _sums_at(gram: ComputedGram, rows: Indices, weights: Vector, dtype: type[np.floating], vectors: Rows) -> Vector:
    """`K(vectors, rows) @ weights`."""
    return _in_range(lambda gram: gram.apply_to(vectors, rows, weights), gram, dtype)


def _in_range(sums: Callable[[ComputedGram], Vector], gram: ComputedGram, dtype: type[np.floating]) -> Vector:
    """Another shard's rows can lie beyond float32's range from this one's centre. Float64 then takes over."""
    with np.errstate(all="ignore"):
        found = sums(_in(gram, dtype))
    return found if np.isfinite(found).all() else sums(gram)
