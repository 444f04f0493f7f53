"""Facts about a fitted SVM, in the form that reports and other operations want."""

from copy import copy
from typing import Any

from sklearn.base import BaseEstimator, is_outlier_detector, is_regressor

from margrave.arrays import Array, Rows
from margrave.estimators.svm import SVM
from margrave.estimators.validation.kernels import is_supplied
from margrave.solvers.certificate import Certificate
from margrave.workflows.parts import support_count


def scheme_of(svm: SVM) -> str:
    """One of "binary", "ovo", "ovr", "multilabel", "regression" and "outliers"."""
    return "regression" if is_regressor(svm) else "outliers" if is_outlier_detector(svm) else str(svm.fitted_.scheme)


def values_of(svm: SVM, rows: Rows) -> Array:
    """Decision values, with a row for each binary problem."""
    values = svm.decision_function(rows) if is_outlier_detector(svm) else svm.decision_values(rows)
    return values.reshape(len(values), -1).T


def unnamed(svm: SVM) -> Any:
    """The SVM, taking arrays even if it was fitted on a frame."""
    (svm := copy(svm)).__dict__.pop("feature_names_in_", None)
    return svm


def has_columns(svm: SVM) -> bool:
    """A precomputed or callable kernel's input is no table."""
    return not is_supplied(svm.fitted_.kernel if isinstance(svm, SVM) else getattr(svm, "kernel", None))


def support_and_rows(svm: SVM) -> tuple[int, int] | None:
    """The number of support vectors, and of training rows. Streaming, compressed and LIBSVM's models lack them."""
    rows = svm.fitted_.training_rows
    return None if rows is None or is_compressed(svm) else (support_count(svm), rows)


def is_compressed(svm: SVM) -> bool:
    return getattr(svm, "compression_", None) is not None


def kept_certificate(svm: SVM) -> Certificate | None:
    """A streaming, imported or compressed model has none."""
    return svm.fitted_.certificate if svm.fitted_.certified else None


def row_cost(svm: SVM) -> float:
    """About how many multiplications one row's decision values take."""
    fitted = svm.fitted_
    if fitted.support is None or fitted.kernel == "linear" or not has_columns(svm):
        return float(min(getattr(svm, "n_features_in_", 1000), 1000) * fitted.problems)
    vectors, classes = fitted.support.vectors, len(fitted.classes.labels) if fitted.classes else 0
    return float(vectors.size + vectors.shape[0] * (20 + classes) + 20 * fitted.problems)


def costs_of(model: BaseEstimator) -> Array | None:
    """The cost of missing each of a classifier's classes, if it was given any."""
    return getattr(model, "costs_", None) if getattr(model, "costs", None) else None
