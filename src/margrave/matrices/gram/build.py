"""Choosing the `Gram` that suits a kernel and its data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from margrave.arrays import Rows, row_count
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.bits import BitGram, suits_bits
from margrave.matrices.gram.computed import computed_gram
from margrave.matrices.gram.inverted import inverted_if_faster
from margrave.matrices.gram.layout import Layout
from margrave.matrices.gram.memo import Memo, remembered
from margrave.matrices.gram.on_device import DeviceGram
from margrave.matrices.gram.sharded import ShardedGram
from margrave.matrices.gram.supplied import CallableGram, StoredGram, call_symmetric
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime.cluster import ShardedRows
from margrave.runtime.device import Device

# The user's function is called for the whole matrix if that leaves this many bytes of the memory for the solver.
LEAST_SPARE = 1 << 20
# With landmarks, it is only on up to this many rows.
FEW_ROWS = 2048
# Rows are many from this many bytes.
MANY_BYTES = 64 << 20


def gram_of(
    kernel: Kernel, X: Rows, threads: int, memory: int, device: Device | None = None, in_place: bool = False
) -> Gram:
    """The kernel matrix of the rows `X`, keeping no more than `memory` bytes of it.

    With `in_place`, many dense rows are read where they lie, even if another layout would be faster.
    """
    if callable(kernel.function):
        return _of_function(kernel.function, X, threads, memory, in_place)
    if kernel.name == "precomputed":
        return StoredGram(X, threads)
    if isinstance(X, ShardedRows):
        return ShardedGram.of(kernel, X, threads)
    if device is not None:
        return DeviceGram.of(kernel, X, device, memory)
    if suits_bits(kernel, X):
        return BitGram(kernel, X, threads)
    many = in_place and isinstance(X, np.ndarray) and X.nbytes > MANY_BYTES and X.dtype != np.uint8
    return inverted_if_faster(computed_gram(kernel, X, threads, Layout(sparse=False) if many else None))


def fits_whole(count: int, memory: int) -> bool:
    """Whether the matrix of a user's function on `count` rows is to be stored."""
    return 8 * count**2 + LEAST_SPARE <= memory


def _of_function(function: Callable[[Any, Any], Any], X: Rows, threads: int, memory: int, few_columns: bool) -> Gram:
    if isinstance(function, Memo):
        return StoredGram(function.matrix, threads, X)
    if (matrix := remembered(function, X)) is not None:
        return StoredGram(matrix, threads)
    count = row_count(X)
    if fits_whole(count, memory) and not (few_columns and count > FEW_ROWS):
        return StoredGram(call_symmetric(function, X, count), threads)
    return CallableGram(function, X, count, memory // 4)
