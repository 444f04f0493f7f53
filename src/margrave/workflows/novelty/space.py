"""The space in which a detector measures distance, and the way back from it to the table's columns."""

from collections import Counter
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from margrave.arrays import Array, Indices, Vector, dense
from margrave.workflows.novelty.windows import Windows
from margrave.workflows.tables.cells import GAP
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.schema import Readings

# More dimensions than this are reduced to at most as many, with `ROWS_PER_DIMENSION` rows for each.
MAX_DIMENSIONS = 32
ROWS_PER_DIMENSION = 10
# Whitening adds this share of the mean variance to each direction's, so that it does not blow up rounding.
RIDGE = 0.05
# Window features overlap by design, and get a larger share.
WINDOW_RIDGE = 1.0
# What never varies in normal rows has no spread to scale by. A change of its own size counts as this many spreads.
CONSTANT_SCALE = 100.0
# Rows are encoded in batches of about this many cells.
BATCH_CELLS = 1 << 20


@dataclass(frozen=True)
class Projection:
    """Whitens along the principal axes, so that a broken correlation stands out.

    Where axes are left out, the length of what they held is one more coordinate.
    """

    centre: Vector
    axes: Array
    factors: Vector
    remainder_centre: float = 0.0
    remainder_factor: float = 0.0

    @staticmethod
    def learn(rows: Array, ridge: float, lost_variance: Vector, most: int) -> "Projection":
        """If there are over `MAX_DIMENSIONS` columns, at most `most` axes are kept.

        `lost_variance` is what each column lost by being weighted down, which whitening must not give back.
        """
        centre, (count, width) = rows.mean(axis=0), rows.shape
        rows = rows - centre
        total = float(np.einsum("ij,ij", rows, rows)) / count or 1.0
        added = ridge * total / width + lost_variance
        if width <= MAX_DIMENSIONS:
            variances, axes = np.linalg.eigh(rows.T @ rows / count + np.diag(added))
            return Projection(centre, axes, 1 / np.sqrt(variances))
        _, sizes, axes = randomized_svd(rows, most, n_iter=2, random_state=0)
        variances = sizes**2 / count
        # An axis that noise could give, by the Marchenko-Pastur law, fits the training rows and not fresh ones.
        noise = (total - variances.cumsum() + variances) / (width - np.arange(len(variances)))
        kept = max(int(np.cumprod(variances > noise * (1 + sqrt(width / count)) ** 2).sum()), 1)
        axes, factors = axes[:kept].T.copy(), 1 / np.sqrt(variances[:kept] + axes[:kept] ** 2 @ added)
        lengths = np.linalg.norm(rows - rows @ axes @ axes.T, axis=1)
        # In many dimensions the lengths hardly differ, and a new row's is a little longer than a training row's.
        spread = max(lengths.std(), lengths.mean() / 10, sqrt(total) / 1000)
        return Projection(centre, axes, factors, float(lengths.mean()), sqrt(max(len(factors) / 4, 1)) / spread)

    def apply(self, rows: Array) -> Array:
        along = (rows := rows - self.centre) @ self.axes
        points = along * self.factors
        if self.remainder_factor:
            lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows) - np.einsum("ij,ij->i", along, along), 0))
            points = np.column_stack([points, (lengths - self.remainder_centre) * self.remainder_factor])
        # An axis along which nothing varies holds only rounding, which would differ from one call to the next.
        return np.where(np.abs(points) < 1e-10, 0.0, points)

    def contributions(self, rows: Array, offsets: Array) -> Array:
        """The squared length of each of `offsets`, which lead to the projected `rows`, shared among their columns."""
        shares = (offsets[:, : len(self.factors)] @ self.axes.T) ** 2
        if self.remainder_factor:
            rest = (rows - self.centre - (rows - self.centre) @ self.axes @ self.axes.T) ** 2
            shares += offsets[:, -1:] ** 2 * rest / np.maximum(rest.sum(axis=1, keepdims=True), 1e-300)
        return shares


