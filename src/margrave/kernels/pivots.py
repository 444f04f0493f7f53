"""Choosing landmarks by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022).

Each landmark is drawn in proportion to how much of a row's K(x, x) those before it leave unexplained. They are
drawn a batch at a time, each batch from a fresh pool of rows, so the cost does not depend on the number of rows.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.lanes import padded
from margrave.kernels.gram import Gram
from margrave.kernels.landmarks import LandmarkGram
from margrave.runtime.blas import single_threaded_blas

# A batch adds this share of the landmarks, from a pool that is so many times its size, or at least so large.
BATCH, POOL, LEAST_POOL = 1 / 16, 8, 512
# A row that has under this share of its K(x, x) unexplained adds only rounding.
EXPLAINED = 1e-10
# Pools that add no landmark, after which the matrix is taken to have no more rank.
BARREN = 8


@single_threaded_blas()
def landmark_gram(source: Gram, weights: Vector, most: int, memory: int) -> LandmarkGram:
    """`source` through at most so many of the rows, drawn by their weights. Fewer, if they explain all the rest."""
    random, diagonal = np.random.default_rng(0), source.diagonal()
    rows = weights.nonzero()[0]
    batch = int(BATCH * min(most, len(rows))) + 1
    size = max(POOL * batch, LEAST_POOL)
    queue = rows[_drawn(weights[rows], 32 * size, random)]
    gram, barren = LandmarkGram(source, queue[:0], np.empty((0, 0)), memory), 0
    while gram.rank < most and len(queue) and barren < BARREN:
        pool, queue = queue[:size], queue[size:]
        features = gram.features(pool)
        residuals = diagonal[pool] - np.einsum("ij,ij->i", features, features)
        open_ = np.flatnonzero(residuals > EXPLAINED * np.abs(diagonal[pool]))
        before = gram.rank
        if len(open_):
            # The cap keeps landmarks off outliers, each of which would explain only itself.
            chances = np.minimum(residuals[open_], np.median(residuals[open_]))
            drawn = open_[_drawn(chances, min(batch, most - gram.rank), random)]
            queue = np.append(queue, pool[np.setdiff1d(open_, drawn)])
            gram = _extended(gram, pool[drawn], features[drawn], diagonal[pool[drawn]])
        barren += gram.rank == before
    if not gram.rank:
        raise ValueError(
            "n_landmarks needs rows whose K(x, x) is positive, and there are none. Check X for rows of zeros, "
            "raise coef0, or leave n_landmarks unset."
        )
    return gram.holding(np.arange(len(weights)))


def _drawn(weights: Vector, count: int, random: np.random.Generator) -> Indices:
    """The positions of up to `count` draws without replacement, in order: the first to arrive in a race."""
    arrivals = random.standard_exponential(len(weights)) / weights
    first = np.argpartition(arrivals, count)[:count] if count < len(weights) else np.arange(len(weights))
    return first[arrivals[first].argsort(kind="stable")]


def _extended(gram: LandmarkGram, rows: Indices, features: Array, diagonal: Vector) -> LandmarkGram:
    """`gram` with these rows as landmarks too, less any that the others explain."""
    values, scale = np.empty((len(rows), padded(len(rows)))), 1 / np.sqrt(diagonal)
    gram.source.block(np.resize(rows, values.shape[1]), rows, values)
    unexplained = (values[:, : len(rows)] - features @ features.T) * scale * scale[:, None]
    factor, order, rank, _ = dpstrf(unexplained, tol=EXPLAINED, lower=True)
    kept = order[:rank] - 1
    if not rank:
        return gram
    inverse = solve_triangular(factor[:rank, :rank], np.diag(scale[kept]), lower=True)
    earlier = -inverse @ (features[kept] @ gram.whitening)
    whitening = np.block([[gram.whitening, np.zeros((gram.rank, rank))], [earlier, inverse]])
    return LandmarkGram(gram.source, np.append(gram.landmarks, rows[kept]), whitening, gram.memory)
