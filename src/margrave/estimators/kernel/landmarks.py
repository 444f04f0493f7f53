"""`n_landmarks`: the approximate kernel matrix of a training set."""

import numpy as np

from margrave.arrays import Array, Indices, Vector, sampled
from margrave.matrices.gram.base import Gram
from margrave.matrices.nystrom.guide import Guide
from margrave.matrices.nystrom.landmarks import LandmarkGram
from margrave.matrices.nystrom.pivots import landmark_gram

# The share of the landmarks that are chosen by regression on the targets, which costs about a third of the fit.
GUIDED_SHARE = 0.5
# The fewest landmarks to choose that way.
LEAST_GUIDED = 256
# The share of the rows that the regression samples.
SAMPLE_SHARE = 0.25
# The most rows in that sample.
LARGEST_SAMPLE = 8192
# A sample under LEAST_SAMPLE rows would mislead, so the targets then choose nothing.
LEAST_SAMPLE = 500
# The sampled rows that are needed for each landmark that they choose.
ROWS_EACH = 8
# A class with under LEAST_CLASS rows stays out of the sample, so that calibration can use them all.
LEAST_CLASS = 20
# The guide's penalty, for each unit of K(x, x).
RIDGE = 0.1


def approximated(gram: Gram, targets: Array, weights: Vector, most: int, memory: int) -> tuple[LandmarkGram, Indices]:
    """`gram` through up to `most` landmarks, and the rows whose targets helped to choose them."""
    guide = _guide(gram, targets, weights, most)
    consulted = np.empty(0, np.intp) if guide is None else guide.rows
    return landmark_gram(gram, weights, most, memory, guide).holding(np.arange(len(weights))), consulted


def _guide(gram: Gram, targets: Array, weights: Vector, most: int) -> Guide | None:
    """Whole-number `targets` are classes, or the indicators of labels."""
    rows, labelled = weights.nonzero()[0], targets.dtype.kind == "i"
    if labelled and targets.ndim == 1:
        rows = rows[np.bincount(targets[rows])[targets[rows]] >= LEAST_CLASS]
    size = min(int(SAMPLE_SHARE * len(rows)), LARGEST_SAMPLE)
    if size < LEAST_SAMPLE:
        return None
    rows = rows[sampled(len(rows), size)]
    values = targets[rows].reshape(size, -1)
    if (values == values[0]).all():
        return None
    if labelled:
        classes = np.unique(values)  # Two need only one output between them, as do a label's 0 and 1.
        values = np.where(values == (classes[1:] if len(classes) == 2 else classes), 1.0, -1.0)
    count = min(most, max(int(GUIDED_SHARE * most), LEAST_GUIDED), size // ROWS_EACH)
    ridge = RIDGE * float(np.square(gram.norm_bounds[rows]).mean())
    return Guide(gram, rows, values, weights[rows], count, ridge, labelled)
