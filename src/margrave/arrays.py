"""The kinds of array that pass between the layers, and what is done to rows of any kind.

SciPy is imported where it is used, because a wheel's compiled code is built from these types without it.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
# An array whose element type or number of dimensions varies with the caller.
Array: TypeAlias = NDArray[Any]
# Checked rows: a float32 or float64 matrix, C-ordered or canonical CSR. For a callable kernel, any sequence.
# Many rows of bits, for a kernel that packs them, are uint8.
Rows: TypeAlias = Any


def read_only(array: Array) -> Array:
    """A view that cannot be written, so that writable and memory-mapped data share one compiled function."""
    view = array.view()
    view.setflags(write=False)
    return view


def dense(matrix: Any) -> Any:
    """A sparse matrix as an array. Anything else is left as it is."""
    from scipy import sparse

    return matrix.toarray() if sparse.issparse(matrix) else matrix


def stacked(parts: Sequence[Rows]) -> Rows:
    """Matrices one below the other, in the form of the first: CSR or dense. A single one is not copied."""
    from scipy import sparse

    if len(parts) == 1:
        return parts[0]
    if sparse.issparse(parts[0]):
        return sparse.vstack([*map(type(parts[0]), parts)], format="csr")
    return np.concatenate([*map(dense, parts)])


def row_count(X: Rows) -> int:
    """The rows in an array, matrix, frame or list."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Rows, positions: Indices | slice) -> Rows:
    """Some rows of an array, matrix, frame or list, in the same kind of container. Indices make a copy.

    Rows on a cluster come to the client.
    """
    from scipy import sparse

    if isinstance(X, np.ndarray) or sparse.issparse(X) or hasattr(X, "shards"):
        return X[positions]
    from margrave.sklearn_private import safe_indexing

    return safe_indexing(X, positions)


def sampled(count: int, size: int) -> Indices:
    """The positions of at most `size` among `count` rows: random, in order, and the same on every run."""
    return np.arange(count) if count <= size else np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def marks_of(rows: Rows) -> Vector:
    """A number for each row, which only its copies are likely to share.

    Dense rows are made sparse, since BLAS would sum equal rows in different orders.
    """
    from scipy import sparse

    direction = np.random.default_rng(0).random(rows.shape[1])
    parts = [rows] if sparse.issparse(rows) else map(sparse.csr_array, np.array_split(rows, rows.size // 10**6 + 1))
    return np.concatenate([part @ direction for part in parts])
