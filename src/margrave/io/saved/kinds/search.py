"""`SVMSearchCV` and scikit-learn's two usual searches: their results, and their best estimator."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from margrave.io.saved.kinds.parts import fitted_model
from margrave.io.saved.models import check_savable
from margrave.io.saved.record import Record
from margrave.io.saved.settings import Settings, Unsaved
from margrave.sklearn_private import search_scorer
from margrave.tuning.search import SVMSearchCV

CLASSES = (SVMSearchCV, GridSearchCV, RandomizedSearchCV)


def write(model: BaseEstimator) -> dict[str, Any]:
    if (best := vars(model).get("best_estimator_")) is not None:
        check_savable(best)
    return {
        "best_estimator": best,
        "best_index": vars(model).get("best_index_"),
        "best_score": vars(model).get("best_score_"),
        "refit_seconds": vars(model).get("refit_time_"),
        "results": Settings(model.cv_results_),
        "dropped": Settings(vars(model).get("dropped_params_")),
        "splits": model.n_splits_,
        "several_metrics": model.multimetric_,
    }


def read(model: BaseEstimator, record: Record) -> None:
    model.cv_results_ = record.value("results", dict)
    if isinstance(model, SVMSearchCV):
        model.dropped_params_ = record.value("dropped", list)
    model.n_splits_, model.multimetric_ = record.count("splits", 1), record.flag("several_metrics")
    if "best_index" in record:
        model.best_index_ = record.count("best_index")
        model.best_params_ = model.cv_results_["params"][model.best_index_]
    if "best_score" in record:
        model.best_score_ = record.number("best_score")
    if "best_estimator" in record:
        model.best_estimator_ = fitted_model(record, "best_estimator", BaseEstimator)
        model.refit_time_ = record.number("refit_seconds")
    if isinstance(model.estimator, Unsaved):  # With no refit, any estimator may have been searched.
        raise ValueError(f"the estimator, {model.estimator.name}, is not one that a file holds")
    model.scorer_ = search_scorer(model)
