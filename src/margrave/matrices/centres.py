"""Where rows lie, judged from a few of them, so that they can be measured from there without losing digits."""

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.matrices.rows import WIDEST
from margrave.runtime.cluster import ShardedRows

# Rows looked at to place the centre. A rough one serves; the count is odd so that the median is a true value.
SAMPLE = 63
# The rows that are compared to find out whether the data is distant.
PROBES = 9
# Rows are distant when they are this many times further from zero than from each other.
DISTANT = 10
# The share of an entry that centring may round away. It takes more where most of a column is a huge code for a gap.
LOSS = 1e-10


def spaced_rows(X: Rows) -> Rows:
    """A few rows from all over `X`."""
    return X[:: max(X.shape[0] // SAMPLE, 1)][:SAMPLE]


def medians(X: Rows) -> Vector:
    """Each column's median over a sample. It is zero for a sparse column, so subtracting it keeps sparsity."""
    sample = spaced_rows(X)
    centre, columns = np.zeros(X.shape[1]), slice(None)
    if sparse.issparse(X):
        filled = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])
        sample, columns = sample[:, filled].toarray(), filled  # type: ignore[assignment]
    centre[columns] = np.sort(sample, axis=0)[len(sample) // 2]
    return centre


def _few_rows(X: Rows, rows: Indices) -> Array:
    """These rows in float64, as far as their lengths and distances go: sparse ones are packed into few columns."""
    if isinstance(X, np.ndarray):
        return X[rows].astype(np.float64, copy=False)
    lengths = X.indptr[rows + 1] - X.indptr[rows]
    entries = np.arange(lengths.sum()) + (X.indptr[rows + 1] - lengths.cumsum()).repeat(lengths)
    columns = np.sort(X.indices[entries])
    few = np.zeros((len(rows), len(columns)))
    few[np.arange(len(rows)).repeat(lengths), columns.searchsorted(X.indices[entries])] = X.data[entries]
    return few


def distant_centre(X: Rows) -> Vector | None:
    """A point among the rows, if they lie far from zero for their spread, so that products would cancel."""
    if X.shape[1] > WIDEST:
        return None
    X = X.sample().astype(np.float64) if isinstance(X, ShardedRows) else X
    few = _few_rows(X, np.arange(PROBES) * (X.shape[0] - 1) // (PROBES - 1))
    spreads, sizes = (np.sort(np.einsum("ij,ij->i", part, part)) for part in (few[1:] - few[:-1], few[1:]))
    if not sizes[PROBES // 2] > DISTANT**2 * spreads[PROBES // 2]:
        return None
    centre = medians(X)
    moved = centre.nonzero()[0]
    sample = dense(spaced_rows(X)[:, moved])
    lost = np.abs(sample - centre[moved] + centre[moved] - sample) > LOSS * np.abs(sample)
    centre[moved[lost.any(axis=0)]] = 0
    if X.dtype == np.float32:  # Only differences within a factor of two are exact (Sterbenz's lemma).
        ends = [dense(end) for end in (X.min(axis=0), X.max(axis=0))]
        ratios = np.reshape(ends, (2, -1)) / np.where(centre == 0, np.inf, centre)
        centre[((ratios < 0.5) | (ratios > 2)).any(axis=0)] = 0
    return centre
