"""Probabilities for a classifier that was fitted under a squared loss.

Such a model's decision value estimates 2p − 1, so the logit of p climbs steeply as the value nears ±1, where a sigmoid
is straight. The link therefore bends at those two points. All classes share its slope and its bends, so a few hundred
held-out rows are enough to fit it however many classes there are.
"""

import numpy as np
from scipy.optimize import minimize

from margrave.arrays import Array, Indices, Vector
from margrave.models.calibration import Calibration, bend_features

# The precisions of Gaussian priors: on the coefficients of standardised features, which keeps them finite when no row
# is wrong; on the two bends; and on each class's own offset.
WEAK_PRIOR = 0.03
BEND_PRIOR = 1.0
OFFSET_PRIOR = 2.0
# As in Platt's method, the labels are smoothed as if this many of them had been drawn at random.
DOUBTFUL_ROWS = 1.0
# The least slope on the standardised values. Probabilities then rank the rows as the values do.
MIN_SLOPE = 1e-3


def fit_link(values: Array, codes: Indices, weights: Vector) -> Calibration:
    """From held-out `values`, with a row for each one-vs-rest problem or a single row for two classes."""
    binary, classes = len(values) == 1, max(len(values), 2)
    weights = weights * max(1.0, np.count_nonzero(weights) / weights.sum())
    features = np.array([values, *bend_features(values)])
    means = features @ weights / weights.sum()
    features -= means[:, :, None]
    spreads = np.sqrt(np.square(features).mean(axis=1) @ weights / weights.sum())
    spreads = np.where(spreads > 1e-9, spreads, np.inf)
    features /= spreads[:, None, None]
    counts = np.bincount(codes, weights, classes)
    log_shares = np.log((counts + 1) / (counts.sum() + classes))
    # Much of an offset follows from the class's share and its mean value. Only the rest is its own.
    traits = np.array([log_shares[1:] - log_shares[0] if binary else log_shares, means[0] / spreads[0]])
    traits -= 0.0 if binary else traits.mean(axis=1, keepdims=True)
    wanted = ((codes == 1)[None] if binary else codes == np.arange(classes)[:, None]) * 1.0
    wanted = (wanted + DOUBTFUL_ROWS / (counts.sum() + 2) * (1 / classes - wanted)) * weights
    priors = np.r_[WEAK_PRIOR, BEND_PRIOR, BEND_PRIOR, WEAK_PRIOR, WEAK_PRIOR, np.full(len(values), OFFSET_PRIOR)]
    flat, centre = features.reshape(3, -1), np.zeros(len(priors))
    centre[3] = 1.0

    def loss(point: Vector) -> tuple[float, Vector]:
        logits = (point[:3] @ flat).reshape(values.shape) + (point[3:5] @ traits + point[5:])[:, None]
        highest = logits.max(axis=0, initial=0.0 if binary else -np.inf)
        odds = np.exp(logits - highest)
        totals = odds.sum(axis=0) + (np.exp(-highest) if binary else 0.0)
        errors, apart = odds * (weights / totals) - wanted, point - centre
        entropy = weights @ (highest + np.log(totals)) - np.vdot(wanted, logits) + priors @ apart**2 / 2
        by_class = errors.sum(axis=1)
        return entropy, np.r_[flat @ errors.ravel(), traits @ by_class, by_class] + priors * apart

    bounds = [(MIN_SLOPE, None), (0, None), (0, None), *[(None, None)] * (len(priors) - 3)]
    start = centre + np.eye(1, len(priors))[0]
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    shared = point[:3] / spreads
    offsets = point[3:5] @ traits + point[5:] - shared @ means
    return Calibration("binary" if binary else "ovr", np.full(len(values), shared[0]), offsets, bends=shared[1:])
