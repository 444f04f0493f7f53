"""The one-class SVM of a detector: choosing its γ without labels, and scores that keep falling far from the data."""

from bisect import bisect
from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from margrave.arrays import Array, Vector
from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
from margrave.workflows.novelty.space import BATCH_CELLS

Boundary = OneClassSVM | SVDD

# γ is tried at these multiples of one over the median squared distance between rows, smoothest first.
GAMMA_GRID = 2.0 ** np.arange(-2, 6)
# A boundary overfits when its share of support vectors exceeds ν by this much.
MAX_EXTRA_SUPPORT = 0.2
# The median distance is measured on about this many rows.
MEDIAN_ROWS = 300
# Below this mean kernel value, the SVM's own score has lost its digits to the intercept.
MIN_KERNEL_MEAN = 1e-6
# Inside its boundary the SVM is all but level, and would rank rows by rounding. So the distance from the middle
# counts too, with this weight.
CENTRE_WEIGHT = 0.1


def median_squared_distance(points: Array) -> float:
    distances = pdist(points[:: len(points) // MEDIAN_ROWS + 1], "sqeuclidean")
    distances = distances[distances > 1e-12]
    return float(np.median(distances)) if len(distances) else 1.0


def choose_gamma(fit: Callable[[float], Boundary], points: Array, nu: float) -> float:
    """The largest γ whose boundary does not overfit the points.

    A row that is not a support vector would be inside a boundary fitted without it. So the share of support vectors
    bounds the share of fresh rows left outside, which should be little over ν.
    """
    gammas, most = GAMMA_GRID / median_squared_distance(points), (nu + MAX_EXTRA_SUPPORT) * len(points)
    return float(gammas[bisect(gammas, False, lo=1, key=lambda gamma: len(fit(gamma).support_) > most) - 1])


def scores_of(svm: Boundary, points: Array) -> Vector:
    """Minus the distance from the support vectors, and minus a little of that from the middle of the normal rows."""
    return -_distances(svm, points) - CENTRE_WEIGHT * np.linalg.norm(points, axis=1)


def held_out_scores(final: Boundary, own: Vector | None, fold: Boundary, points: Array) -> Vector:
    """What `final` would score rows that it had not seen, given their `own` scores and a `fold` that has not.

    Rows inside the fold's boundary would hardly move it, and keep their own scores. Others lie as far beyond the
    final boundary as they do beyond the fold's; and so do all, if their own scores are not to be trusted.
    """
    beyond = _distances(fold, points) - _boundary_distance(fold)
    scores = -beyond - _boundary_distance(final) - CENTRE_WEIGHT * np.linalg.norm(points, axis=1)
    return scores if own is None else np.where(beyond > 0, np.minimum(scores, own), own)


def _boundary_level(svm: Boundary) -> float:
    """The mean kernel value on the boundary."""
    return float(isinstance(svm, SVDD) / 2 - svm.intercept_[0] / svm.dual_coef_.sum())


def _boundary_distance(svm: Boundary) -> float:
    return float(np.sqrt(-np.log(min(_boundary_level(svm), 1.0)) / svm.gamma_))


def _distances(svm: Boundary, points: Array) -> Vector:
    """The distance at which one support vector would have the kernel value that all of them have in the mean.

    It orders points as the SVM does, but is alike for fits to different numbers of rows, and does not level off.
    """
    total = svm.dual_coef_.sum()
    kernel_means = _boundary_level(svm) + svm.decision_function(points) / (2 if isinstance(svm, SVDD) else total)
    logarithms, tiny = (
        np.log(np.clip(kernel_means, MIN_KERNEL_MEAN, 1.0)),
        np.flatnonzero(kernel_means < MIN_KERNEL_MEAN),
    )
    for batch, exponents in kernel_exponents(points[tiny], svm.support_vectors_, svm.gamma_):
        logarithms[tiny[batch]] = logsumexp(exponents + np.log(svm.dual_coef_[0] / total), axis=1)
    return np.sqrt(-logarithms / svm.gamma_)


def offsets_from(points: Array, vectors: Array, weights: Vector, gamma: float) -> Array:
    """To each point from the mean of `vectors`, weighted by what each adds to the point's kernel sum."""
    offsets = points.copy()
    for batch, exponents in kernel_exponents(points, vectors, gamma):
        offsets[batch] -= softmax(exponents + np.log(weights), axis=1) @ vectors
    return offsets


def kernel_exponents(points: Array, vectors: Array, gamma: float) -> Iterator[tuple[slice, Array]]:
    """Batches of points, with the logarithm of their kernel value at each of `vectors`."""
    for batch in gen_batches(len(points), BATCH_CELLS // len(vectors) + 1) if len(points) else ():
        yield batch, -gamma * euclidean_distances(points[batch], vectors, squared=True)
