"""Choosing the `Gram` that suits a kernel and its data."""

import numpy as np

from margrave.arrays import Rows, row_count
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import computed_gram
from margrave.matrices.gram.layout import Layout
from margrave.matrices.gram.on_device import DeviceGram
from margrave.matrices.gram.sharded import ShardedGram
from margrave.matrices.gram.supplied import CallableGram, StoredGram, call_kernel
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime.cluster import ShardedRows
from margrave.runtime.device import Device

# Up to this many rows, one call of the user's function for the whole matrix beats many calls for parts.
WHOLE = 2048
# Rows are many from this many bytes.
MANY_BYTES = 64 << 20


def gram_of(
    kernel: Kernel, X: Rows, threads: int, memory: int, device: Device | None = None, in_place: bool = False
) -> Gram:
    """The kernel matrix of the rows `X`, keeping no more than `memory` bytes of it.

    With `in_place`, many dense rows are read where they lie, even if another layout would be faster.
    """
    if callable(kernel.function):
        count = row_count(X)
        if count <= WHOLE and 16 * count**2 <= memory:
            return StoredGram(call_kernel(kernel.function, X, X, (count, count)), threads)
        return CallableGram(kernel.function, X, count, memory // 4)
    if kernel.name == "precomputed":
        return StoredGram(X, threads)
    if isinstance(X, ShardedRows):
        return ShardedGram.of(kernel, X, threads)
    if device is not None:
        return DeviceGram.of(kernel, X, device, memory)
    layout = Layout(sparse=False) if in_place and isinstance(X, np.ndarray) and X.nbytes > MANY_BYTES else None
    return computed_gram(kernel, X, threads, layout)