@dataclass(frozen=True)
class NoveltyEncoding:
    """A table's encoding, changed so that what never varies in normal rows is still watched.

    `closed` has the positions of the category columns in which a new value is an alert.
    """

    encoding: Encoding
    closed: tuple[int, ...]

    @staticmethod
    def learn(readings: Readings, constants: tuple[int, ...], closed: tuple[int, ...]) -> "NoveltyEncoding":
        """Any change in the number columns `constants` is an alert. Other constants get a typical scale."""
        encoding = Encoding.learn(readings, asinh=True, clip=False)
        scaling, fixed = encoding.scaling, list(constants)
        varying = scaling.factors[scaling.factors > 0]
        factors = np.where(scaling.factors > 0, scaling.factors, np.median(varying) if len(varying) else 1.0)
        factors[fixed] = CONSTANT_SCALE / np.where(scaling.fills[fixed] == 0, 1.0, np.abs(scaling.fills[fixed]))
        return NoveltyEncoding(replace(encoding, scaling=replace(scaling, factors=factors)), closed)

    def apply(self, readings: Readings) -> Array:
        rows = self.encoding.apply(readings)
        parts = [dense(rows)]
        for at in self.closed:
            known, factor = {GAP, *self.encoding.levels[at]}, readings.categories[at]
            parts.append(CONSTANT_SCALE * np.array([value not in known for value in factor.values])[factor.codes])
        return np.column_stack(parts) if self.closed else parts[0]

    def sources(self) -> Indices:
        """For each encoded column, the position of its source among the number columns and then the categories."""
        count, sizes = len(self.encoding.scaling.fills), [len(levels) for levels in self.encoding.levels]
        categories = np.r_[np.repeat(np.arange(len(sizes)), sizes), self.closed]
        return np.r_[np.arange(count), self.encoding.scaling.flagged, count + categories].astype(np.intp)


@dataclass(frozen=True)
class FeatureSpace:
    """Everything that is learned from normal rows before the SVM sees them."""

    columns: NoveltyEncoding
    windows: Windows | None
    projection: Projection

    @staticmethod
    def learn(
        columns: NoveltyEncoding, readings: Readings, rows: Indices, window: int, sensor_weights: Vector | None
    ) -> tuple["FeatureSpace", Array]:
        """The space of these `rows`, and their points in it. Only a time series has `sensor_weights`."""
        windows, weights = None, np.ones(len(columns.sources()))
        if sensor_weights is not None:
            windows = Windows.learn(columns.encoding.scaling, readings.numbers, rows, window, sensor_weights)
            weights = windows.weights(len(weights))
        features = _features(columns, windows, readings, rows)
        # Every fold keeps as many axes as the final model, or their scores would not compare.
        most = min(MAX_DIMENSIONS, max(len(readings) // ROWS_PER_DIMENSION, 1))
        ridge, lost_variance = (WINDOW_RIDGE, 0 * weights) if window > 1 else (RIDGE, 1 - weights**2)
        projection = Projection.learn(features, ridge, lost_variance, most)
        return FeatureSpace(columns, windows, projection), projection.apply(features)

    def apply(self, readings: Readings, rows: Indices | None = None) -> Array:
        """The points of all the rows, or of `rows`, which are in order. The others may still fill their windows."""
        batches = self.batches(np.arange(len(readings)) if rows is None else rows)
        features = (_features(self.columns, self.windows, readings, one) for one in batches)
        return np.vstack([*map(self.projection.apply, features)])

    def batches(self, rows: Indices) -> list[Indices]:
        size = BATCH_CELLS // len(self.projection.centre) + 1
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def unseen(self, readings: Readings) -> list[Counter[str]]:
        return self.columns.encoding.unseen(readings)

    def contributions(self, readings: Readings, rows: Indices, offsets: Array) -> Array:
        """The squared length of each row's offset, shared among the number columns and then the categories."""
        shares = self.projection.contributions(_features(self.columns, self.windows, readings, rows), offsets)
        sources = self.columns.sources()
        sources = np.r_[sources, np.arange(shares.shape[1] - len(sources)) % max(readings.numbers.shape[1], 1)]
        return shares @ sparse.csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))


def _features(columns: NoveltyEncoding, windows: Windows | None, readings: Readings, rows: Indices) -> Array:
    encoded = columns.apply(readings[rows])
    return encoded if windows is None else windows.extend(encoded, columns.encoding.scaling, readings.numbers, rows)
