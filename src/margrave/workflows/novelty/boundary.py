"""The one-class SVM of a detector: choosing its γ without labels, and scores that keep falling far from the data."""

from bisect import bisect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from margrave.arrays import Array, Vector
from margrave.estimators.kernel.outliers import SVDD
from margrave.workflows.novelty.space import BATCH_CELLS

# γ is tried at these multiples of one over the median squared distance between rows, smoothest first.
LADDER = 2.0 ** np.arange(-2, 6)
# A boundary hugs its rows when it rests on this share more of them than the ν that it must leave outside.
HUGGING = 0.2
# The median distance is that among about so many rows.
MEDIAN_ROWS = 300
# Below this mean kernel value, the SVM's own score has lost its digits to the intercept.
FAINT = 1e-6
# Inside its boundary the SVM is all but level, and would rank rows by rounding. So the distance from the middle
# counts too, with this weight.
CENTRAL = 0.1


def choose_gamma(fit: Callable[[float], Any], points: Array, nu: float) -> float:
    """The largest γ whose boundary does not hug the points.

    A row that is not a support vector would be inside a boundary fitted without it. So the share of support vectors
    bounds the share of fresh rows left outside, which should be little over ν.
    """
    distances = pdist(points[:: len(points) // MEDIAN_ROWS + 1], "sqeuclidean")
    distances = distances[distances > 1e-12]
    gammas = LADDER / (np.median(distances) if len(distances) else 1.0)
    hugging = bisect(gammas, False, lo=1, key=lambda gamma: len(fit(gamma).support_) > (nu + HUGGING) * len(points))
    return float(gammas[hugging - 1])


def scores_of(svm: Any, points: Array) -> Vector:
    """Minus the distance from the support vectors, and minus a little of that from the middle of the normal rows."""
    return -_distances(svm, points) - CENTRAL * np.linalg.norm(points, axis=1)


def held_out_scores(final: Any, own: Vector | None, fold: Any, points: Array) -> Vector:
    """What `final` would score rows that it had not seen, given their `own` scores and a `fold` that has not.

    Rows inside the fold's boundary would hardly move it, and keep their own scores. Others lie as far beyond the
    final boundary as they do beyond the fold's; and so do all, if their own scores are not to be trusted.
    """
    beyond = _distances(fold, points) - _rim(fold)
    scores = -beyond - _rim(final) - CENTRAL * np.linalg.norm(points, axis=1)
    return scores if own is None else np.where(beyond > 0, np.minimum(scores, own), own)


def _level(svm: Any) -> float:
    """The mean kernel value on the boundary."""
    return float(isinstance(svm, SVDD) / 2 - svm.intercept_[0] / svm.dual_coef_.sum())


def _rim(svm: Any) -> float:
    return float(np.sqrt(-np.log(min(_level(svm), 1.0)) / svm.gamma_))


def _distances(svm: Any, points: Array) -> Vector:
    """The distance at which one support vector would have the kernel value that all of them have in the mean.

    It orders points as the SVM does, but is alike for fits to different numbers of rows, and does not level off.
    """
    total = svm.dual_coef_.sum()
    nearness = _level(svm) + svm.decision_function(points) / (2 if isinstance(svm, SVDD) else total)
    logarithms, faint = np.log(np.clip(nearness, FAINT, 1.0)), np.flatnonzero(nearness < FAINT)
    for batch, exponents in _exponents(svm, points[faint], svm.dual_coef_[0] / total):
        logarithms[faint[batch]] = logsumexp(exponents, axis=1)
    return np.sqrt(-logarithms / svm.gamma_)


def offsets_of(svm: Any, points: Array) -> Array:
    """To each point from the mean of the support vectors, weighted by what each adds to its score."""
    offsets = points.copy()
    for batch, exponents in _exponents(svm, points, svm.dual_coef_[0]):
        offsets[batch] -= softmax(exponents, axis=1) @ svm.support_vectors_
    return offsets


def _exponents(svm: Any, points: Array, weights: Vector) -> Iterator[tuple[slice, Array]]:
    """Batches of points, with the logarithm of each support vector's weighted kernel value."""
    for batch in gen_batches(len(points), BATCH_CELLS // len(weights) + 1) if len(points) else ():
        distances = euclidean_distances(points[batch], svm.support_vectors_, squared=True)
        yield batch, np.log(weights) - svm.gamma_ * distances
