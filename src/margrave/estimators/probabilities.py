"""`probability=True`: the methods that calibration gives a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, take
from margrave.estimators.kernel.training import Targets
from margrave.estimators.validation.devices import array_dispatch
from margrave.estimators.validation.kernels import is_supplied
from margrave.models.calibration import Calibration, Scores
from margrave.models.drift_reference import FOLD_ERROR_ROWS, Columns, Decisions, DriftReference, Sample, rows_for
from margrave.models.fitted import FittedModel


def _check_asked_for(classifier: "Probabilistic") -> bool:
    if not classifier._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False. Pass probability=True.")
    return True


def calibrated(fitted: FittedModel, scores: Sequence[Scores], X: Rows, targets: Targets, threads: int) -> FittedModel:
    """The model with a calibration and a drift reference, from each problem's out-of-fold `scores`.

    The class weights are taken out of the targets' weights, so that probabilities follow the true frequencies.
    """
    codes, classes = targets.values, fitted.classes
    assert classes is not None
    factors = classes.weights[(np.arange(codes.shape[1]), codes) if codes.ndim == 2 else codes]
    weights = (targets.weights / np.where(factors > 0, factors, 1.0)).reshape(len(codes), -1).max(axis=1)
    calibration = Calibration.fit(classes.scheme, scores, codes, weights, threads)
    reference = _drift_reference(fitted, classes.scheme, scores, X, weights, threads)
    return replace(fitted, calibration=calibration, drift_reference=reference)


def _drift_reference(
    fitted: FittedModel, scheme: str, scores: Sequence[Scores], X: Rows, weights: Vector, threads: int
) -> DriftReference:
    has_columns = not is_supplied(fitted.kernel)
    sample = Sample.of(weights, rows_for(max(len(scores), X.shape[1] if has_columns else 1)))
    # A pair of two other classes never saw the row, so there the model's own value is out of fold.
    in_sample = fitted.decision.values(take(X, sample.rows[: None if scheme == "ovo" else FOLD_ERROR_ROWS]), threads)
    values = in_sample.copy() if scheme == "ovo" else np.zeros((len(scores), len(sample.rows)))
    by_row = np.empty(len(weights))
    for own, held_out in zip(values, scores, strict=True):
        by_row[sample.rows] = own
        by_row[held_out.rows] = held_out.values
        by_row.take(sample.rows, out=own)
    columns = Columns.of(X, sample) if has_columns else None
    return DriftReference(Decisions.of(scheme, values, sample.effective_size, in_sample[:, :FOLD_ERROR_ROWS]), columns)


class Probabilistic(ABC):
    """A classifier that has a `calibration_` and a `drift_reference_`, which are None unless `probability` is set."""

    probability: bool

    @abstractmethod
    def decision_values(self, X: Any) -> Array: ...

    @property
    @abstractmethod
    def _calibration(self) -> Calibration | None: ...

    @property
    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"  # scikit-learn's spelling of False.

    @available_if(_check_asked_for)
    @array_dispatch
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`; after a multilabel fit, of each label on its own.

        They reflect the true class frequencies, so with `class_weight` the likeliest class may not be `predict`'s.
        """
        return np.exp(self._log_probabilities(X))

    @available_if(_check_asked_for)
    @array_dispatch
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return self._log_probabilities(X)

    def _log_probabilities(self, X: Any) -> Array:
        if (calibration := self._calibration) is None:
            check_is_fitted(self)
            raise NotFittedError("predict_proba is not available when fitted with probability=False. Fit again.")
        return calibration.log_probabilities(self.decision_values(X))
