"""The common scores. On plain vectors they pass by scikit-learn's checks, which take longer than a small fit."""

from collections.abc import Callable
from math import isfinite, nan
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from margrave.arrays import Array, Vector
from margrave.estimators.validation.devices import array_dispatch
from margrave.estimators.validation.inputs import all_text

# Metrics of regression, from the errors and the targets.
_OF_ERRORS: dict[str, Callable[[Vector, Vector], Any]] = {
    "r2_score": lambda errors, y: 1 - np.square(errors).mean() / y.var(),
    "mean_absolute_error": lambda errors, y: np.abs(errors).mean(),
    "mean_squared_error": lambda errors, y: np.square(errors).mean(),
    "root_mean_squared_error": lambda errors, y: np.sqrt(np.square(errors).mean()),
}
# Names in `sklearn.metrics`, which is slow to import and so waits for the first score.
QUICK_METRICS = ("accuracy_score", *_OF_ERRORS)


def scored(metric: Any, y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """What a function named in `QUICK_METRICS` says of the predictions."""
    truth, score = y.to_numpy() if hasattr(y, "iloc") else y, nan
    vectors = type(truth) is type(predicted) is np.ndarray and truth.shape == predicted.shape == (truth.size,)
    if vectors and sample_weight is None:
        if metric.__name__ == "accuracy_score":
            score = np.count_nonzero(truth == predicted) / len(truth) if _comparable(truth, predicted) else nan
        elif truth.dtype.kind in "iuf":
            truth = truth.astype(np.float64)
            with np.errstate(all="ignore"):
                score = _OF_ERRORS[metric.__name__](truth - predicted, truth)
    return float(score if isfinite(score) else metric(y, predicted, sample_weight=sample_weight))


def _comparable(*labels: Array) -> bool:
    """Whether all are whole numbers, or all are text."""
    if all(one.dtype.kind in "biuf" for one in labels):
        return all(one.dtype.kind != "f" or (np.isfinite(one) & (one == one.round())).all() for one in labels)
    return all(one.dtype.kind == "U" or all_text(one.tolist()) for one in labels)


class Classifier(ClassifierMixin):
    @array_dispatch
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class, or whole set of labels, is predicted right."""
        from sklearn.metrics import accuracy_score

        return scored(accuracy_score, y, self.predict(X), sample_weight)


class Regressor(RegressorMixin):
    @array_dispatch
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the targets' variance that the predictions explain."""
        from sklearn.metrics import r2_score

        return scored(r2_score, y, self.predict(X), sample_weight)
