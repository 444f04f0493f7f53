"""The kernel matrix of rows of zeros and ones, such as molecular fingerprints, which are held 64 to a word."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, dense
from margrave.compiled.kernel.expansion import Points
from margrave.compiled.kernel.terms import CommonBits
from margrave.compiled.support.lanes import REGISTER_BYTES, padded
from margrave.matrices.centres import spaced_rows
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.gram.layout import CHUNK, Layout
from margrave.matrices.kernels.formula import Formula
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import flat
from margrave.runtime import costs

# The entries of a sparse row that take as long as one word does. Only AVX-512 counts bits in one instruction.
ENTRIES_PER_WORD = 1 if REGISTER_BYTES == 64 else 3


def is_binary(X: Rows) -> bool:
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    parts = (values[start : start + CHUNK] for start in range(0, len(values), CHUNK))
    return all(((part == 0) | (part == 1)).all() for part in parts)


def suits_bits(kernel: Kernel, X: Rows) -> bool:
    """Whether these are rows of bits that the kernel pairs faster when they are packed than when they are sparse."""
    if not kernel.type.packs_bits or not X.shape[0]:
        return False
    sample = spaced_rows(X)
    filled = (sample.nnz if sparse.issparse(X) else np.count_nonzero(sample)) / sample.shape[0]
    return ENTRIES_PER_WORD * padded(X.shape[1], 64) // 64 <= filled and is_binary(X)


@dataclass(frozen=True)
class _Packed(Layout):
    def arrange(self, X: Rows) -> tuple[Array, Array | None, Indices]:
        words, step = np.zeros((X.shape[0], padded(X.shape[1], 64) // 8), np.uint8), CHUNK // X.shape[1] + 1
        for start in range(0, len(words), step):
            packed = np.packbits(dense(X[start : start + step]) != 0, axis=1)
            words[start : start + step, : packed.shape[1]] = packed
        return flat(words.view(np.float64))


@dataclass(frozen=True)
class _BitFormula(Formula):
    def points(self, values: Array, indices: Array | None, starts: Indices) -> Points:
        counts = np.bitwise_count(values.view(np.uint64)).reshape(len(starts) - 1, -1)
        return Points(values, indices, starts, counts.sum(axis=1, dtype=np.float64))


class BitGram(ComputedGram):
    """Its products are counts, which are exact and as fast in float64. New rows that are not bits go the usual way."""

    float32 = None

    def __init__(self, kernel: Kernel, X: Rows, threads: int) -> None:
        plain, layout = Formula.of(kernel, np.float64, False, X.shape[1], None), _Packed(sparse=False)
        formula = _BitFormula(**vars(replace(plain, pairing=CommonBits)))
        words, self._rows = padded(X.shape[1], 64) // 64, X
        super().__init__(formula, layout, formula.points(*layout.arrange(X)), words, threads)
        self.seconds_per_entry = costs.kernel_entry(ENTRIES_PER_WORD * words, sparse=True, itemsize=4)

    @cached_property
    def _unpacked(self) -> ComputedGram:
        return ComputedGram.of(self.kernel, self._rows.astype(np.float32, copy=False), self.threads)

    def on_demand(self, count: int) -> bool:
        return False

    def _taking(self, X: Rows) -> tuple[ComputedGram, Points]:
        return ComputedGram._taking(self if is_binary(X) else self._unpacked, X)
