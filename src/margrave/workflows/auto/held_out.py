"""A model's answers for rows that it was not fitted on. Scores, calibration and intervals all come from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from margrave.arrays import Array, Indices, Vector
from margrave.models.calibration import Calibration
from margrave.models.link import fit_link
from margrave.workflows.auto.target import Target
from margrave.workflows.splits import Split

# Fewer splits than `MIN_PARTS` say too little about the noise in a score, so their rows are scored in `PARTS` parts.
MIN_PARTS = 3
PARTS = 5


@dataclass(frozen=True)
class HeldOut:
    splits: Sequence[Split]
    # The held-out rows, one split after another. With repeated folds, a row comes more than once.
    rows: Indices
    # One row of predictions or of decision values; or for three classes or more, a row for each class.
    values: Array
    # The places among `rows` that are scored together.
    parts: list[Indices]
    calibration: Calibration | None = None

    @staticmethod
    def of(splits: Sequence[Split], values: Sequence[Array], target: Target, divisible: bool) -> "HeldOut":
        """`divisible` says that the score is defined on any part of a split."""
        tests = [test for _, test in splits]
        rows = np.concatenate(tests)
        parts = np.split(np.arange(len(rows)), np.cumsum([len(test) for test in tests[:-1]]))
        if divisible and len(parts) < MIN_PARTS and len(rows) >= PARTS:
            parts = [np.arange(first, len(rows), PARTS) for first in range(PARTS)]
        held_out = HeldOut(splits, rows, np.hstack(values), parts)
        if target.labels is None:
            return held_out
        return replace(
            held_out, calibration=fit_link(held_out.values, target.strata[rows], held_out.link_weights(target))
        )

    def weights(self, target: Target) -> Vector:
        """A row that comes several times shares its weight among them."""
        return target.weights_of(self.rows) / np.bincount(self.rows)[self.rows]

    def link_weights(self, target: Target) -> Vector:
        """A row whose class its model never saw says nothing about that class's decision values."""
        seen = np.concatenate([np.isin(target.strata[test], target.strata[train]) for train, test in self.splits])
        return self.weights(target) * (seen | ~seen.any())

    def log_probabilities(self) -> Array:
        assert self.calibration is not None
        return self.calibration.log_probabilities(self.values.T)

    def constant(self, target: Target, quantile: float | None = None) -> "HeldOut":
        """The answers of models that ignore the columns: their training rows' mean, quantile or shares of classes."""
        answers = []
        for train, _ in self.splits:
            weights = target.weights_of(train)
            if target.labels is not None:
                logits = np.log(np.bincount(target.strata[train], weights, len(target.labels)) / weights.mean() + 0.5)
                answers.append(np.diff(logits) if len(self.values) == 1 else logits)
            elif quantile is None:
                answers.append(np.average(target.y[train], weights=weights, keepdims=True))
            else:
                answers.append(np.quantile(target.y[train], [quantile], method="inverted_cdf", weights=weights))
        values = np.repeat(answers, [len(test) for _, test in self.splits], axis=0).T
        ones = np.ones(len(values))
        return replace(
            self, values=values, calibration=self.calibration and Calibration(self.calibration.scheme, ones, 0 * ones)
        )

    def scores(self, scorer: Any, target: Target) -> Vector:
        """The score of each part."""
        model = (
            _Regressor(self.values[0]) if self.calibration is None else _Classifier(self.log_probabilities(), target)
        )

        def score(part: Indices) -> float:
            weights = {} if target.weights is None else {"sample_weight": target.weights[self.rows[part]]}
            return float(scorer(model, part[:, None], target.y[self.rows[part]], **weights))

        return np.array([*map(score, self.parts)])


def rows_in(splits: Sequence[Split]) -> int:
    """The number of rows that were split."""
    return max(len(train) + len(test) for train, test in splits)


def by_class(values: Array, present: Indices, classes: int) -> Array:
    """Values as `HeldOut` has them, from those of a model that knows only the classes `present`."""
    if len(present) == classes:
        return values
    filled = np.full((classes, values.shape[1]), -1.0)
    filled[present] = values if len(values) > 1 else np.vstack([-values, values])
    return filled


class _Regressor(RegressorMixin, BaseEstimator):
    """Shows known predictions to a scorer. Its rows are their places."""

    def __init__(self, predictions: Vector) -> None:
        self.predictions = predictions

    def predict(self, X: Array) -> Vector:
        return self.predictions[X[:, 0]]


class _Classifier(ClassifierMixin, BaseEstimator):
    """Shows known probabilities to a scorer, and decides as `AutoSVC` does. Its rows are their places."""

    def __init__(self, log_probabilities: Array, target: Target) -> None:
        assert target.class_weights is not None
        self.log_probabilities, self.target = log_probabilities, target
        self.classes_, self.scores = np.asarray(target.labels), log_probabilities + np.log(target.class_weights)

    def predict_log_proba(self, X: Array) -> Array:
        return self.log_probabilities[X[:, 0]]

    def predict_proba(self, X: Array) -> Array:
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Array) -> Array:
        scores = self.scores[X[:, 0]]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Array) -> Array:
        return self.classes_[self.scores[X[:, 0]].argmax(axis=1)]
