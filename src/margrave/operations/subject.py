"""Questions that `drift` and `report` ask of any SVM: its kind, its values, and whether it has seen some rows."""

from collections.abc import Mapping
from contextlib import suppress
from math import sqrt
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_outlier_detector, is_regressor
from sklearn.pipeline import Pipeline

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.kernels.supplied import row_count, take
from margrave.workflows.parts import Parts

# Rows are the training rows if they hold this much of the share of support vectors that those did.
FAMILIAR = 0.75
# Unless fewer of the support vectors than this are distinct. In such data new rows repeat old ones too.
DISTINCT = 0.95


def scheme_of(svm: Any) -> str:
    """One of "binary", "ovo", "ovr", "multilabel", "regression" and "outliers"."""
    if is_regressor(svm) or is_outlier_detector(svm):
        return "regression" if is_regressor(svm) else "outliers"
    if hasattr(svm, "_scheme"):
        return svm._scheme
    return "multilabel" if svm._multilabel else "binary" if len(svm.intercept_) == 1 else "ovr"


def values_of(svm: Any, rows: Rows) -> Array:
    """Decision values, with a row for each binary problem."""
    values = svm.decision_function(rows) if is_outlier_detector(svm) else svm._values(rows)
    return values.reshape(len(values), -1).T


def has_columns(svm: Any) -> bool:
    """A precomputed or callable kernel's input is no table."""
    kernel = getattr(svm, "_kernel_in_use", None)
    return kernel != "precomputed" and not callable(kernel)


def encoded_names(parts: Parts) -> list[str]:
    """The names of the columns that reach the SVM, as far as any are known."""
    names = None
    for wrapper in parts.wrappers:
        if isinstance(wrapper, Pipeline) and len(wrapper) > 1:
            given, names = names, None
            with suppress(AttributeError):  # Not every step can name its output.
                names = wrapper[:-1].get_feature_names_out(given)
    names = getattr(parts.svm, "feature_names_in_", names)
    return [f"x{at}" for at in range(parts.svm.n_features_in_)] if names is None else [*map(str, names)]


def sampled(count: int, size: int) -> Indices:
    """The positions of at most `size` rows, in order, and the same on every run."""
    return np.arange(count) if count <= size else np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def at_most(X: Any, size: int) -> Any:
    """A sample of the rows of `X`, if it has more than `size`."""
    X = X.tocsr() if sparse.issparse(X) else X
    if not sparse.issparse(X) and (isinstance(X, Mapping | str) or not hasattr(X, "__len__")):
        return X
    return X if row_count(X) <= size else take(X, sampled(row_count(X), size))


def matrix_of(rows: Rows) -> Rows:
    """Rows that the SVM has accepted, as an array or a CSR matrix."""
    return sparse.csr_array(rows) if sparse.issparse(rows) else np.asarray(rows, np.float64)


def trained_on(svm: Any, rows: Rows) -> bool | None:
    """Whether `rows` are mostly the SVM's training rows, or None if it keeps nothing to tell by.

    A linear model knows them only if they are all there, in their order.
    """
    if not has_columns(svm) or not hasattr(svm, "dual_coef_") or getattr(svm, "_l1", False):
        return None
    rows = matrix_of(rows)
    if not hasattr(svm, "support_vectors_"):
        if rows.shape[0] != svm.dual_coef_.shape[1]:
            return False
        weights = svm._weights()
        allowed = 2 * sqrt(2 * max(svm.certificate_.duality_gap, 0)) + 1e-4 * _size(weights)
        return _size(svm.dual_coef_ @ rows - weights) <= allowed
    if not len(own := np.unique(_fingerprints(matrix_of(svm.support_vectors_)))):
        return None
    given, count = _fingerprints(rows), len(svm.support_)
    familiar = np.isin(given, own).mean() >= FAMILIAR * count / svm.shape_fit_[0] and len(own) >= DISTINCT * count
    return bool(familiar or np.isin(own, given).all())


def _size(matrix: Rows) -> float:
    return float(np.linalg.norm(matrix.data if sparse.issparse(matrix) else matrix))


def _fingerprints(rows: Rows) -> Vector:
    """A number for each row, which equal rows share. A sparse product sums each row in the same order."""
    direction = np.random.default_rng(0).random(rows.shape[1])
    if sparse.issparse(rows):
        return rows @ direction
    return np.concatenate([sparse.csr_array(part) @ direction for part in np.array_split(rows, rows.size // 10**6 + 1)])
