"""What series learn from each other: their common index, and an SVR that corrects the smoothers' forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from margrave.arrays import Array, Mask, Vector
from margrave.estimators.linear.regressor import LinearSVR
from margrave.runtime.quiet import quietly
from margrave.workflows.forecast.intervals import ForecastErrors

# Features and errors are in standard deviations of a series' own error, and are clipped to this many.
CLIP = 8.0
# The SVR's C for each backtest window, which is shared among the window's steps, and its ε.
COST = 0.02
EPSILON = 0.1
# The SVR is used if it lowers the squared error on windows that it has not seen by this share.
MIN_GAIN = 0.01
# Small gains seldom last, so its correction is applied in part: by half at this gain, and nearly whole at large ones.
HALF_GAIN = 0.08
# The fewest windows that an SVR is fitted on.
MIN_WINDOWS = 30
# A model of a whole series errs less than those of its windows, which are shorter: by about this factor.
FULL_LENGTH_ERROR = 0.95
# Intervals allow for at least this share of the smoothers' own standard errors.
MIN_ERROR = 0.5
# The passes of the alternating fit of the common index.
PASSES = 3


def common_index(series: Sequence[tuple[int, Vector]], first: int, count: int) -> Vector:
    """The factor that positive series, each given with its first step, share at `count` steps from `first`.

    Each value is fitted as its series' size times the index, so that series may come and go without moving it.
    """
    steps = np.concatenate([start - first + np.arange(len(values)) for start, values in series])
    owners = np.repeat(np.arange(len(series)), [len(values) for _, values in series])
    values = np.concatenate([values / values.mean() for _, values in series])
    steps, owners, values = steps[steps >= 0], owners[steps >= 0], values[steps >= 0]
    totals, sizes, index = np.bincount(steps, values, count), np.ones(len(series)), np.ones(count)
    for _ in range(PASSES):
        index = totals / np.maximum(np.bincount(steps, sizes[owners], count), 1e-300)
        sizes = np.bincount(owners, values, len(series)) / np.maximum(
            np.bincount(owners, index[steps], len(series)), 1e-300
        )
    seen = np.unique(steps)
    return np.interp(np.arange(count), seen, index[seen])


@dataclass(frozen=True)
class Pool:
    """For the series of one class of length: the SVR, if a backtest says that it helps, and the errors that remain."""

    svm: LinearSVR | None
    errors: ForecastErrors
    # The share by which the SVR lowered the squared error in the backtest.
    gain: float

    @staticmethod
    def fit(features: Array, errors: Array, later: Mask) -> "Pool":
        """From backtest windows: features and the smoothers' errors by window and step ahead, with NaN where unknown.

        The windows that are `later` are predicted from the earlier ones, and the earlier from the later.
        """
        errors, svm, gain = errors.clip(-CLIP, CLIP), None, 0.0
        if min(later.sum(), (~later).sum()) >= MIN_WINDOWS / 2:
            predicted = np.empty(errors.shape)
            for held_out in later, ~later:
                predicted[held_out] = features[held_out] @ _svr(features[~held_out], errors[~held_out]).coef_
            gain = float(1 - np.nanmean((errors - predicted) ** 2) / max(np.nanmean(errors**2), 1e-12))
            if gain >= MIN_GAIN:
                svm, errors = _svr(features, errors), errors - _applied_share(gain) * predicted
        return Pool(svm, ForecastErrors.of(FULL_LENGTH_ERROR * errors, len(errors), 0.0, MIN_ERROR), gain)

    def corrections(self, features: Array) -> Array:
        if self.svm is None:
            return np.zeros(features.shape[:2])
        return _applied_share(self.gain) * features @ self.svm.coef_


def _applied_share(gain: float) -> float:
    return gain**2 / (gain**2 + HALF_GAIN**2)


def _svr(features: Array, errors: Array) -> LinearSVR:
    """The loss is squared, so that the corrected forecast is still a mean."""
    known = ~np.isnan(errors)
    cost = COST * len(errors) / known.sum()
    svm = LinearSVR(C=cost, epsilon=EPSILON, loss="squared_epsilon_insensitive", fit_intercept=False, n_jobs=1)
    with quietly(ConvergenceWarning):
        return svm.fit(features[known], errors[known])
