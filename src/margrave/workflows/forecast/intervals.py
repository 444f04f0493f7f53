"""The errors of forecasts from rolling origins, and the widths of intervals that follow from them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri, stdtrit

from margrave.arrays import Array, Vector
from margrave.workflows.forecast.preprocessing import ROUNDING

# The shares of errors whose sizes are kept. Past the last, the tail is taken to be normal.
LEVELS = np.linspace(0.0, 0.98, 50)[1:]
# The errors that chose the models understate later ones, the more so the fewer they are. This sets by how much.
OPTIMISM = 13.0
# An interval is at least this share of a normal one's width, even if most errors were zero.
MIN_TAIL = 0.5
# The error that is allowed for in a series that has never varied from its pattern, as a share of its size.
FLAT_ERROR = 0.01


@dataclass(frozen=True)
class ForecastErrors:
    """The root mean square error at each step ahead. Further on, it grows with the power `growth` of the steps."""

    sizes: Vector
    growth: float
    # At each of `LEVELS`, the size of an error as a multiple of a normal one's.
    tails: Vector
    # The steps that were forecast.
    count: int
    # Intervals are widened by this share, times the square root of the steps ahead.
    optimism: float

    @staticmethod
    def of(errors: Array, count: int, integrated: float, floor: float) -> "ForecastErrors":
        """`integrated` is the weight of the members that difference the series, whose errors never level off.

        No error is taken to be smaller than `floor`.
        """
        counts = np.count_nonzero(~np.isnan(errors), axis=0)
        ahead = np.flatnonzero(counts)
        squares = isotonic_regression(np.nanmean(errors[:, ahead] ** 2, axis=0), weights=counts[ahead]).x
        sizes = np.maximum(np.sqrt(np.interp(np.arange(errors.shape[1]), ahead, squares)), floor)
        near = len(sizes) // 4
        slope = np.log(sizes[-1] / sizes[near]) / np.log(len(sizes) / (near + 1)) if len(sizes) > 1 else 0.5
        tails = np.nanquantile(np.abs(errors) / sizes, LEVELS) / ndtri((1 + LEVELS) / 2)
        optimism = OPTIMISM / count**1.5
        return ForecastErrors(
            sizes, float(np.clip(slope, integrated / 2, 1.0)), np.maximum(tails, MIN_TAIL), count, optimism
        )

    @property
    def noise(self) -> float:
        """The standard deviation of the next step's error, less what a few large errors add to it."""
        return float(self.sizes[0] * min(np.interp(0.68, LEVELS, self.tails), 1.0))

    def half_widths(self, horizon: int, level: float) -> Vector:
        """Student's t allows for how few independent errors there were, as those of neighbouring origins overlap."""
        ahead, checked = np.arange(1, horizon + 1), len(self.sizes)
        sizes = self.sizes[np.minimum(ahead, checked) - 1] * np.maximum(ahead / checked, 1.0) ** self.growth
        sizes = sizes * (1 + self.optimism * np.sqrt(np.minimum(ahead, self.count)))
        independent = 2 + self.count / np.minimum(ahead, checked)
        return sizes * np.interp(level, LEVELS, self.tails) * stdtrit(independent, (1 + level) / 2)


def error_floor(values: Vector, seasons: tuple[float, ...]) -> float:
    """The least error to expect of a series of size 1. One that seldom changes may have been flat while validated."""
    changes = (values[lag:] - values[:-lag] for lag in {1, *map(round, seasons)} if lag < len(values))
    floor = min(np.sqrt(np.mean(one**2)) * np.mean(np.abs(one) < ROUNDING) ** 2 / 2 + _if_flat(one) for one in changes)
    return float(max(floor, ROUNDING))


def _if_flat(changes: Vector) -> float:
    return FLAT_ERROR if np.abs(changes).max() < ROUNDING else 0.0


def extended(
    lower: Array, values: Array, upper: Array, by: Array | float, positive: Array | bool
) -> tuple[Array, Array]:
    """The bounds, extended to hold the forecast, and on one side `by` more. That takes no `positive` series below 0."""
    fall = np.minimum(by, 0.0)
    lower = lower + np.where(positive, np.maximum(fall, -np.maximum(lower, 0.0)), fall)
    return np.minimum(lower, values), np.maximum(upper + np.maximum(by, 0.0), values)
