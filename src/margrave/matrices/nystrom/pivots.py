"""Choosing landmarks by pivoted Cholesky.

A `Guide` picks the first. The rest are drawn in proportion to how much of a row's K(x, x) those before leave
unexplained, as in randomly pivoted Cholesky. They come a batch at a time, each batch from a fresh pool of rows, so
the cost does not depend on the number of rows.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.nystrom.guide import Guide
from margrave.matrices.nystrom.landmarks import LandmarkGram
from margrave.runtime.blas import single_threaded_blas

# A batch adds this share of the landmarks.
BATCH = 1 / 16
# It is drawn from a pool that is this many times its size.
POOL = 8
# The fewest rows in a pool.
LEAST_POOL = 128
# The rows that are drawn to fill the pools, for each landmark.
QUEUE = 16
# The fewest such rows.
LEAST_QUEUE = 16_384
# A row that has under this share of its K(x, x) unexplained adds only rounding.
EXPLAINED = 1e-10
# Pools with rows that seem unexplained but add no landmark, after which the matrix has no more rank to give.
MOST_EMPTY_POOLS = 8


@single_threaded_blas()
def landmark_gram(source: Gram, weights: Vector, most: int, memory: int, guide: Guide | None = None) -> LandmarkGram:
    """`source` through at most `most` of the rows, drawn by their weights. Fewer, if they explain all the rest."""
    random, diagonal, rows = np.random.default_rng(0), source.diagonal(), weights.nonzero()[0]
    most = min(most, len(rows))
    queue = rows[_drawn(weights[rows], max(QUEUE * most, LEAST_QUEUE), random)]
    gram, empty_pools = LandmarkGram(source, queue[:0], np.empty((0, 0)), memory), 0
    while gram.rank < most and len(queue) and empty_pools < MOST_EMPTY_POOLS:
        guide = guide if guide and gram.rank < guide.most else None
        goal = min(guide.most, most) if guide else most
        batch = int(BATCH * goal) + 1
        pool, queue = np.split(queue, [max(POOL * batch, LEAST_POOL)])
        features = gram.features(pool)
        left = diagonal[pool] - np.einsum("ij,ij->i", features, features)
        if not (open_ := left > EXPLAINED * np.abs(diagonal[pool])).any():
            continue
        pool, features, left, count = pool[open_], features[open_], left[open_], min(batch, goal - gram.rank)
        # The cap keeps chance landmarks off outliers, each of which would explain only itself.
        drawn = (
            guide.best(pool, features, left, count) if guide else _drawn(left.clip(0, np.median(left)), count, random)
        )
        queue, before = np.append(queue, np.delete(pool, drawn)), gram.rank
        gram = _extended(gram, pool[drawn], features[drawn], diagonal[pool[drawn]], guide)
        empty_pools += gram.rank == before
    if not gram.rank:
        raise ValueError(
            "Landmarks must be rows whose K(x, x) is positive, and there are none. Check X for rows of zeros, "
            "raise coef0, or leave n_landmarks unset."
        )
    return gram


def _drawn(weights: Vector, count: int, random: np.random.Generator) -> Indices:
    """The positions of up to `count` draws without replacement, in order: the first to arrive in a race."""
    arrivals = random.standard_exponential(len(weights)) / weights
    first = np.argpartition(arrivals, count)[:count] if count < len(weights) else np.arange(len(weights))
    return first[arrivals[first].argsort(kind="stable")]


def _extended(
    gram: LandmarkGram, rows: Indices, features: Array, diagonal: Vector, guide: Guide | None
) -> LandmarkGram:
    """`gram` with these rows as landmarks too, less any that the others explain."""
    scale = 1 / np.sqrt(diagonal)
    unexplained = (gram.source.entries(rows, rows) - features @ features.T) * scale * scale[:, None]
    factor, order, rank, _ = dpstrf(unexplained, tol=EXPLAINED, lower=True)
    if not rank:
        return gram
    kept = order[:rank] - 1
    inverse = solve_triangular(factor[:rank, :rank], np.diag(scale[kept]), lower=True)
    if guide:
        guide.learn(rows[kept], features[kept], inverse)
    earlier = -inverse @ (features[kept] @ gram.whitening)
    whitening = np.block([[gram.whitening, np.zeros((gram.rank, rank))], [earlier, inverse]])
    return LandmarkGram(gram.source, np.append(gram.landmarks, rows[kept]), whitening, gram.memory)
