"""A `Gram` that keeps the columns it has computed, for data on which they are costly."""

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.supplied import apply_stored, copy_stored

# Rows whose whole matrix is about the size of the last-level cache.
COMPACT = 2500


class CachedGram(Gram):
    """`source` on some of its rows, for one thread. `store` keeps the first columns that are applied.

    Nothing is evicted: a solver sweeps its support vectors in turn, which would defeat the usual policies.
    """

    def __init__(self, source: Gram, rows: Indices, store: Array) -> None:
        self.source, self.rows = source, rows
        self.dtype, self.threads = source.dtype, source.threads
        self.rounding, self.norm_bounds = source.rounding, source.norm_bounds
        self.seconds_per_entry, self.lanes = source.seconds_per_entry, source.lanes
        self._store = store
        self._stored, self._used = read_only(self._store), 0
        self._slot = np.full(self.size, -1)
        self._place = np.zeros(self.size, np.intp)
        self._all = np.arange(len(rows))
        self._likely = rows[:0]
        self._place[rows] = self._all

    def worth_keeping(self, count: int) -> bool:
        return count <= COMPACT  # Copies of what is kept already pay only while they are small.

    def diagonal(self) -> Vector:
        return self.source.diagonal()

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        slots = self._slot[columns]
        missing = (slots < 0).nonzero()[0]
        self._likely = columns[missing]
        if len(missing) == len(columns):
            self.source.block(rows, columns, out)
            return
        copy_stored(self._stored, self._place[rows], slots, out, self.threads)
        if len(missing):
            computed = np.empty((len(missing), len(rows)), self.dtype)
            self.source.block(rows, columns[missing], computed)
            out[missing] = computed

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        self._keep(columns[self._slot[columns] < 0])  # A column that moves must reach every row in the end.
        slots = self._slot[columns]
        held = slots >= 0
        places = self._all if rows is self.rows else self._place[rows]
        apply_stored(self._stored, places, slots[held], coefficients[held], out, self.threads)
        if not held.all():
            self.source.apply(rows, columns[~held], coefficients[~held], out)

    def _keep(self, needed: Indices) -> None:
        """Store these columns, and in any lanes to spare, others of the last block, which may be needed next."""
        if len(needed) and self._used < len(self._store):
            spare = np.setdiff1d(self._likely, needed)[: -len(needed) % self.lanes]
            new = np.concatenate([needed, spare])[: len(self._store) - self._used]
            self.source.block(self.rows, new, self._store[self._used : self._used + len(new)])
            self._slot[new] = np.arange(self._used, self._used + len(new))
            self._used += len(new)
