"""Rolling-window features for sensors: a small shift that lasts, or a change in noise, is plain over several rows."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.scaling import Scaling

# A rolling spread is a noisy statistic with a long tail, so it counts for this much beside a rolling mean.
SPREAD_WEIGHT = 0.5
# A sensor's correlation from one window to the next is taken to be at most this, so that none is ignored.
MOST_PERSISTENT = 0.99
# Without a window, wandering is judged on means of this many rows. Past so many windows, it matters less and less.
USUAL_LENGTH, FEW_WINDOWS = 10, 40
# Rolling through up to this many unwanted rows is quicker than starting again.
BRIDGED = 1000


@dataclass(frozen=True)
class Windows:
    """Adds each number column's mean and standard deviation over the last `length` rows, standardised.

    A `length` of 1 adds nothing. In any case a column and its mean are weighted by its `trust`.
    """

    length: int
    trust: Vector
    centres: Vector
    factors: Vector

    @staticmethod
    def learn(scaling: Scaling, numbers: Array, rows: Indices, length: int) -> "Windows":
        span, width = length if length > 1 else USUAL_LENGTH, numbers.shape[1]
        statistics = _statistics(scaling, numbers, rows, span)
        centres, spreads = statistics.mean(axis=0), statistics.std(axis=0)
        # A column that is constant has had its scale set already.
        factors = 1 / np.where(spreads > 1e-6, spreads, 1.0)
        trust = np.where(spreads[:width] > 1e-6, _trust((statistics * factors)[:, :width], rows, span), 1.0)
        return Windows(length, trust, centres, factors)

    def weights(self, width: int) -> Vector:
        """For `width` encoded columns, and those that `extend` adds."""
        added = [self.trust, np.full(len(self.trust), SPREAD_WEIGHT)] * (self.length > 1)
        return np.concatenate([self.trust, np.ones(width - len(self.trust)), *added])

    def extend(self, encoded: Array, scaling: Scaling, numbers: Array, rows: Indices) -> Array:
        """`encoded`, which are these `rows` of `numbers`, with their windows' statistics."""
        weights = self.weights(encoded.shape[1])
        if self.length == 1:
            return encoded * weights
        statistics = (_statistics(scaling, numbers, rows, self.length) - self.centres) * self.factors
        # A window that is not yet full is noisier, so it is drawn in by as much.
        statistics *= np.sqrt(np.minimum(rows / (self.length - 1), 1.0))[:, None]
        return np.hstack([encoded, statistics]) * weights


def _trust(means: Array, rows: Indices, length: int) -> Vector:
    """A sensor that wanders has shown only part of its normal range, and so a change in it counts for less.

    With a correlation ρ from one window to the next, the variance of their mean is (1 + ρ) / (1 − ρ) times as large.
    """
    later = np.flatnonzero(np.isin(rows - length, rows))
    if not len(later):
        return np.ones(means.shape[1])
    changes = means[later] - means[rows.searchsorted(rows[later] - length)]
    correlation = np.clip(1 - (changes**2).mean(axis=0) / 2, 0.0, MOST_PERSISTENT)
    return 1 / np.sqrt(1 + 2 * correlation / (1 - correlation) * min(FEW_WINDOWS * length / len(rows), 1.0))


def _statistics(scaling: Scaling, numbers: Array, rows: Indices, length: int) -> Array:
    """The means, then the standard deviations, of the scaled numbers in the window that ends at each of `rows`."""
    parts = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > length + BRIDGED) + 1):
        start = max(run[0] - length + 1, 0)
        values = scaling.apply(numbers[start : run[-1] + 1])[:, : numbers.shape[1]]
        filled = np.minimum(run + 1, length)[:, None] / length
        mean, square = (
            uniform_filter1d(power, length, axis=0, mode="constant", origin=(length - 1) // 2)[run - start] / filled
            for power in (values, values**2)
        )
        parts.append(np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0.0))]))
    return np.vstack(parts)
