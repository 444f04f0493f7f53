"""A narrow kernel sum over all the fitted rows, which sees the small gaps that the SVM's smooth boundary spans.

It is the one-class SVM's limit at ν = 1, where every row has the same coefficient: a Parzen window.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.metrics.pairwise import euclidean_distances

from margrave.arrays import Array, Indices, Vector, sampled
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.expansion import Expansion
from margrave.workflows.novelty.boundary import MEDIAN_ROWS, kernel_exponents, median_squared_distance

# γ is one over the usual squared distance to a row's neighbour of this rank.
NEIGHBOUR = 5
# It is kept between these multiples of one over the median squared distance between any two rows.
MIN_NARROWNESS = 64.0
MAX_NARROWNESS = 1000.0
# Points whose projections on a random direction differ by less than this are copies.
SAME = 1e-11
# A sum that falls below this when copies are subtracted has lost its digits, and is computed without them.
CANCELLED = 1e-7
# The compiled kernel gives no smaller values than about 1e-150. Sums are held level from a little before that.
MIN_SUM = 1e-130


@dataclass(frozen=True)
class Density:
    points: Array
    gamma: float

    @staticmethod
    def of(points: Array) -> "Density":
        distinct = np.unique(points, axis=0)
        squares = euclidean_distances(distinct[sampled(len(distinct), MEDIAN_ROWS)], distinct, squared=True)
        rank = min(NEIGHBOUR, len(distinct) - 1)
        overall, local = median_squared_distance(points), np.median(np.partition(squares, rank)[:, rank])
        return Density(points, float(np.clip(overall / max(local, 1e-300), MIN_NARROWNESS, MAX_NARROWNESS) / overall))

    def __getstate__(self) -> dict[str, object]:
        return {"points": self.points, "gamma": self.gamma}

    @cached_property
    def _expansion(self) -> Expansion:
        ones = sparse.csr_array(np.ones((len(self.points), 1)))
        return Expansion(Kernel("rbf", self.gamma), np.ascontiguousarray(self.points), ones, np.zeros(1))

    @cached_property
    def _projections(self) -> tuple[Vector, Vector]:
        direction = np.random.default_rng(0).normal(size=(self.points.shape[1],))
        return direction, np.sort(self.points @ direction)

    def distances(self, points: Array, n_jobs: int | None, own: bool = False) -> Vector:
        """The distance at which one fitted row would have the kernel value that all of them have in the mean.

        If the points are the `own` fitted rows, each is left out of its sum. A row's only copy is also left out, so
        that an outlier among the training rows does not vouch for itself.
        """
        direction, known = self._projections
        copies = known.searchsorted(points @ direction + SAME) - known.searchsorted(points @ direction - SAME)
        left_out = int(own) + (copies - own == 1)
        sums = self._expansion.values(np.ascontiguousarray(points), n_jobs)[0] - left_out
        cancelled = np.flatnonzero((sums < CANCELLED) & (left_out > 0))
        sums[cancelled] = self._sums_without_nearest(points[cancelled], left_out[cancelled])
        return np.sqrt(-np.log(np.clip(sums, MIN_SUM, len(self.points)) / len(self.points)) / self.gamma)

    def _sums_without_nearest(self, points: Array, counts: Indices) -> Vector:
        sums = np.empty(len(points))
        for batch, exponents in kernel_exponents(points, self.points, self.gamma):
            for turn in range(2):
                rows = np.flatnonzero(counts[batch] > turn)
                exponents[rows, exponents[rows].argmax(axis=1)] = -np.inf
            sums[batch] = np.exp(logsumexp(exponents, axis=1))
        return sums
