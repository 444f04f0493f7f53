"""How far forecasts missed from rolling origins, and so how wide an interval must be."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri, stdtrit

from margrave.arrays import Array, Vector

# The shares of errors whose sizes are kept. Past the last, the tail is taken to be normal.
LEVELS = np.linspace(0.0, 0.98, 50)[1:]


@dataclass(frozen=True)
class Misses:
    """The root mean square error at each step ahead. Further on, it grows with the power `growth` of the steps."""

    sizes: Vector
    growth: float
    # At each of `LEVELS`, the size of an error as a multiple of a normal one's.
    tails: Vector
    # The steps that were forecast.
    count: int

    @staticmethod
    def of(errors: Array, count: int, wandering: float) -> "Misses":
        """`wandering` is the weight of the members that difference the series, whose errors never level off."""
        counts = np.count_nonzero(~np.isnan(errors), axis=0)
        ahead = np.flatnonzero(counts)
        squares = isotonic_regression(np.nanmean(errors[:, ahead] ** 2, axis=0), weights=counts[ahead]).x
        sizes = np.sqrt(np.interp(np.arange(errors.shape[1]), ahead, squares)) + 1e-300
        near = len(sizes) // 4
        slope = np.log(sizes[-1] / sizes[near]) / np.log(len(sizes) / (near + 1)) if len(sizes) > 1 else 0.5
        tails = np.nanquantile(np.abs(errors) / sizes, LEVELS) / ndtri((1 + LEVELS) / 2)
        return Misses(sizes, float(np.clip(slope, wandering / 2, 1.0)), tails, count)

    def half_widths(self, horizon: int, level: float) -> Vector:
        """Student's t allows for how few separate errors there were, as those of neighbouring origins overlap."""
        ahead, checked = np.arange(1, horizon + 1), len(self.sizes)
        sizes = self.sizes[np.minimum(ahead, checked) - 1] * np.maximum(ahead / checked, 1.0) ** self.growth
        separate = 2 + self.count / np.minimum(ahead, checked)
        return sizes * np.interp(level, LEVELS, self.tails) * stdtrit(separate, (1 + level) / 2)
