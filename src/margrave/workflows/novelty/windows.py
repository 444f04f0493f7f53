"""Rolling-window features for sensors: a small shift that lasts, or a change in noise, is plain over several rows."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.scaling import Scaling

# A rolling spread is a noisy statistic with a long tail, so it has this weight relative to a rolling mean.
SPREAD_WEIGHT = 0.5
# Rolling through up to this many unwanted rows is quicker than starting again.
MAX_SKIPPED = 1000


@dataclass(frozen=True)
class Windows:
    """Adds each number column's mean and standard deviation over the last `length` rows, standardised.

    A `length` of 1 adds nothing. In any case a column and its mean have its entry of `sensor_weights`.
    """

    length: int
    sensor_weights: Vector
    centres: Vector
    factors: Vector

    @staticmethod
    def learn(scaling: Scaling, numbers: Array, rows: Indices, length: int, sensor_weights: Vector) -> "Windows":
        statistics = _statistics(scaling, numbers, rows, length)
        centres, spreads = statistics.mean(axis=0), statistics.std(axis=0)
        # A column that is constant has had its scale set already.
        return Windows(length, sensor_weights, centres, 1 / np.where(spreads > 1e-6, spreads, 1.0))

    def weights(self, width: int) -> Vector:
        """For `width` encoded columns, and those that `extend` adds."""
        added = [self.sensor_weights, np.full(len(self.sensor_weights), SPREAD_WEIGHT)] * (self.length > 1)
        return np.concatenate([self.sensor_weights, np.ones(width - len(self.sensor_weights)), *added])

    def extend(self, encoded: Array, scaling: Scaling, numbers: Array, rows: Indices) -> Array:
        """`encoded`, which are these `rows` of `numbers`, with their windows' statistics."""
        weights = self.weights(encoded.shape[1])
        if self.length == 1:
            return encoded * weights
        statistics = (_statistics(scaling, numbers, rows, self.length) - self.centres) * self.factors
        # A window that is not yet full is noisier, so it is shrunk by as much.
        statistics *= np.sqrt(np.minimum(rows / (self.length - 1), 1.0))[:, None]
        return np.hstack([encoded, statistics]) * weights


def _statistics(scaling: Scaling, numbers: Array, rows: Indices, length: int) -> Array:
    """The means, then the standard deviations, of the scaled numbers in the window that ends at each of `rows`."""
    parts = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > length + MAX_SKIPPED) + 1):
        start = max(run[0] - length + 1, 0)
        values = scaling.apply(numbers[start : run[-1] + 1])[:, : numbers.shape[1]]
        filled = np.minimum(run + 1, length)[:, None] / length
        mean, square = (
            uniform_filter1d(power, length, axis=0, mode="constant", origin=(length - 1) // 2)[run - start] / filled
            for power in (values, values**2)
        )
        parts.append(np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0.0))]))
    return np.vstack(parts)
