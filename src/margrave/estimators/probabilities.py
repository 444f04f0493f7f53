"""`probability=True`: the methods that calibration gives a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array
from margrave.estimators.devices import where_the_rows_are
from margrave.estimators.training import Targets
from margrave.models.calibration import Calibration, Scores


def _check_asked_for(classifier: "Probabilistic") -> bool:
    if not classifier._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False. Pass probability=True.")
    return True


class Probabilistic(ABC):
    """A classifier whose `fit` sets `calibration_`, to None unless `probability` asks for one."""

    probability: bool
    class_weight_: Array
    calibration_: Calibration | None

    @abstractmethod
    def _values(self, X: Any) -> Array: ...

    @property
    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"  # scikit-learn's spelling of False.

    def _calibrate(self, scheme: str, scores: Sequence[Scores], targets: Targets, threads: int) -> None:
        """Fit the calibration with the class weights taken out again, so that it gives the true frequencies."""
        codes = targets.values
        factors = self.class_weight_[(np.arange(codes.shape[1]), codes) if codes.ndim == 2 else codes]
        weights = targets.weights / np.where(factors > 0, factors, 1.0)
        self.calibration_ = Calibration.fit(scheme, scores, codes, weights.reshape(len(codes), -1).max(axis=1), threads)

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
