"""The metric before any learning, in which every column counts alike."""

from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Rows, Vector, dense
from margrave.matrices.metric import Metric

# The shares of a column's values that lie below its knots. They crowd at the ends, where the tails need them.
KNOT_QUANTILES = np.array([0, 0.01, 0.04, 0.1, 0.18, 0.28, 0.39, 0.5, 0.61, 0.72, 0.82, 0.9, 0.96, 0.99, 1])
# Of a sparse matrix, this many of the fullest columns are warped. The rest stay sparse.
MAX_DENSE_COLUMNS = 256
# A standardised value counts logarithmically beyond about this size.
TAIL_KNEE = 3.0
# The distance between the two values of a binary column, on the scale where other columns have a deviation of 1.
BINARY_GAP = sqrt(2)


def plain_metric(X: Rows) -> Metric:
    """Each column becomes the mean of its rank and its z-score, both standardised, and is 0 at its median."""
    columns = np.arange(X.shape[1])
    warped = columns
    if sparse.issparse(X):
        warped = np.sort(np.argsort(-np.bincount(X.indices, minlength=len(columns)), kind="stable")[:MAX_DENSE_COLUMNS])
    scaled = np.setdiff1d(columns, warped, assume_unique=True)
    largest = dense(abs(X[:, scaled]).max(axis=0)).ravel().astype(np.float64) if len(scaled) else np.empty(0)
    scales = BINARY_GAP / np.where(largest > 0, largest, np.inf)
    knots, heights = map(np.array, zip(*map(_plain_warp, dense(X[:, warped]).T.astype(np.float64)), strict=True))
    return Metric(warped, knots, heights, columns[:0], np.empty((len(columns), 0)), scaled, scales)


def _plain_warp(column: Vector) -> tuple[Vector, Vector]:
    """The knots and the heights of one column."""
    values, counts = np.unique(column, return_counts=True)
    ranks = (counts.cumsum() - counts / 2) / len(column)
    median = values[counts.cumsum().searchsorted(len(column) / 2)]
    kept = np.arange(len(values))
    if len(values) > len(KNOT_QUANTILES):
        # Square roots keep one common value, such as zero, from taking most of the knots.
        masses = np.sqrt(counts).cumsum()
        kept = np.unique(masses.searchsorted(KNOT_QUANTILES * masses[-1]))
    if len(values) > 2:
        offsets = (values / 2 - median / 2) / (values[-1] / 2 - values[0] / 2)
        softened = TAIL_KNEE * np.arcsinh(offsets / (TAIL_KNEE * _deviation(offsets, counts)))
        heights = (ranks / _deviation(ranks, counts) + softened)[kept] / 2
    else:
        heights = BINARY_GAP * kept
    heights = heights - np.interp(median, values[kept], heights)
    padded = np.minimum(np.arange(len(KNOT_QUANTILES)), len(kept) - 1)
    return values[kept][padded], heights[padded]


def _deviation(values: Vector, counts: Indices) -> float:
    shares = counts / counts.sum()
    return sqrt(shares @ np.square(values - shares @ values))
