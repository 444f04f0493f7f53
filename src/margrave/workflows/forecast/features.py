"""What an SVR sees of the past and the calendar: lags, rolling means and Fourier terms."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.features.lags import filtered

# The most single lags, and how many values of the series each one needs.
MAX_LAGS = 6
VALUES_PER_LAG = 15
# The mean ages of the rolling means, whose weights fall off exponentially and end at four times that age.
AGES = (2, 6, 18, 54)
# For each mean over earlier cycles of a season, the weight of a cycle relative to the one after it.
SEASON_DECAYS = (0.0, 0.5, 0.9)
MAX_CYCLES = 8
# The shortest rolling means are also taken at earlier cycles: one, and another for every `VALUES_PER_COMPARISON`.
VALUES_PER_COMPARISON = 700
# No lag is longer than this. A longer season has Fourier terms alone.
MAX_LAG = 21_000
# The pairs of Fourier terms of the shortest season, and of each longer one.
HARMONICS = 12
LONG_HARMONICS = 6
# A feature that explains nothing alone may still matter with others, and gets this share of the best one's weight.
MIN_RELEVANCE = 0.02
# Filters are applied to blocks of this many steps at once.
BLOCK = 32


@dataclass(frozen=True)
class Filters:
    """Weighted sums of earlier values: `weights` has a row for each of `lags`, and a column for each feature."""

    lags: Indices
    weights: Array

    @staticmethod
    def of(count: int, seasons: tuple[float, ...]) -> "Filters":
        """As many as `count` values can support."""
        singles = [_single_lag(lag) for lag in range(1, min(ceil(count / VALUES_PER_LAG), MAX_LAGS) + 1)]
        means = [_rolling_mean(age) for age in AGES if age == AGES[0] or 4 * age <= count]
        filters, compared = singles + means, [singles[0], *means[: 1 + count // VALUES_PER_COMPARISON][:3]]
        for season in seasons:
            if (cycles := min(int((count - 2) / season), int(MAX_LAG / season), MAX_CYCLES)) < 1:
                continue
            for decay in SEASON_DECAYS[:cycles]:
                earlier = _seasonal_mean(season, decay, cycles)
                # How the last few values compare with those of earlier cycles says how this cycle is going.
                filters += [earlier, *(np.convolve(earlier, one) for one in compared)]
        weights = np.zeros((max(map(len, filters)), len(filters)))
        for column, one in zip(weights.T, filters, strict=True):
            column[: len(one)] = one
        lags = np.flatnonzero(weights.any(axis=1))
        return Filters(lags, weights[lags])

    @property
    def max_lag(self) -> int:
        return int(self.lags[-1])

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def _taps(self) -> tuple[Indices, Indices, Vector]:
        rows, features = np.nonzero(self.weights)
        return self.lags[rows], features.copy(), self.weights[rows, features]

    def at(self, values: Vector, steps: Indices) -> Array:
        """A row of features for each of these steps. `values` has `max_lag` entries before step 0."""
        blocks, own = np.unique(steps // BLOCK, return_inverse=True)
        padded = np.concatenate([values, np.zeros(BLOCK)])
        sums = filtered(padded, self.max_lag + BLOCK * blocks, BLOCK, self._taps, self.width)
        return sums[own, :, steps % BLOCK]

    def across(self, values: Array, now: int) -> Array:
        """A row of features for each column of `values`, from its rows before `now`."""
        (lags, features, weights), paths = self._taps, values.shape[1]
        taps = lags * paths, features, weights
        return filtered(values.ravel(), np.array([now * paths]), paths, taps, self.width)[0].T


NO_FILTERS = Filters(np.ones(1, np.intp), np.ones((1, 0)))


def _single_lag(lag: int) -> Array:
    return np.eye(1, lag + 1, lag)[0]


def _rolling_mean(age: int) -> Array:
    return np.r_[0.0, (1 - 1 / (age + 1)) ** np.arange(4 * age) / (age + 1)]


def _seasonal_mean(season: float, decay: float, cycles: int) -> Array:
    """A season that is no whole number of steps shares each cycle's weight between the two nearest."""
    shares = decay ** np.arange(cycles if decay else 1)
    lags, parts = np.divmod(season * np.arange(1, len(shares) + 1), 1)
    weights = np.r_[shares * (1 - parts), shares * parts] / shares.sum()
    return np.bincount(np.r_[lags, lags + 1].astype(np.intp), weights)


def fourier_terms(steps: Indices, seasons: tuple[float, ...]) -> Array:
    """Sines and cosines, along a new last axis."""
    waves = [np.empty((*steps.shape, 0), complex)]
    for at, season in enumerate(seasons):
        count = min(int(season / 2), LONG_HARMONICS if at else HARMONICS)
        waves.append(np.exp(2j * np.pi * (steps[..., None] / season % 1)).repeat(count, axis=-1).cumprod(axis=-1))
    return np.concatenate([wave.imag for wave in waves] + [wave.real for wave in waves], axis=-1)


def relevance(rows: Array, targets: Vector) -> Vector:
    """A weight for each feature, by how much a cubic in it explains. An RBF kernel is blunted by irrelevant features.

    The squares sum to 1.
    """
    columns = ((rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-6)).T
    powers = np.stack([columns, square := columns * columns, square * columns], axis=1)
    powers -= powers.mean(axis=2, keepdims=True)
    moments = powers @ targets
    fits = np.linalg.solve(powers @ powers.swapaxes(1, 2) + 1e-6 * len(rows) * np.eye(3), moments[..., None])
    explained = np.einsum("ij,ij->i", fits[..., 0], moments)
    weights = explained + MIN_RELEVANCE * explained.max() + 1e-300
    return np.sqrt(weights / weights.sum())


def differenced(values: Array, lags: tuple[int, ...]) -> Array:
    """Differences down the first axis. Those that have no earlier value are left out, so the result is shorter."""
    for lag in lags:
        values = values[lag:] - values[:-lag]
    return values
