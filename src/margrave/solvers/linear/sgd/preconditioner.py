"""The running moments of a stream's columns, and the preconditioner that they give the steps.

Rows are centred where that keeps them sparse. A few dense columns that are nearly collinear are rotated to their
principal axes, which leaves the penalty as it is.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.linear.pegasos import centre_entries, pool_moments
from margrave.compiled.support.rows import add_moments
from margrave.matrices.design.base import Design
from margrave.matrices.design.hyperplanes import hyperplane, intercept_weight
from margrave.matrices.rows import flat, less

SAMPLE = 1024  # The rows of a chunk that the moments read.
MAX_SAMPLED = 8192  # The moments stop changing after this number of rows.
_NARROW = 64  # Rotating a row costs the square of its width, so wider rows are not rotated.
_SMALL_EIGENVALUE = 0.02  # A smaller eigenvalue of the correlations marks a direction in which steps are slow.
_ZERO_EIGENVALUE = 1e-10  # A smaller one marks a direction that the rows do not span.


@dataclass(frozen=True)
class Preconditioned:
    """A chunk in the coordinates where the steps are taken: along `axes`, if any. `scales` are their mean squares."""

    design: Design
    scales: Vector
    axes: Array | None

    def rotated_rows(self, rows: Indices) -> tuple[Design, Indices]:
        """A design that holds these rows, and their places in it."""
        X, places = self.design.X, rows
        if self.axes is None:
            return self.design, places
        if len(rows) < len(X):
            X, places = X.take(rows, axis=0), np.arange(len(rows))
        rotated = (X - self.design.centre) @ self.axes
        return replace(self.design, X=rotated, centre=np.zeros(len(self.axes))), places

    def transform(self, planes: Array) -> None:
        """Turn a stack of hyperplanes, each ending in its intercept, into weights in these coordinates, in place."""
        planes[..., -1] = intercept_weight(self.design, planes[..., :-1], planes[..., -1])
        if self.axes is not None:
            planes[..., :-1] = planes[..., :-1] @ self.axes

    def inverse_transform(self, weights: Array) -> None:
        """The inverse of `transform`."""
        if self.axes is not None:
            weights[..., :-1] = weights[..., :-1] @ self.axes.T
        weights[..., -1] = hyperplane(self.design, weights)[1]


@dataclass(frozen=True)
class ColumnMoments:
    """The mean and variance of each column over `count` rows. Both have a last entry for the intercept.

    `covariance` is kept while the rows are dense and narrow.
    """

    count: int
    mean: Vector
    variance: Vector
    covariance: Array | None
    _coordinates: dict[Any, Any] = field(default_factory=dict, init=False)  # For each form that chunks have had.

    @staticmethod
    def of_width(width: int) -> "ColumnMoments":
        covariance = np.zeros((width, width)) if width <= _NARROW else None
        return ColumnMoments(0, np.zeros(width + 1), np.zeros(width + 1), covariance)

    def with_rows(self, X: Rows) -> "ColumnMoments":
        dense, step = isinstance(X, np.ndarray), -(-X.shape[0] // SAMPLE)
        sample = X if step == 1 else np.ascontiguousarray(X[::step]) if dense else X[::step]
        (values, indices, starts), count, origin = flat(sample), sample.shape[0], self.mean
        if not self.count:  # Measuring from one of the rows keeps the digits of distant columns.
            origin = np.zeros(len(origin))
            origin[slice(-1) if indices is None else indices[: starts[1]]] = values[: starts[1]]
        sums, total, covariance = np.zeros((3, len(origin))), self.count + count, None
        add_moments(values, indices, starts, read_only(np.ones(count)), origin, sums)
        pool_moments(sums, count, origin, self.variance, self.count)
        if self.covariance is not None and dense:
            centred, shift = sample - origin[:-1], (sums[1] - origin)[:-1]
            covariance = (self.count * self.covariance + centred.T @ centred) / total - shift * shift[:, None]
        return ColumnMoments(total, sums[1], sums[2], covariance)

    def precondition(self, X: Rows, intercept_scaling: float | None) -> Preconditioned:
        """A chunk in the coordinates of the steps. `intercept_scaling` is as `Design.of` takes it."""
        dense, free = isinstance(X, np.ndarray), intercept_scaling is None
        constant = 1.0 if intercept_scaling is None else float(intercept_scaling)
        if (form := (dense, X.dtype, intercept_scaling)) not in self._coordinates:
            centre = self._centre(dense, X.dtype) if free else np.zeros(X.shape[1])
            axes, squares = self._axes(centre, dense)
            self._coordinates[form] = centre, not dense and centre.any(), np.append(squares, constant**2), axes
        centre, shifted, scales, axes = self._coordinates[form]
        design = Design(X, centre, constant, free)
        return Preconditioned(_centred(design) if shifted else design, scales, axes)

    def _centre(self, dense: bool, dtype: Any) -> Vector:
        """Centring fills a sparse column, so it is kept for those far from zero, which are full already."""
        mean = self.mean[:-1]
        if dense:
            return mean
        centre, distant = np.zeros(len(mean)), np.flatnonzero(mean**2 > 64 * self.variance[:-1])
        if self.count > 16:
            centre[distant] = mean[distant].astype(dtype)
        return centre

    def _axes(self, centre: Vector, dense: bool) -> tuple[Array | None, Vector]:
        """The axes to rotate to, if any, and the mean square along each."""
        offset = self.mean[:-1] - centre
        if dense and self.covariance is not None and self.count >= 4 * len(self.mean):
            rotated = _principal(self.covariance + offset * offset[:, None])
            if rotated:
                return rotated
        # The variance of two or three rows can be far too small.
        return None, (self.variance[:-1] + offset**2) * (1 + (4 / self.count) ** 6)


def _centred(design: Design) -> Design:
    """Sparse rows less their centre. Where its columns have no gaps, as is usual, only the values are new."""
    X, (_, _, indices, indptr) = copy(design.X), design.rows
    X.data = X.data.copy()
    full = centre_entries(X.data, indices, indptr, np.flatnonzero(design.centre != 0), design.centre)
    return replace(design, X=X if full else less(design.X, design.centre))


def _principal(products: Array) -> tuple[Array, Vector] | None:
    """The principal axes and the mean square along each, if scaling the columns would leave a slow direction."""
    squares = products.diagonal()
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    if not np.isfinite(products).all():
        return None
    spectrum = np.linalg.eigvalsh(products / (sizes * sizes[:, None]))
    if not ((spectrum > _ZERO_EIGENVALUE) & (spectrum < _SMALL_EIGENVALUE)).any():
        return None
    order = np.argsort(-squares)  # With the large columns first, the small ones keep their digits.
    axes = np.linalg.eigh(products[np.ix_(order, order)])[1][np.argsort(order)]
    return axes, np.maximum(((products @ axes) * axes).sum(axis=0), _ZERO_EIGENVALUE * squares @ axes**2)
