"""The weighted mean and variance of each column."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.support.rows import add_moments
from margrave.matrices.rows import features_in_use, flat, renumbered
from margrave.runtime.cluster import ShardedRows


@dataclass(frozen=True)
class Moments:
    """The weighted mean and variance of each column in `columns`. Any other column is all zero."""

    columns: Array
    mean: Vector
    variance: Vector
    width: int

    @property
    def overall_variance(self) -> float:
        """The variance of all entries together, which `gamma="scale"` is made from."""
        level = self.mean.sum() / self.width
        between = ((self.mean - level) ** 2).sum() + (self.width - len(self.mean)) * level**2
        return float((self.variance.sum() + between) / self.width)


def moments(X: Rows, weights: Vector) -> Moments:
    """Column moments in one pass, measured from one of the rows so that a large offset costs no digits."""
    if isinstance(X, ShardedRows):
        rows = np.flatnonzero(weights)
        return _pooled(X.shards.gather_rows(_moments_of, X.shards.select(rows), values=weights[rows]))
    width, features = X.shape[1], features_in_use(X)
    X = renumbered(X, features)
    values, indices, starts = flat(X)
    origin, row = np.zeros(X.shape[1]), weights.argmax()
    entries = slice(starts[row], starts[row + 1])
    origin[slice(None) if indices is None else indices[entries]] = values[entries]
    present, first, second = sums = np.zeros((3, X.shape[1]))
    add_moments(values, indices, starts, read_only(weights), origin, sums)
    weight = weights.sum()
    absent = 0.0 if indices is None else np.where(weight - present > 1e-12 * weight, weight - present, 0.0)
    shift = (first - absent * origin) / weight
    variance = np.maximum((second + absent * origin * origin) / weight - shift**2, 0.0)
    return Moments(np.arange(width) if features is None else np.append(features, -1), origin + shift, variance, width)


def _moments_of(X: Rows, rows: Indices, weights: Vector) -> tuple[float, Moments]:
    return weights.sum(), moments(X, np.bincount(rows, weights, X.shape[0]).astype(float))


def _pooled(parts: list[tuple[float, Moments]]) -> Moments:
    """The moments of several sets of rows together, given each one's weight."""
    columns = np.unique(np.concatenate([part.columns for _, part in parts]))
    means, variances = np.zeros((2, len(parts), len(columns)))
    for mean, variance, (_, part) in zip(means, variances, parts, strict=True):
        places = columns.searchsorted(part.columns)
        mean[places], variance[places] = part.mean, part.variance
    shares = np.array([weight for weight, _ in parts]) / sum(weight for weight, _ in parts)
    mean = means[0] + shares @ (means - means[0])
    return Moments(columns, mean, shares @ (variances + (means - mean) ** 2), parts[0][1].width)
