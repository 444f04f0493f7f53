"""A date as numbers: its time, and its place in the year, the week and the day as points on circles."""

import numpy as np

from margrave.arrays import Array, Vector
from margrave.workflows.tables.cells import DAY, WEEK, YEAR

PERIODS = np.array([YEAR, WEEK, DAY])
# The parts into which each period is divided to see how much of it the training rows cover: months, days and hours.
PARTS = (12, 7, 24)
DATE_FEATURES = (
    "time",
    *(f"{wave} of the {cycle}" for wave in ("sine", "cosine") for cycle in ("year", "week", "day")),
)
DATE_WIDTH = len(DATE_FEATURES)
# A cycle is covered if this share of the months, days or hours with a row recur in another year, week or day.
MIN_RECURRING = 0.85
# Below this circular variance, all the rows are at one place in the cycle, as dates on 1 January are.
MIN_VARIANCE = 1e-4


def date_features(seconds: Vector) -> Array:
    """A column for each of `DATE_FEATURES`."""
    angles = 2 * np.pi * (seconds[:, None] % PERIODS / PERIODS)
    return np.hstack([seconds[:, None], np.sin(angles), np.cos(angles)])


def worth_encoding(features: Array) -> Array:
    """Which of a date's features to keep: the time, and each cycle that these rows go round about twice or more.

    Later rows would fall on unseen parts of any other cycle, and be far from every training row.
    """
    features = features[~np.isnan(features[:, 0])]
    if not len(features):
        return np.arange(DATE_WIDTH) == 0
    varies = 1 - np.hypot(*features[:, 1:].mean(axis=0).reshape(2, -1)) > MIN_VARIANCE
    # The weekday of each month's first day says nothing.
    varies &= np.diff(np.unique(features[:, 0])).min(initial=np.inf) < 2 * PERIODS
    covered = [_recurs(features[:, 0], period, parts) for period, parts in zip(PERIODS, PARTS, strict=True)]
    return np.r_[True, np.tile(varies & covered, 2)]


def _recurs(seconds: Vector, period: float, parts: int) -> bool:
    places = np.unique(seconds // (period / parts)).astype(np.int64) % parts
    return bool(np.mean(np.bincount(places)[places] > 1) >= MIN_RECURRING)
