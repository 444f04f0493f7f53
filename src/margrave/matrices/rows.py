"""A matrix of rows, dense or sparse, in the flat form that compiled code takes, and passes over that form."""

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.support.rows import add_rows, fill_first_copies
from margrave.runtime.cluster import ShardedRows

# Above this many columns, sparse data is renumbered to those in use, as some arrays have an entry for each.
WIDEST = 1 << 21


def flat(X: Rows) -> tuple[Array, Array | None, Indices]:
    """The values, feature indices and row starts that compiled code takes. Dense rows have no indices."""
    if isinstance(X, np.ndarray):
        return read_only(X).reshape(-1), None, np.arange(0, X.size + 1, X.shape[1])
    return read_only(X.data), read_only(X.indices.astype(np.int32, copy=False)), X.indptr.astype(np.intp)


def features_in_use(X: Rows) -> Array | None:
    """The columns to keep of a very wide sparse matrix; None to keep them all."""
    return np.unique(X.indices) if X.shape[1] > WIDEST and sparse.issparse(X) else None


def renumbered(X: Rows, features: Array | None) -> Rows:
    """`X` on the columns `features`. Any other entry goes to one last column, where it still counts in the norm."""
    if features is None:
        return X
    X = sparse.csr_array(X)
    places = np.searchsorted(features, X.indices)
    places[np.append(features, -1)[places] != X.indices] = len(features)
    return sparse.csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(features) + 1))


def less(X: Rows, offset: Vector) -> Rows:
    """`X - offset`, in the type and format of `X`."""
    row, count = offset.astype(X.dtype), X.shape[0]
    if not sparse.issparse(X):
        return X - row
    columns = np.flatnonzero(row != 0).astype(X.indices.dtype)
    starts = len(columns) * np.arange(count + 1, dtype=np.int32 if len(columns) * count < 2**31 else np.int64)
    return X - sparse.csr_array((np.tile(row[columns], count), np.tile(columns, count), starts), X.shape)


def weighted_sum(arrays: tuple[Array, Array | None, Indices], width: int, rows: Indices, weights: Vector) -> Vector:
    """`weights @ X[rows]`, given `flat(X)`. On unscaled columns the terms dwarf their sum, so it is compensated."""
    total = np.zeros((2, width))
    add_rows(*arrays, rows, weights, total)
    return total[0] + total[1]


def first_copies(X: Rows, tags: Vector) -> Indices:
    """For each row, the first that has the same entries and the same tag. Rows on a cluster are not compared."""
    if isinstance(X, ShardedRows):
        return np.arange(len(X))
    table = np.full(1 << (2 * X.shape[0]).bit_length(), -1)
    first = np.empty(X.shape[0], np.intp)
    fill_first_copies(*flat(X), read_only(tags), table, first)
    return first
