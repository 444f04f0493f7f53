"""The kernel matrix of sparse rows that share few of their features, as documents do."""

import numpy as np

from margrave.arrays import Array, Indices, read_only
from margrave.compiled.kernel.expansion import RUN, Points, Sinks, expand, scratch_size
from margrave.compiled.kernel.inverted import Index, fill_index, fill_products
from margrave.compiled.kernel.terms import Given, Product
from margrave.compiled.support.lanes import PADDING, PANEL, lane_count, padded
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.kernels.formula import Formula
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint, run_all

# The most rows in one index, whose products with a run of columns stay in the cache. It is no power of two, or the
# lines of those products would compete for the same places there.
PART = 31 * PADDING
# An index repays its look-ups on this many rows.
LEAST_ROWS = 2 * PADDING
# It repays its making on this many columns, unless it is large enough to be kept.
LEAST_COLUMNS = 300
# It takes as long to set up for this many features as for one row.
FEATURES_PER_ROW = 1000
# The shares of the rows that have each feature are judged from about this many entries.
SAMPLE_ENTRIES = 1 << 16
# The indexes of the last large set of rows are kept if they take no more than this many bytes.
KEPT_BYTES = 64 << 20
# An index is used only if it leaves under this share of the time.
WORTH_INDEXING = 0.7


def inverted_if_faster(gram: ComputedGram) -> ComputedGram:
    """`gram`, or the same matrix through an inverted index."""
    indices, starts = gram.points.indices, gram.points.starts
    if indices is None or gram.formula.pairing is not Product or gram.linear or gram.size < LEAST_ROWS:
        return gram
    if costs.kernel_entry(len(indices) / gram.size, True, 4) * WORTH_INDEXING < costs.indexed_entry(0, 0):
        return gram
    rows = np.arange(0, gram.size, min(len(indices) // SAMPLE_ENTRIES + 1, gram.size // LEAST_ROWS))
    lengths = starts[rows + 1] - starts[rows]
    entries = np.arange(lengths.sum()) + (starts[rows + 1] - lengths.cumsum()).repeat(lengths)
    features, counts = np.unique(indices[entries], return_counts=True)
    shares = counts / len(rows)
    frequent = shares * costs.INDEXED_TERM > costs.SPARSE_TERM
    seconds = costs.indexed_entry(shares[frequent].sum(), np.square(shares[~frequent]).sum())
    if seconds > WORTH_INDEXING * costs.kernel_entry(shares.sum(), True, 4):
        return gram
    return InvertedGram(gram, gram.formula, gram.points, features[frequent])


class InvertedGram(ComputedGram):
    """Many rows are indexed, and the columns pass by them. Few rows go the usual way."""

    # Wide bands repay the look-ups of a symmetric product.
    _bands = 10

    def __init__(self, like: ComputedGram, formula: Formula, points: Points, frequent: Array) -> None:
        super().__init__(formula, like.layout, points, like.width, like.threads)
        self._frequent, self._slots = frequent, np.full(self.width, -1, np.int32)
        self._slots[frequent] = np.arange(len(frequent))
        self.lanes = 1
        self._kept: tuple[Indices, dict[tuple[int, int], Index]] = np.empty(0, np.intp), {}

    def _in(self, formula: Formula) -> ComputedGram:
        return InvertedGram(self, formula, formula.points(*self.points[:3]), self._frequent)

    def _repays(self, rows: Indices, columns: Indices) -> bool:
        least = max(LEAST_ROWS, self.width / FEATURES_PER_ROW)
        return len(rows) > PART or (len(rows) >= least and len(columns) >= LEAST_COLUMNS)

    def _turns(self, rows: Indices, columns: Indices, surcharge: float) -> bool:
        return not self._repays(rows, columns) and super()._turns(rows, columns, surcharge)

    def _evaluate(
        self, left: Points, rows: Indices, columns: Indices, sinks: Sinks, threads: int,
        panel: tuple[int, ...] | None = None,
    ) -> None:  # fmt: skip
        if sinks.by_rows or not self._repays(rows, columns):
            return super()._evaluate(left, rows, columns, sinks, threads, panel)
        parts = min(padded(-(-len(rows) // PART), threads), len(rows) // LEAST_ROWS)
        step = padded(-(-len(rows) // parts))
        kept, lanes = self._kept_for(left, rows), lane_count(self.dtype, len(PANEL))
        sides = self._norms_of(left), rows, self._norms_of(self.points), columns

        def task(top: int) -> None:
            own = rows[top : top + step]
            index = kept.get((top, step)) or self._index(left, own)
            if kept is self._kept[1]:
                kept[top, step] = index
            sums = np.empty((RUN, step), self.dtype)
            scratch = np.empty(scratch_size(0, len(sinks.row_sums), lanes), self.dtype), self._slots
            for first in range(0, len(columns), RUN):
                checkpoint()
                fill_products(*self.points[:3], columns[first : first + RUN], self._slots, index, sums)
                span = top, top + len(own), first, min(first + RUN, len(columns))
                expand(Given(PANEL, sums), self.formula.transform, *sides, sinks, span, *scratch)

        run_all(task, range(0, len(rows), step), threads)
        return None

    def _norms_of(self, points: Points) -> Points:
        """The rows with none of their features, which is all that the loop needs when it is given their sums."""
        return Points(read_only(np.empty(0, self.dtype)), None, np.zeros(2, np.intp), points.norms)

    def _kept_for(self, left: Points, rows: Indices) -> dict[tuple[int, int], Index]:
        """The indexes that there are of these rows. Descent passes over the same ones round after round."""
        last, indexes = self._kept
        if left is not self.points or len(rows) <= PART:
            return {}
        if np.array_equal(last, rows):
            return indexes
        indexes, itemsize = {}, np.dtype(self.dtype).itemsize
        row_bytes = len(self._frequent) * itemsize + self._terms * (itemsize + 2) + 4 * self.width / PART
        if len(rows) * row_bytes <= KEPT_BYTES:
            self._kept = rows.copy(), indexes
        return indexes

    def _index(self, points: Points, rows: Indices) -> Index:
        entries = int((points.starts[rows + 1] - points.starts[rows]).sum())
        frequent = np.zeros((padded(len(rows)) // PADDING, len(self._frequent) * PADDING), self.dtype)
        rare = np.zeros(self.width + 2, np.int32), np.empty(entries, np.uint16), np.empty(entries, self.dtype)
        fill_index(*points[:3], rows, self._slots, index := Index(frequent, *rare))
        return index
