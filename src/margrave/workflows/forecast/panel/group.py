"""The model of the series that share a calendar: a smoother for each, and a pooled SVR for each class of length."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.forecast.holidays import Holidays
from margrave.workflows.forecast.intervals import extended
from margrave.workflows.forecast.panel.pooling import CLIP, Pool
from margrave.workflows.forecast.panel.smoothing import Seasonality, Smoothers


@dataclass(frozen=True)
class LocalFits:
    """For each window or series: its own smoother, and what it takes to forecast it as a multiple of the index."""

    smoothers: Smoothers
    # Smoothers of the common index up to each distinct end, each series' position among them, and its ratio to it.
    indexes: Smoothers
    index_of: Indices
    ratios: Vector

    def __getitem__(self, rows: Indices) -> "LocalFits":
        return LocalFits(self.smoothers[rows], self.indexes, self.index_of[rows], self.ratios[rows])

    def forecast(self, dated: Array, drivers: Array, horizon: int) -> tuple[Array, Array, Array]:
        """By series and step ahead: the smoothers' forecasts, their standard errors, and the pooled SVR's features.

        `dated` are the regressors that depend on the step alone. The features say how far other forecasts lie from
        the smoothers' mean. The SVR may weigh them differently as the step ahead grows to `horizon`.
        """
        own, index = self.smoothers, self.indexes[self.index_of]
        paths = own.paths(np.concatenate([dated, drivers], axis=2))
        means, deviations = own.mean(paths), own.deviations(dated.shape[1])
        by_index = self.ratios[:, None] * index.mean(index.paths(dated))
        others = np.concatenate([paths, np.where(np.isnan(by_index), means, by_index)[:, None]], axis=1)
        apart = (others - means[:, None]).swapaxes(1, 2)
        driven = drivers - own.means[:, None, dated.shape[2] :]
        features = (np.concatenate([apart, driven], axis=2) / deviations[..., None]).clip(-CLIP, CLIP)
        ahead = np.minimum(np.arange(dated.shape[1]) / horizon, 1.0)[:, None]
        return means, deviations, np.concatenate([features, ahead * features[..., : apart.shape[2]]], axis=2)


@dataclass(frozen=True)
class GroupModel:
    calendar: Calendar
    seasons: tuple[float, ...]
    holidays: Holidays | None
    # The pools of long and of short series.
    pools: list[Pool]
    # The other fields have an entry for each series. This is its position among the panel's ids.
    positions: Indices
    fits: LocalFits
    pool_of: Indices
    # The step after its last row; the step of the local clock after its last value; and the gaps between the two.
    ends: Indices
    origins: Indices
    trailing_gaps: Indices
    follows_clock: Mask
    positive: Mask
    level_uncertainty: Vector
    # Its latest values, for pictures, after NaN if it has fewer than the others.
    latest: Array

    def forecast(self, rows: Indices, horizon: int, level: float, drivers: Array) -> Array:
        """The forecasts, lower bounds and upper bounds of the series at `rows`, which must be of one of `batches`."""
        first, steps = rows[0], self.ends[rows[0]] + np.arange(horizon)
        ahead, filling = self.calendar.steps_ahead(steps, bool(self.follows_clock[first]))
        # Gaps at the end of a series are forecast across, with the drivers of the first step ahead.
        gap = int(self.trailing_gaps[first])
        wanted, filling = gap + ahead, np.r_[np.zeros(gap, np.intp), filling]
        dated = Seasonality(self.seasons).fourier_terms(self.origins[first] + np.arange(len(filling)))
        if self.holidays:
            dated = np.hstack([dated, self.holidays.columns(self.calendar, steps)[filling]])
        fits, pool = self.fits[rows], self.pools[self.pool_of[first]]
        dated = np.broadcast_to(dated, (len(rows), *dated.shape))
        means, deviations, features = fits.forecast(dated, drivers[:, filling], len(pool.errors.sizes))
        means += deviations * pool.corrections(features)
        widths = deviations * pool.errors.half_widths(len(filling), level)
        values, lower, upper = (
            fits.smoothers.sizes[:, None] * np.array([means, means - widths, means + widths])[..., wanted]
        )
        positive = self.positive[rows, None]
        lower, upper = extended(lower, values, upper, self.level_uncertainty[rows, None], positive)
        bounded = np.array([values, lower, upper])
        return np.where(positive, np.maximum(bounded, 0.0), bounded)

    def batches(self, most: int) -> list[Indices]:
        """Sets of at most `most` series that end alike and are in one pool."""
        keys = np.column_stack([self.ends, self.origins, self.trailing_gaps, self.follows_clock, self.pool_of])
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        alike = np.split(kinds.argsort(kind="stable"), np.bincount(kinds).cumsum()[:-1])
        return [batch for rows in alike for batch in np.array_split(rows, ceil(len(rows) / most))]
