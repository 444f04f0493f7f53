"""What a stream has shown of its columns, and the coordinates in which that makes steps effective.

Rows are centred as far as that is free. A few dense columns that are nearly dependent are turned to their principal
axes, which leaves the penalty as it is.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.linear.pegasos import centre_entries, pool_moments
from margrave.compiled.support.rows import add_moments
from margrave.matrices.design.base import Design
from margrave.matrices.rows import flat, less

SAMPLE, SETTLED = 1024, 8192  # The rows of a chunk that the moments read, and the most in all.
_NARROW = 64  # Turning a row costs the square of its width, so wider rows stay as they are.
_FLAT = (1e-10, 0.02)  # An eigenvalue of the correlations in this range marks a slow direction; below, an empty one.


@dataclass(frozen=True)
class Frame:
    """A chunk in the coordinates where the steps are taken: along `axes`, if any. `scales` are their mean squares."""

    design: Design
    scales: Vector
    axes: Array | None

    def piece(self, rows: Indices) -> tuple[Design, Indices]:
        """A design that holds these rows, and their places in it."""
        X, places = self.design.X, rows
        if self.axes is None:
            return self.design, places
        if len(rows) < len(X):
            X, places = X.take(rows, axis=0), np.arange(len(rows))
        turned = (X - self.design.centre) @ self.axes
        return replace(self.design, X=turned, centre=np.zeros(len(self.axes))), places

    def enter(self, planes: Array) -> None:
        """Turn a stack of hyperplanes, each ending in its intercept, into weights in these coordinates, in place."""
        planes[..., -1] = self.design.last_weight(planes[..., :-1], planes[..., -1])
        if self.axes is not None:
            planes[..., :-1] = planes[..., :-1] @ self.axes

    def leave(self, weights: Array) -> None:
        """The inverse of `enter`."""
        if self.axes is not None:
            weights[..., :-1] = weights[..., :-1] @ self.axes.T
        weights[..., -1] = self.design.hyperplane(weights)[1]


@dataclass(frozen=True)
class Columns:
    """The mean and variance of each column over `count` rows. Both have a last entry for the intercept.

    `covariance` is kept while the rows are dense and narrow.
    """

    count: int
    mean: Vector
    variance: Vector
    covariance: Array | None
    _coordinates: dict[Any, Any] = field(default_factory=dict, init=False)  # For each form that chunks have had.

    @staticmethod
    def of_width(width: int) -> "Columns":
        covariance = np.zeros((width, width)) if width <= _NARROW else None
        return Columns(0, np.zeros(width + 1), np.zeros(width + 1), covariance)

    def with_rows(self, X: Rows) -> "Columns":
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
        return Columns(total, sums[1], sums[2], covariance)

    def frame(self, X: Rows, intercept_scaling: float | None) -> Frame:
        """The intercept is as `Design.of` takes it."""
        dense, free = isinstance(X, np.ndarray), intercept_scaling is None
        constant = 1.0 if intercept_scaling is None else float(intercept_scaling)
        if (form := (dense, X.dtype, intercept_scaling)) not in self._coordinates:
            centre = self._centre(dense, X.dtype) if free else np.zeros(X.shape[1])
            axes, squares = self._axes(centre, dense)
            self._coordinates[form] = centre, not dense and centre.any(), np.append(squares, constant**2), axes
        centre, shifted, scales, axes = self._coordinates[form]
        design = Design(X, centre, constant, free)
        return Frame(_centred(design) if shifted else design, scales, axes)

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
        """The axes to turn to, if any, and the mean square along each."""
        offset = self.mean[:-1] - centre
        if dense and self.covariance is not None and self.count >= 4 * len(self.mean):
            turned = _principal(self.covariance + offset * offset[:, None])
            if turned:
                return turned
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
    if not ((spectrum > _FLAT[0]) & (spectrum < _FLAT[1])).any():
        return None
    order = np.argsort(-squares)  # With the large columns first, the small ones keep their digits.
    axes = np.linalg.eigh(products[np.ix_(order, order)])[1][np.argsort(order)]
    return axes, np.maximum(((products @ axes) * axes).sum(axis=0), _FLAT[0] * squares @ axes**2)
