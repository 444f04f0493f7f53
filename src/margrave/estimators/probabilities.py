"""`probability=True`: the methods that calibration gives a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, take
from margrave.estimators.kernel.training import Targets
from margrave.estimators.validation.devices import where_the_rows_are
from margrave.estimators.validation.kernels import is_supplied
from margrave.models.calibration import Calibration, Scores
from margrave.models.drift_reference import DOUBT_ROWS, Columns, Decisions, DriftReference, Sample, rows_for
from margrave.models.model import Model


def _check_asked_for(classifier: "Probabilistic") -> bool:
    if not classifier._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False. Pass probability=True.")
    return True


class Probabilistic(ABC):
    """A classifier whose `fit` sets `calibration_` and `drift_reference_`, to None unless `probability` is set."""

    probability: bool
    class_weight_: Array
    calibration_: Calibration | None
    drift_reference_: DriftReference | None
    n_jobs: int | None

    @abstractmethod
    def _values(self, X: Any) -> Array: ...

    @abstractmethod
    def _decision(self) -> Model:
        """What gives the decision values of rows that are already checked."""

    @property
    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"  # scikit-learn's spelling of False.

    def _calibrate(self, scheme: str, scores: Sequence[Scores], X: Rows, targets: Targets, threads: int) -> None:
        """Fit the calibration and the drift reference, with the class weights taken out to give true frequencies."""
        codes = targets.values
        factors = self.class_weight_[(np.arange(codes.shape[1]), codes) if codes.ndim == 2 else codes]
        weights = (targets.weights / np.where(factors > 0, factors, 1.0)).reshape(len(codes), -1).max(axis=1)
        self.calibration_ = Calibration.fit(scheme, scores, codes, weights, threads)
        self.drift_reference_ = self._drift_reference(scheme, scores, X, weights)

    def _drift_reference(self, scheme: str, scores: Sequence[Scores], X: Rows, weights: Vector) -> DriftReference:
        has_columns = not is_supplied(getattr(self, "kernel", None))
        sample = Sample.of(weights, rows_for(max(len(scores), X.shape[1] if has_columns else 1)))
        # A duel between two other classes never saw the row, so there the model's own value is out of fold.
        fitted = self._decision().values(take(X, sample.rows[: None if scheme == "ovo" else DOUBT_ROWS]), self.n_jobs)
        values = fitted.copy() if scheme == "ovo" else np.zeros((len(scores), len(sample.rows)))
        by_row = np.empty(len(weights))
        for own, held_out in zip(values, scores, strict=True):
            by_row[sample.rows] = own
            by_row[held_out.rows] = held_out.values
            by_row.take(sample.rows, out=own)
        columns = Columns.of(X, sample) if has_columns else None
        return DriftReference(Decisions.of(scheme, values, sample.worth, fitted[:, :DOUBT_ROWS]), columns)

    @available_if(_check_asked_for)
    @where_the_rows_are
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`; after a multilabel fit, of each label on its own.

        They reflect the true class frequencies, so with `class_weight` the likeliest class may not be `predict`'s.
        """
        return np.exp(self._log_probabilities(X))

    @available_if(_check_asked_for)
    @where_the_rows_are
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return self._log_probabilities(X)

    def _log_probabilities(self, X: Any) -> Array:
        if (calibration := vars(self).get("calibration_")) is None:
            check_is_fitted(self)
            raise NotFittedError("predict_proba is not available when fitted with probability=False. Fit again.")
        return calibration.log_probabilities(self._values(X))
