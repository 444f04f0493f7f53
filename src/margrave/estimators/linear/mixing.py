"""Notices that a stream is sorted by its target, and draws mixed samples from it.

Stochastic gradient descent needs its rows in random order. On a sorted stream it mostly learns the last chunks.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Rows, Vector, dense

_SORTED = 0.2  # A stream is sorted if its chunks explain this fraction of the target's variance, beyond chance.
_CHANCE = 3.0  # The allowance for chance, as a multiple of the fraction that random chunks would explain.
_SAMPLE_ENTRIES = 1 << 23  # The size of a mixed sample, which is held in memory.

Chunk = tuple[Rows, Array, Vector]


class StreamOrder:
    """An analysis of variance of the targets by chunk. Class labels count as one-hot vectors."""

    def __init__(self, labels: bool) -> None:
        self.labels, self.chunks, self.rows, self.entries = labels, 0, 0, 0
        # The sum of squares within the chunks and in all, and the sum of the targets for each output.
        self.within, self.squares = 0.0, 0.0
        self.sums: defaultdict[Any, float] = defaultdict(float)
        self.origin: Array | None = None

    def add(self, X: Rows, y: Any) -> None:
        y = np.asarray(dense(y)).reshape(X.shape[0], -1)
        if self.labels and y.shape[1] == 1:
            outputs, sums = np.unique(y, return_counts=True)
            squares = float(len(y))
        else:
            y = y.astype(np.float64)
            self.origin = y[0].copy() if self.origin is None else self.origin  # It keeps distant targets' digits.
            y -= self.origin
            outputs, sums, squares = np.arange(y.shape[1]), y.sum(axis=0), float(np.vdot(y, y))
        for output, own in zip(outputs.tolist(), sums.tolist(), strict=True):
            self.sums[output] += own
        self.within, self.squares = self.within + float(squares - sums @ sums / len(y)), self.squares + squares
        self.chunks, self.rows, self.entries = self.chunks + 1, self.rows + len(y), self.entries + X.size

    @property
    def is_sorted(self) -> bool:
        total = self.squares - sum(one**2 for one in self.sums.values()) / self.rows
        return total - self.within > (_SORTED + _CHANCE * self.chunks / self.rows) * total > 0

    def sample(self, chunks: Iterable[Chunk], random: np.random.Generator) -> Chunk:
        """Rows drawn evenly from one pass over the stream. If they are few, it is all of them."""
        parts = []
        for X, y, weights in chunks:
            drawn = np.flatnonzero(random.random(len(y)) * self.entries <= _SAMPLE_ENTRIES)
            parts.append((X[drawn], y[drawn], weights[drawn]))
        rows, targets, costs = zip(*parts, strict=True)
        X = (
            sparse.vstack(list(map(sparse.csr_array, rows)), "csr")
            if any(map(sparse.issparse, rows))
            else np.vstack(rows)
        )
        return X, np.concatenate(targets), np.concatenate(costs)
