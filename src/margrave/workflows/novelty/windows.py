"""Rolling-window features for sensors: a small shift that lasts, or a change in noise, is plain over several rows."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.encoding import Scaling

# A rolling spread is a noisy statistic with a long tail, so it counts for this much beside a rolling mean.
SPREAD_WEIGHT = 0.5
# A sensor's correlation from one window to the next is taken to be at most this, so that none is ignored.
MOST_PERSISTENT = 0.99


@dataclass(frozen=True)
class Windows:
    """Adds each number column's mean and standard deviation over the last `length` rows, standardised.

    A sensor that wanders has shown only part of its normal range. With a correlation ρ between one window and the
    next, n windows tell as much as n (1 − ρ) / (1 + ρ) independent ones, and its `trust` is the root of that share.
    """

    length: int
    trust: Vector
    centres: Vector
    factors: Vector

    @staticmethod
    def learn(scaling: Scaling, numbers: Array, rows: Indices, length: int) -> "Windows":
        statistics, width = _statistics(scaling, numbers, rows, length), numbers.shape[1]
        centres, spreads = statistics.mean(axis=0), statistics.std(axis=0)
        # A column that is constant has had its scale set already.
        factors = 1 / np.where(spreads > 1e-6, spreads, 1.0)
        means = ((statistics - centres) * factors)[:, :width]
        later = np.flatnonzero(np.isin(rows - length, rows))
        changes = ((means[later] - means[rows.searchsorted(rows[later] - length)]) ** 2).sum(axis=0)
        correlation = np.clip(1 - changes / max(2 * len(later), 1), 0.0, MOST_PERSISTENT)
        trust = np.where((spreads[:width] > 1e-6) & (len(later) > 0), np.sqrt((1 - correlation) / (1 + correlation)), 1)
        return Windows(length, trust, centres, factors * np.r_[trust, np.full(width, SPREAD_WEIGHT)])

    def extend(self, encoded: Array, scaling: Scaling, numbers: Array, rows: Indices) -> Array:
        """`encoded`, which are these `rows` of `numbers`, with their windows' statistics."""
        statistics = (_statistics(scaling, numbers, rows, self.length) - self.centres) * self.factors
        # A window that is not yet full is noisier, so it is drawn in by as much.
        statistics *= np.sqrt(np.minimum(rows / (self.length - 1), 1.0))[:, None]
        width = len(self.trust)
        return np.hstack([encoded[:, :width] * self.trust, encoded[:, width:], statistics])


def _statistics(scaling: Scaling, numbers: Array, rows: Indices, length: int) -> Array:
    """The means, then the standard deviations, of the scaled numbers in the window that ends at each of `rows`."""
    parts = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > length) + 1):
        start = max(run[0] - length + 1, 0)
        values = scaling.apply(numbers[start : run[-1] + 1])[:, : numbers.shape[1]]
        filled = np.minimum(run + 1, length)[:, None] / length
        mean, square = (
            uniform_filter1d(power, length, axis=0, mode="constant", origin=(length - 1) // 2)[run - start] / filled
            for power in (values, values**2)
        )
        parts.append(np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0.0))]))
    return np.vstack(parts)
