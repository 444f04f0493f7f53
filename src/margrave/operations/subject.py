"""Facts about a fitted SVM, which each kind of estimator keeps in its own way."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor

from margrave.arrays import Array, Rows
from margrave.estimators.validation.kernels import is_supplied
from margrave.models.imported import from_libsvm_file
from margrave.solvers.certificate import Certificate
from margrave.workflows.parts import support_count


def scheme_of(svm: Any) -> str:
    """One of "binary", "ovo", "ovr", "multilabel", "regression" and "outliers"."""
    return "regression" if is_regressor(svm) else "outliers" if is_outlier_detector(svm) else svm._scheme


def values_of(svm: Any, rows: Rows) -> Array:
    """Decision values, with a row for each binary problem."""
    values = svm.decision_function(rows) if is_outlier_detector(svm) else svm._values(rows)
    return values.reshape(len(values), -1).T


def unnamed(svm: Any) -> Any:
    """The SVM, taking arrays even if it was fitted on a frame."""
    vars(svm := copy(svm)).pop("feature_names_in_", None)
    return svm


def has_columns(svm: Any) -> bool:
    """A precomputed or callable kernel's input is no table."""
    return not is_supplied(getattr(svm, "_kernel_in_use", None))


def support_and_rows(svm: Any) -> tuple[int, int] | None:
    """The number of support vectors, and of training rows. Streaming, compressed and LIBSVM's models lack them."""
    if from_libsvm_file(svm) or is_compressed(svm):
        return None
    if hasattr(svm, "support_"):
        return support_count(svm), svm.shape_fit_[0]
    return None if getattr(svm, "dual_coef_", None) is None else (support_count(svm), svm.dual_coef_.shape[1])


def is_compressed(svm: Any) -> bool:
    return getattr(svm, "compression_", None) is not None


def kept_certificate(svm: Any) -> Certificate | None:
    """A streaming, imported or compressed model has none."""
    certificate = getattr(svm, "certificate_", None)
    return None if certificate is None or np.isnan(certificate.objective) else certificate


def row_cost(svm: Any) -> float:
    """About how many multiplications one row's decision values take."""
    if hasattr(svm, "coef_") or not has_columns(svm):
        return float(min(getattr(svm, "n_features_in_", 1000), 1000) * len(svm.intercept_))
    vectors = svm.support_vectors_
    return float(vectors.size + vectors.shape[0] * (20 + len(getattr(svm, "classes_", ()))) + 20 * len(svm.intercept_))
