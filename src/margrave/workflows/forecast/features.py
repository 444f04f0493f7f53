"""What an SVR sees of the past and the calendar: lags, rolling means and Fourier terms."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.features.lags import filtered

# Single lags go back at most so far, with this many values of the series for each.
MOST_LAGS, VALUES_A_LAG = 6, 15
# The mean ages of the rolling means, whose weights fall off exponentially and end at four times that age.
AGES = (2, 6, 18, 54)
# Means over earlier turns of a season: the weight of each turn beside the next, and the most turns.
SEASON_DECAYS, MOST_TURNS = (0.0, 0.5, 0.9), 8
# The shortest rolling means are also taken at earlier turns: one, and another for every so many values.
VALUES_A_COMPARISON = 700
# No lag is longer than this. A longer season has Fourier terms alone.
LONGEST_LAG = 21_000
# The Fourier terms of the shortest season, and of each longer one.
HARMONICS, LONG_HARMONICS = 12, 6
# A feature that explains nothing alone may still matter with others, and counts as this share of the best.
IDLE = 0.02
# Filters are applied to stretches of so many steps at once.
STRETCH = 32


@dataclass(frozen=True)
class Filters:
    """Weighted sums of earlier values: `weights` has a row for each of `lags`, and a column for each feature."""

    lags: Indices
    weights: Array

    @staticmethod
    def of(count: int, seasons: tuple[float, ...]) -> "Filters":
        """As many as `count` values can support."""
        singles = [_spike(lag) for lag in range(1, min(ceil(count / VALUES_A_LAG), MOST_LAGS) + 1)]
        means = [_rolling_mean(age) for age in AGES if age == AGES[0] or 4 * age <= count]
        filters, compared = singles + means, [singles[0], *means[: 1 + count // VALUES_A_COMPARISON][:3]]
        for season in seasons:
            if (turns := min(int((count - 2) / season), int(LONGEST_LAG / season), MOST_TURNS)) < 1:
                continue
            for decay in SEASON_DECAYS[:turns]:
                earlier = _seasonal_mean(season, decay, turns)
                # How the last few values compare with those of earlier turns says how this turn is going.
                filters += [earlier, *(np.convolve(earlier, one) for one in compared)]
        weights = np.zeros((max(map(len, filters)), len(filters)))
        for column, one in zip(weights.T, filters, strict=True):
            column[: len(one)] = one
        lags = np.flatnonzero(weights.any(axis=1))
        return Filters(lags, weights[lags])

    @property
    def memory(self) -> int:
        return int(self.lags[-1])

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def _taps(self) -> tuple[Indices, Indices, Vector]:
        rows, features = np.nonzero(self.weights)
        return self.lags[rows], features.copy(), self.weights[rows, features]

    def at(self, values: Vector, steps: Indices) -> Array:
        """A row of features for each of these steps. `values` has a memory's length before step 0."""
        stretches, own = np.unique(steps // STRETCH, return_inverse=True)
        padded = np.concatenate([values, np.zeros(STRETCH)])
        sums = filtered(padded, self.memory + STRETCH * stretches, STRETCH, self._taps, self.width)
        return sums[own, :, steps % STRETCH]

    def across(self, values: Array, now: int) -> Array:
        """A row of features for each column of `values`, from its rows before `now`."""
        (lags, features, weights), paths = self._taps, values.shape[1]
        taps = lags * paths, features, weights
        return filtered(values.ravel(), np.array([now * paths]), paths, taps, self.width)[0].T


NO_FILTERS = Filters(np.ones(1, np.intp), np.ones((1, 0)))


def _spike(lag: int) -> Array:
    return np.eye(1, lag + 1, lag)[0]


def _rolling_mean(age: int) -> Array:
    return np.r_[0.0, (1 - 1 / (age + 1)) ** np.arange(4 * age) / (age + 1)]


def _seasonal_mean(season: float, decay: float, turns: int) -> Array:
    """A season that is no whole number of steps shares each turn's weight between the two nearest."""
    shares = decay ** np.arange(turns if decay else 1)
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
    """A weight for each feature, by how much a cubic in it explains. An RBF kernel is blunted by idle features.

    The squares sum to 1.
    """
    columns = ((rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-6)).T
    powers = np.stack([columns, square := columns * columns, square * columns], axis=1)
    powers -= powers.mean(axis=2, keepdims=True)
    pulls = powers @ targets
    fits = np.linalg.solve(powers @ powers.swapaxes(1, 2) + 1e-6 * len(rows) * np.eye(3), pulls[..., None])
    explained = np.einsum("ij,ij->i", fits[..., 0], pulls)
    weights = explained + IDLE * explained.max() + 1e-300
    return np.sqrt(weights / weights.sum())


def differenced(values: Array, lags: tuple[int, ...]) -> Array:
    """Differences down the first axis. Those that have no earlier value are left out, so the result is shorter."""
    for lag in lags:
        values = values[lag:] - values[:-lag]
    return values
