"""Prediction intervals from a regressor's held-out errors, by normalised conformal prediction.

A small model says how large an error to expect at a row. The held-out errors, each divided by that, are alike across
rows, so their quantiles give an interval that is wider where the model is less sure (Papadopoulos and others, 2008).
"""

from dataclasses import dataclass, replace
from math import ceil, floor

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.runtime.messages import parameter

# The expected error is piecewise linear in the prediction, with knots at these quantiles of it.
KNOT_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
# It also depends on the values, and the distances from the mean, of this many encoded columns that go with the errors.
COLUMNS = 24
# Standardised columns are clipped to this, so that an odd row does not get an absurd interval.
MAX_STANDARDISED = 3.0
# The precisions of the Gaussian priors on the weights of the prediction's pieces and of the columns.
KNOT_PRIOR = 8.0
COLUMN_PRIOR = 150.0
NEWTON_STEPS = 8
# Each error is divided by what a model fitted without it expects, in this many folds.
FOLDS = 5


@dataclass(frozen=True)
class Intervals:
    """The logarithm of the expected error is `weights` times features of the prediction and of some `columns`."""

    knots: Vector
    columns: Indices
    centres: Vector
    spreads: Vector
    weights: Vector
    # The least and the greatest logarithm that is used, and the least target that there can be.
    limits: Vector
    # The held-out errors over the expected ones, in rising order.
    ratios: Vector

    @staticmethod
    def fit(X: Rows, predictions: Vector, errors: Vector, rows: Indices, least: float) -> "Intervals":
        """From held-out rows. `rows` numbers them, so that one which comes twice stays within a fold."""
        sizes, means = np.abs(errors) + 1e-3 * np.abs(errors).mean() + 1e-300, np.ravel(X.mean(axis=0))
        deviations = np.sqrt(np.maximum(np.ravel((X * X).mean(axis=0)) - means**2, 0.0))
        covariances = np.abs((np.sqrt(sizes) - np.sqrt(sizes).mean()) @ X) * (deviations > 1e-6)
        columns = np.argsort(-covariances, kind="stable")[: min(COLUMNS, np.count_nonzero(covariances))]
        knots, empty = np.unique(np.quantile(predictions, KNOT_QUANTILES)), np.empty(0)
        shape = Intervals(knots, columns, means[columns], deviations[columns], empty, empty, empty)
        features = shape._features(X, predictions)
        priors = np.r_[1e-9, np.full(len(knots) - 1, KNOT_PRIOR), np.full(2 * len(columns), COLUMN_PRIOR)]
        priors *= len(rows) / len(np.unique(rows))
        folds, logarithms = np.unique(rows, return_inverse=True)[1] % FOLDS, np.empty(len(rows))
        for fold in np.unique(folds):
            own, others = folds == fold, (folds != fold) | (not folds.any())
            logarithms[own] = features[own] @ _log_scale(features[others], sizes[others], priors)
        limits = np.quantile(logarithms, [KNOT_QUANTILES[0], KNOT_QUANTILES[-1]])
        ratios = np.sort(errors / np.exp(logarithms.clip(*limits)))
        return replace(shape, weights=_log_scale(features, sizes, priors), limits=np.r_[limits, least], ratios=ratios)

    def _features(self, X: Rows, predictions: Vector) -> Array:
        ramps = ((predictions[:, None] - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)
        cells = ((dense(X[:, self.columns]) - self.centres) / self.spreads).clip(-MAX_STANDARDISED, MAX_STANDARDISED)
        return np.column_stack([np.ones(len(predictions)), ramps, cells, np.abs(cells)])

    def bounds(self, X: Rows, predictions: Vector, level: float) -> Array:
        """The rows' lower bounds and their upper ones, which miss equally often on either side."""
        count = len(self.ratios)
        if (outside := floor((count + 1) * (1 - level) / 2 + 1e-9)) < 1:
            raise ValueError(
                f"An interval at {parameter('level', level)} needs {ceil(2 / (1 - level) - 1 - 1e-9):,} held-out "
                f"errors, and the fit had {count:,}. Ask for a lower level, or fit on more rows."
            )
        ends = min(self.ratios[outside - 1], 0.0), max(self.ratios[count - outside], 0.0)
        expected = np.exp((self._features(X, predictions) @ self.weights).clip(*self.limits[:2]))
        return np.maximum(predictions + np.outer(ends, expected), np.minimum(self.limits[2], predictions))


def _log_scale(features: Array, sizes: Vector, priors: Vector) -> Vector:
    """The weights of an exponential regression of `sizes` with a logarithmic link, by Fisher scoring."""
    weights, inverse = np.zeros(len(priors)), np.linalg.inv(features.T @ features + np.diag(priors))
    weights[0] = np.log(sizes.mean())
    for _ in range(NEWTON_STEPS):
        # The cap keeps one huge error from throwing a step far off.
        surprises = np.minimum(sizes / np.exp(features @ weights), 6.0) - 1
        weights += inverse @ (surprises @ features - priors * weights)
    return weights
