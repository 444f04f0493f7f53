"""An approximate inverse of K + diag(ridge), for conjugate gradients.

The matrix is taken as Nyström's low-rank approximation, plus all that this misses within clusters of nearby rows.
Gaussian processes know it as the partially independent conditional (Quiñonero-Candela and Rasmussen, 2005). The low
rank carries the far field and the clusters the near field, and the exponential kernel needs both. With a single
cluster it is exact.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpstrf, dtrtri

from margrave.arrays import Array, Indices, Vector, sampled
from margrave.matrices.gram.base import Gram
from margrave.runtime.threads import run_all

# Up to this many rows, factoring the whole matrix takes less time than the iterations that it saves.
EXACT_ROWS = 1300
# There is a landmark for every `ROWS_PER_LANDMARK` rows, up to `MAX_RANK`. Setting up costs the rank squared for each
# row, and about as much as the iterations do at this ratio.
ROWS_PER_LANDMARK = 28
MAX_RANK = 1000
# The most rows in a cluster.
CLUSTER = 256
# Clusters are found on this many of the Nyström features, by halving along a direction from `POWER_STEPS` steps.
CLUSTER_FEATURES = 32
POWER_STEPS = 3
# A landmark of which the others leave less than this share of K(x, x) unexplained is left out.
EXPLAINED = 1e-6


class Preconditioner:
    """For the matrix among `rows`. Raises `LinAlgError` if that is not positive definite."""

    def __init__(self, gram: Gram, rows: Indices, ridge: Vector, memory: int) -> None:
        self.exact = len(rows) <= EXACT_ROWS
        if self.exact:
            self.factor = cho_factor(_block(gram, rows, ridge).T, overwrite_a=True, check_finite=False)
            return
        features = _nystrom_features(gram, rows, min(len(rows) // ROWS_PER_LANDMARK, memory // (24 * len(rows))))
        self.clusters = _clusters(np.arange(len(rows)), np.ascontiguousarray(features[:, :CLUSTER_FEATURES]))

        def whiten(own: Indices) -> tuple[Array, Array]:
            """The inverse Cholesky factor of one cluster's block, and the cluster's features times it."""
            block = _block(gram, rows[own], ridge[own]) - (near := features[own]) @ near.T
            inverse = dtrtri(np.linalg.cholesky(block).T, overwrite_c=True)[0].T
            return inverse, inverse @ near

        self.inverses, parts = zip(*run_all(whiten, self.clusters, gram.threads), strict=True)
        self.features = np.vstack(parts)
        self.factor = cho_factor(np.eye(features.shape[1]) + self.features.T @ self.features, check_finite=False)

    def __call__(self, vector: Vector) -> Vector:
        """The approximate inverse times `vector`, by Woodbury's identity."""
        if self.exact:
            return cho_solve(self.factor, vector, check_finite=False)
        blocks = list(zip(self.clusters, self.inverses, strict=True))
        white = np.concatenate([inverse @ vector[own] for own, inverse in blocks])
        white -= self.features @ cho_solve(self.factor, self.features.T @ white, check_finite=False)
        solved, start = np.empty_like(white), 0
        for own, inverse in blocks:
            solved[own] = inverse.T @ white[start : (start := start + len(own))]
        return solved


def _block(gram: Gram, rows: Indices, ridge: Vector) -> Array:
    block = np.array(gram.entries(rows, rows), np.float64, order="C")
    block.flat[:: len(rows) + 1] += ridge
    return block


def _nystrom_features(gram: Gram, rows: Indices, rank: int) -> Array:
    """F such that F Fᵀ approximates the kernel matrix, with the most telling columns first."""
    landmarks = rows[sampled(len(rows), min(max(rank, CLUSTER_FEATURES), MAX_RANK))]
    among = gram.entries(landmarks, landmarks)
    factor, order, rank, _ = dpstrf(among, tol=EXPLAINED * among.diagonal().max())
    if not rank:
        raise np.linalg.LinAlgError("No landmark has a positive K(x, x).")
    return gram.entries(landmarks[order[:rank] - 1], rows) @ np.triu(dtrtri(factor[:rank, :rank])[0])


def _clusters(positions: Indices, features: Array) -> list[Indices]:
    """Halve the rows along their principal direction until the parts are small."""
    if len(positions) <= CLUSTER:
        return [positions]
    centred = features - features.mean(axis=0)
    scatter = centred.T @ centred
    direction = scatter[scatter.diagonal().argmax()]
    for _ in range(POWER_STEPS):
        direction = scatter @ (direction / (np.abs(direction).max() or 1.0))
    parts = -(-len(positions) // CLUSTER)
    halves = np.split(np.argsort(centred @ direction, kind="stable"), [len(positions) * (parts // 2) // parts])
    return [cluster for half in halves for cluster in _clusters(positions[half], features[half])]
