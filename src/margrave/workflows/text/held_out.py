"""Held-out answers of a model that gives each text several labels, with their calibration and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin

from margrave.arrays import Array, Indices, Vector
from margrave.models.calibration import Calibration
from margrave.models.link import fit_link
from margrave.workflows.auto.held_out import HeldOut
from margrave.workflows.auto.target import Target
from margrave.workflows.splits import Split
from margrave.workflows.text.multilabel import decided, log_odds


def shared_link(values: Array, matrix: Indices, weights: Vector) -> Calibration:
    """One link for all the labels, as each decision value estimates 2p − 1. Rare ones borrow from the rest."""
    link = fit_link(values.reshape(1, -1).astype(np.float64), matrix.T.ravel(), np.tile(weights, len(values)))
    return replace(
        link, scheme="multilabel", slopes=link.slopes.repeat(len(values)), offsets=link.offsets.repeat(len(values))
    )


@dataclass(frozen=True)
class HeldOutLabels(HeldOut):
    """`values` has a row for each label, and the target's `y` is an indicator matrix."""

    @staticmethod
    def of(splits: Sequence[Split], values: Sequence[Array], target: Target, divisible: bool) -> "HeldOutLabels":
        plain = HeldOut.of(splits, values, replace(target, labels=None), divisible)
        calibration = shared_link(plain.values, target.y[plain.rows], plain.weights(target))
        return HeldOutLabels(splits, plain.rows, plain.values, plain.parts, calibration)

    def constant(self, target: Target, quantile: float | None = None) -> "HeldOutLabels":
        shares = [(target.y[train].sum(axis=0) + 0.5) / (len(train) + 1) for train, _ in self.splits]
        values, ones = (
            np.repeat(logit(shares), [len(test) for _, test in self.splits], axis=0).T,
            np.ones(len(self.values)),
        )
        return replace(self, values=values, calibration=Calibration("multilabel", ones, 0 * ones))

    def scores(self, scorer: Any, target: Target) -> Vector:
        model = _Labeller(self.log_probabilities(), target)
        y = target.y[self.rows]
        weights = target.weights_of(self.rows)
        given = ({} if target.weights is None else {"sample_weight": weights[part]} for part in self.parts)
        return np.array(
            [scorer(model, part[:, None], y[part], **own) for part, own in zip(self.parts, given, strict=True)]
        )


class _Labeller(ClassifierMixin, BaseEstimator):
    """Shows known probabilities to a scorer, and decides as `TextClassifier` does. Its rows are their places."""

    def __init__(self, log_probabilities: Array, target: Target) -> None:
        self.log_probabilities, self.target, self.classes_ = log_probabilities, target, np.arange(target.y.shape[1])

    def predict_proba(self, X: Array) -> Array:
        return np.exp(self.log_probabilities[X[:, 0]])

    def decision_function(self, X: Array) -> Array:
        return log_odds(self.log_probabilities[X[:, 0]], np.asarray(self.target.class_weights))

    def predict(self, X: Array) -> Indices:
        return decided(self.decision_function(X), bool(self.target.y.any(axis=1).all()))
