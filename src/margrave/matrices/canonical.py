"""Users' sparse matrices, checked before anything reads them.

The arrays of a SciPy matrix are public attributes, and neither SciPy's conversions nor our loops check their bounds.
So every entry point passes its input through `canonical` first.
"""

from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import read_only
from margrave.compiled.support.csr import is_canonical

_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))


def canonical(X: Any) -> Any:
    """A sparse matrix of any format as CSR with sorted indices, no duplicate or spare entries, and contiguous arrays.

    It is copied only if it has to be, and never changed. Anything that is not sparse is returned as it is.
    """
    if not sparse.issparse(X) or _is_ready(X):
        return X
    try:
        X = _rebuilt(X)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise ValueError(f"The sparse matrix is malformed: {str(error).rstrip('.')}. Rebuild it.") from error
    X.sum_duplicates()
    return X


def _is_plain(array: Any) -> bool:
    if type(array) is not np.ndarray or array.ndim != 1:
        return False
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _is_ready(X: Any) -> bool:
    """SciPy's own `has_canonical_format` is a cached flag, which an edit of the arrays leaves stale."""
    if X.format != "csr" or not (_is_plain(X.data) and _is_plain(X.indices) and _is_plain(X.indptr)):
        return False
    if X.indices.dtype != X.indptr.dtype or X.indices.dtype not in _INDEX_TYPES:
        return False
    if X.ndim != 2 or len(X.indptr) != X.shape[0] + 1 or len(X.data) != len(X.indices):
        return False
    return is_canonical(read_only(X.indices), read_only(X.indptr), int(X.shape[1]))


def _rebuilt(X: Any) -> Any:
    """A CSR copy, made through SciPy's constructors, which check what its conversions take on trust."""
    if X.format in ("csr", "csc", "bsr"):
        parts = _values(X.data), _integers(X.indices), _integers(X.indptr)
        return _checked(type(X)(parts, shape=X.shape, copy=X.format == "csr")).tocsr()
    if X.format == "coo":
        return type(X)((_values(X.data), tuple(map(_integers, X.coords))), shape=X.shape).tocsr()
    if X.format == "dia":
        return type(X)((_values(X.data), _integers(X.offsets)), shape=X.shape).tocsr()
    if X.format == "lil" and (len(X.rows) != X.shape[0] or [*map(len, X.rows)] != [*map(len, X.data)]):
        raise ValueError("its lists of columns and of values differ in length")
    return _checked(X.tocsr())


def _values(data: Any) -> Any:
    data = np.asarray(data)
    return data.astype(np.float32 if data.dtype == np.float16 else data.dtype.newbyteorder("="), copy=False)


def _integers(positions: Any) -> Any:
    positions = np.asarray(positions)
    if positions.size and positions.dtype.kind not in "iu":
        raise ValueError(f"its indices are {positions.dtype}, not integers")
    return positions if positions.dtype in _INDEX_TYPES else positions.astype(np.int64)


def _checked(X: Any) -> Any:
    """`check_format` passes over `indptr` when its last item is 0."""
    if (np.diff(X.indptr) < 0).any():
        raise ValueError("indptr must not decrease")
    X.check_format(full_check=True)
    return X
