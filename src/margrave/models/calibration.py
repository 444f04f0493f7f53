"""From decision values to probabilities.

Platt (1999) fits a sigmoid to each binary problem. One-vs-one sigmoids are joined by the second method of Wu, Lin
and Weng (2004). One-vs-rest scores get a slope and an offset each too, fitted together through a softmax, which
is what makes them comparable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np
from scipy.special import expit, log_expit

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.kernel.sigmoid import FLATTEST, doubt, fit_sigmoid
from margrave.models.voting import class_count, pairs_of
from margrave.runtime.threads import run_all

# The penalty, in rows, that shrinks one-vs-rest slopes to their mean, so that a rare class borrows from the others.
SLOPE_SHRINKAGE = 10.0
# No pair's probability is higher than this, as in LIBSVM.
MAX_PAIR_PROBABILITY = 1 - 1e-7
# The sigmoids of problems with fewer rows take less time than waking a thread.
THREAD_ROWS = 500
# Where a link may bend, and the reciprocal of the width of a bend.
BEND_POINTS = (-1.0, 1.0)
BEND_SHARPNESS = 10.0
# Entries of the coupling's matrices held at a time.
CHUNK = 1 << 18


@dataclass(frozen=True)
class Scores:
    """One binary problem's decision values on rows that its model was not trained on."""

    rows: Indices
    values: Vector


@dataclass(frozen=True)
class Calibration:
    """A slope and an offset for each binary problem. `scheme` is "binary", "ovo", "ovr" or "multilabel"."""

    scheme: str
    slopes: Vector
    offsets: Vector
    # The weights of `bend_features`, which all the problems share. `models.link` explains them.
    bends: Vector | None = field(default=None, kw_only=True)
    # Whether `recalibrate` fitted it on fresh rows, so that a refit on the training rows must not replace it.
    recalibrated: bool = field(default=False, kw_only=True)

    @staticmethod
    def fit(scheme: str, scores: Sequence[Scores], codes: Indices, weights: Vector, threads: int = 1) -> "Calibration":
        """`weights` count rows, and hold no class weights. One-vs-rest scores must all be on the same rows."""
        # Weights that are shares of a whole must not make the rows count as fewer than they are.
        weights = weights * max(1.0, np.count_nonzero(weights) / weights.sum())
        if scheme == "ovr":
            rows = scores[0].rows
            return Calibration(scheme, *_softmax(np.array([one.values for one in scores]), codes[rows], weights[rows]))
        classes = class_count(len(scores)) if scheme == "ovo" else 2
        positives = pairs_of(classes)[0] if scheme == "ovo" else np.ones(len(scores), np.intp)

        def fitted(problem: int) -> tuple[float, float]:
            rows = scores[problem].rows
            labels = codes[rows, problem] if scheme == "multilabel" else codes[rows]
            return fit_sigmoid(scores[problem].values, labels == positives[problem], weights[rows], classes - 1)

        threads = threads if len(scores[0].rows) >= THREAD_ROWS else 1
        slopes, offsets = zip(*run_all(fitted, range(len(scores)), threads), strict=True)
        return Calibration(scheme, np.array(slopes), np.array(offsets))

    def restricted(self, kept: Indices) -> "Calibration":
        """The calibration of a model that has only the classes `kept`, which are at least two and in order."""
        slopes, offsets = self.slopes, self.offsets
        if self.scheme == "ovo":
            kept = np.flatnonzero(np.isin(pairs_of(class_count(len(slopes))), kept).all(axis=0))
            if len(kept) == 1:  # A pair's value is positive for its first class, and a binary model's for the second.
                return replace(self, scheme="binary", slopes=slopes[kept], offsets=-offsets[kept])
        elif self.scheme == "ovr" and len(kept) == 2:  # The two values become one value and its negative.
            slope, offset = slopes[kept].sum(keepdims=True), np.diff(offsets[kept])
            bends = None if self.bends is None else self.bends + self.bends[::-1]
            return replace(self, scheme="binary", slopes=slope, offsets=offset, bends=bends)
        return replace(self, slopes=slopes[kept], offsets=offsets[kept])

    def _logits(self, values: Array) -> Array:
        values = values.reshape(len(values), -1)
        logits = values * self.slopes + self.offsets
        if self.bends is not None:
            for weight, feature in zip(self.bends, bend_features(values), strict=True):
                logits += weight * feature
        return logits

    def log_probabilities(self, values: Array) -> Array:
        """From a row of decision values for each sample, a row with an entry for each class or label."""
        logits = self._logits(values)
        if self.scheme == "binary":
            return log_expit(logits * (-1.0, 1.0))
        if self.scheme == "multilabel":
            return log_expit(logits)
        if self.scheme == "ovr":
            return _log_softmax(logits.T).T
        step = CHUNK // (2 * len(self.slopes)) + 1
        return np.log(np.vstack([coupled(expit(logits[at : at + step])) for at in range(0, len(logits), step)]))

    def class_logits(self, values: Array) -> Array:
        """`log_probabilities` of classes, but for a constant in each row. That ranks them, and is far less work."""
        if self.scheme == "ovo":
            return self.log_probabilities(values)
        logits = self._logits(values)
        return logits * (0.0, 1.0) if self.scheme == "binary" else logits


