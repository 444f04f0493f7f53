"""scikit-learn's two wrappers that move a classifier's threshold."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from margrave.estimators.estimator import without_threshold
from margrave.io.saved.kinds.parts import fitted_model
from margrave.io.saved.models import check_savable
from margrave.io.saved.record import Record
from margrave.sklearn_private import set_tuned_label, tuned_label

CLASSES = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def write(model: BaseEstimator) -> dict[str, Any]:
    check_savable(inner := without_threshold(model))
    fields = {"estimator": inner, "frozen": isinstance(model.estimator, FrozenEstimator)}
    if isinstance(model, TunedThresholdClassifierCV):
        fields |= {"threshold": model.best_threshold_, "score": model.best_score_, "label": tuned_label(model)}
        fields["results"] = vars(model).get("cv_results_")
    return fields


def read(model: BaseEstimator, record: Record) -> None:
    model.estimator_ = fitted_model(record, "estimator", BaseEstimator)
    if record.flag("frozen"):
        model.estimator = model.estimator_ = FrozenEstimator(model.estimator_)
    if isinstance(model, TunedThresholdClassifierCV):
        model.best_threshold_, model.best_score_ = record.number("threshold"), record.number("score")
        set_tuned_label(model, record.value("label"))
        if "results" in record:
            model.cv_results_ = record.value("results", dict)
