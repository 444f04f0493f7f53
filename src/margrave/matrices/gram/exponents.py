"""Tables of the distances between rows, from which an exponential kernel follows for any γ."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from threading import Condition, Lock, RLock

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.gram.base import Gram
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint, wait_for

# γ must be within this factor of 1, so that the exponents that matter are normal float32 numbers.
WIDEST_GAMMA = 1e20
# The rounding of an exponent, of its product with γ, and of the exponential, together.
ROUNDING = 1.5 * float(np.finfo(np.float32).eps)
# Seconds between looks for Ctrl-C while waiting for memory.
PATIENCE = 0.05


def table_bytes(rows: int) -> int:
    return 4 * padded(rows) ** 2


def can_be_tabled(gram: Gram) -> bool:
    kernel = gram.kernel if gram.fused else None
    return kernel is not None and kernel.type.is_distance and 1 / WIDEST_GAMMA < kernel.gamma < WIDEST_GAMMA


class DistanceTable:
    """log₂ K at γ = 1, computed in float64 and held in float32, for the rows in the given `order`."""

    def __init__(self, order: Indices, memory: Array) -> None:
        self.memory, self.users, size = memory, 0, padded(len(order))
        self.matrix, self._order = memory[: size * size].reshape(size, size), np.resize(order, size)
        self.places = np.empty(len(order), np.intp)
        self.places[order] = np.arange(len(order))
        self._unfilled = {top: Lock() for top in range(0, size, PADDING)}

    def fill(self, gram: Gram) -> None:
        """Return once the table is whole. Threads that arrive together share the work."""
        for wait in (False, True):
            for top, lock in self._unfilled.copy().items():
                if wait:
                    wait_for(lock)
                elif not lock.acquire(blocking=False):
                    continue
                try:
                    if top in self._unfilled:
                        checkpoint()
                        self._fill_band(gram, top)
                        del self._unfilled[top]
                finally:
                    lock.release()

    def _fill_band(self, gram: Gram, top: int) -> None:
        """A band of rows against themselves and those after them, and its mirror image."""
        with np.errstate(over="ignore", invalid="ignore"):  # A distance out of range is as good as infinite.
            narrow = gram.exponents(self._order[top : top + PADDING], self._order[top:]).astype(np.float32)
        self.matrix[top:, top : top + PADDING], self.matrix[top : top + PADDING, top:] = narrow, narrow.T


class TableCache:
    """Holds tables within `memory` bytes. A new one takes over an idle one's memory, as fresh memory is slow.

    With `keeps`, it does so only when there is no room for both.
    """

    def __init__(self, keeps: bool) -> None:
        # Entering a `Condition` runs Python code, where Ctrl-C could leave it held. Entering its lock does not.
        self._keeps, self._lock = keeps, RLock()
        self._change = Condition(self._lock)
        self._tables: dict[Hashable, DistanceTable] = {}

    @contextmanager
    def table(self, key: Hashable, gram: Gram, order: Indices, memory: int) -> Iterator[DistanceTable]:
        """The table of the rows that `key` stands for. One table must fit in `memory`."""
        key = key, gram.kernel and gram.kernel.name, order.tobytes()
        with self._lock:
            while key not in self._tables:
                if (room := self._room(table_bytes(len(order)), memory)) is None:
                    checkpoint()
                    self._change.wait(PATIENCE)
                else:
                    self._tables[key] = DistanceTable(order, room)
            table = self._tables[key]
            table.users += 1
        try:
            table.fill(gram)
            yield table
        finally:
            with self._lock:
                table.users -= 1
                self._change.notify_all()

    def _room(self, size: int, memory: int) -> Array | None:
        """Memory for a table of `size` bytes, or None if all that there is, is in use."""
        while True:
            fits = size + sum(table.memory.nbytes for table in self._tables.values()) <= memory
            idle = [key for key, table in self._tables.items() if not table.users]
            if fits and (self._keeps or not idle):
                return Scratch().matrix(0, (1, size // 4), np.float32)[0]
            if not idle:
                return None
            if self._tables[idle[-1]].memory.nbytes >= size:
                return self._tables.pop(idle[-1]).memory
            del self._tables[idle[-1]]