def bend_features(values: Array) -> list[Array]:
    """Rising functions of the decision values, which are steepest at −1 and at 1."""
    return [np.arcsinh(BEND_SHARPNESS * (values - at)) for at in BEND_POINTS]


def coupled(pairwise: Array) -> Array:
    """The p that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)², from a row of the probabilities rᵢⱼ that i beats j, for i < j."""
    first, second = pairs_of(class_count(pairwise.shape[1]))
    classes = np.arange(second[-1] + 1)
    beats = np.zeros((len(pairwise), len(classes), len(classes)))
    pairwise = np.minimum(np.maximum(pairwise, 1 - MAX_PAIR_PROBABILITY), MAX_PAIR_PROBABILITY)
    beats[:, first, second], beats[:, second, first] = pairwise, 1 - pairwise
    # At the optimum Qp is constant. So is (Q + 11ᵀ)p, and that matrix is definite even when the pairs agree.
    matrix = 1 - beats * beats.transpose(0, 2, 1)
    matrix[:, classes, classes] += np.einsum("nji,nji->ni", beats, beats)
    shares = np.maximum(np.linalg.solve(matrix, np.ones(len(classes))), 1e-15)
    return shares / shares.sum(axis=1, keepdims=True)


def _log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=0)
    return logits - np.log(np.exp(logits).sum(axis=0))


def _softmax(values: Array, codes: Indices, weights: Vector) -> tuple[Vector, Vector]:
    from scipy.optimize import minimize

    classes, counts = len(values), np.bincount(codes, weights, len(values))
    centres = np.average(values, axis=1, weights=weights)
    values = values - centres[:, None]
    spread = sqrt(np.average((values * values).mean(axis=0), weights=weights))
    spread = spread if spread > 1e-12 * np.abs(centres).max() else np.inf
    values /= spread
    smoothing = doubt(counts, classes - 1)[codes]
    targets = np.where(np.arange(classes)[:, None] == codes, 1 - (classes - 1) * smoothing, smoothing) * weights
    statistics = np.array([np.einsum("kn,kn->k", targets, values), targets.sum(axis=1)])
    # In these units a rare class's parameters have about the curvature of a common one's.
    units = 1 / np.sqrt(counts + np.array([[SLOPE_SHRINKAGE], [1.0]]))

    def loss(point: Vector) -> tuple[float, Vector]:
        slopes, offsets = parameters = point.reshape(2, -1) * units
        logits = values * slopes[:, None] + offsets[:, None]
        highest = logits.max(axis=0)
        odds = np.exp(logits - highest)
        totals, deviations = odds.sum(axis=0), slopes - slopes.mean()
        odds *= weights / totals
        of_slopes = np.einsum("kn,kn->k", odds, values) + SLOPE_SHRINKAGE * deviations
        gradient = np.array([of_slopes, odds.sum(axis=1)]) - statistics
        entropy = (weights * (highest + np.log(totals))).sum() - (statistics * parameters).sum()
        return entropy + SLOPE_SHRINKAGE / 2 * (deviations * deviations).sum(), (gradient * units).ravel()

    start = (np.array([np.ones(classes), np.log(statistics[1] / statistics[1].mean())]) / units).ravel()
    bounds = [(FLATTEST / unit, None) for unit in units[0]] + [(None, None)] * classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-11, "maxcor": 30})
    slopes, offsets = best.x.reshape(2, -1) * units
    return slopes / spread, offsets - slopes * centres / spread
