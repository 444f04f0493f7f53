"""Checks on the data given to an estimator.

scikit-learn's checks take longer than a small fit, so input that is plainly in order passes them by, and
anything else goes through them for their conversions and messages.
"""

from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.matrices.canonical import canonical

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# Up to FEW_ROWS rows, or FEW_CELLS cells of a frame, converting input is quicker than asking whether it holds numbers.
FEW_ROWS = 64
FEW_CELLS = 20_000


def _all_finite(values: Array) -> bool:
    """True only if they are. A sum that overflows gives False too."""
    return isfinite(np.einsum("i->", values.ravel("K")))


def all_text(values: list[Any]) -> bool:
    return set(map(type, values)) == {str}


def _is_frame(X: Any) -> bool:
    return hasattr(X, "to_numpy") and hasattr(X, "columns")


def _plain_columns(X: Any) -> list[str] | None:
    """The names of the columns; empty if they have none. None if scikit-learn would object to them."""
    names = np.asarray(X.columns, object).tolist() if _is_frame(X) else []
    kinds = set(map(type, names))
    return [] if kinds <= {int} else names if kinds == {str} and len(set(names)) == len(names) else None


def _as_array(X: Any) -> Any:
    """A short list or a frame as a matrix, where that is cheap. Anything else as it is."""
    if type(X) is list and len(X) <= FEW_ROWS:
        with suppress(ValueError):  # Lists nested unevenly.
            return np.asarray(X)
    if not _is_frame(X):
        return X
    kinds = list(X.dtypes)
    if kinds and all(hasattr(kind, "fill_value") for kind in kinds):  # pandas's sparse columns.
        zeros = all(kind.fill_value == 0 for kind in kinds)
        return canonical(X.sparse.to_coo()) if zeros else X.sparse.to_dense().to_numpy()
    if len(X) <= FEW_ROWS or prod(X.shape) <= FEW_CELLS:
        return X.to_numpy()
    numeric = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(kinds))
    return X.to_numpy(np.result_type(*set(kinds))) if numeric else X


def _plain_rows(X: Any, order: Any, scan: bool) -> Rows | None:
    """`X` in floats, if it is plainly a matrix of finite numbers."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        X = values = np.asarray(X, X.dtype if X.dtype in _FLOATS else np.float64, order)
    elif type(X) in (sparse.csr_array, sparse.csr_matrix) and X.dtype in _FLOATS:
        values = X.data
    else:
        return None
    return X if X.ndim == 2 and 0 not in X.shape and (not scan or _all_finite(values)) else None


def checked_rows(
    estimator: BaseEstimator, X: Any, *, fitting: bool, either_order: bool = False, scan: bool = True
) -> Rows:
    """`X` as `Rows`, copied only if it has to be. Fitting records its columns; later calls must match them.

    With `either_order`, a frame, a slice or an array in Fortran order is not turned to C order. Without `scan`, NaN
    and infinity may be left for the caller to find.
    """
    X = X if type(X) is np.ndarray else canonical(X)
    known, names = vars(estimator), _plain_columns(X)
    if not fitting and "n_features_in_" not in known:
        check_is_fitted(estimator)
    order = "C" if not either_order or (type(X) is np.ndarray and min(X.strides, default=0) != X.itemsize) else None
    expected = known["feature_names_in_"].tolist() if "feature_names_in_" in known else []
    rows = _plain_rows(_as_array(X), order, scan) if names == expected or (fitting and names) else None
    if rows is None or not (fitting or rows.shape[1] == known["n_features_in_"]):
        with np.errstate(over="ignore", invalid="ignore"):
            rows = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=list(_FLOATS), order=order)
    elif fitting:
        estimator.n_features_in_ = rows.shape[1]
        if names:
            estimator.feature_names_in_ = np.array(names, object)
    if isinstance(rows, np.ndarray):
        return np.asarray(rows) if rows.flags.aligned else np.array(rows)
    return rows if rows is X else canonical(rows)


def checked_weights(sample_weight: Any, count: int) -> Vector:
    """A float64 weight for each of `count` rows: finite, not negative, and not all zero."""
    if sample_weight is None:
        return np.ones(count)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows. Give one weight a row.")
    if not (weights > 0).any() and not np.isnan(weights).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. At least one sample weight must be above zero."
        )
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise ValueError(
            f"sample_weight[{bad[0]}] is {weights[bad[0]]}. Weights must be finite and not negative; "
            "use 0 to leave a row out."
        )
    return weights


def _plain_labels(y: Array, given: Any) -> bool:
    """Whether these are all text, or were `given` in a type of NumPy's own."""
    return all_text(y.tolist()) if y.dtype.kind == "O" else isinstance(given, np.dtype) and y.dtype.kind in "biufU"


def one_for_each_row(estimator: BaseEstimator, y: Any, count: int) -> Array:
    """`y` as an array with one or several columns, flat if it has one."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y = dense(canonical(y))
    plain = np.asarray(y) if hasattr(y, "iloc") and y.ndim == 1 else y
    if type(plain) is np.ndarray and plain.ndim == 1 and _plain_labels(plain, y.dtype):
        y = plain
    else:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=estimator)
        y = y if y.ndim == 2 and y.shape[1] > 1 else column_or_1d(y, warn=True)
    if len(y) != count:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: X has {count}, y has {len(y)}.")
    return y


def checked_targets(estimator: BaseEstimator, y: Any, count: int) -> Array:
    """Regression targets in float64: a vector, or a matrix with a column for each target."""
    targets = one_for_each_row(estimator, y, count).astype(np.float64)
    return targets if _all_finite(targets) else check_array(targets, ensure_2d=False, input_name="y")


@dataclass(frozen=True)
class Labels:
    """The classes of a fit. A class with no weight is left out, unless only one would remain, and has the code −1."""

    classes: Array
    # Each row's position in `classes`; for a multilabel target, the indicator matrix itself.
    codes: Indices
    class_weight: Vector
    # Sample weights times class weights; for a multilabel target, with a column for each label.
    weights: Array

    @property
    def multilabel(self) -> bool:
        return self.codes.ndim == 2


def classes_in(y: Array) -> Array:
    """The distinct labels in order, refusing any that cannot name a class."""
    if y.dtype.kind == "O":
        if all_text(labels := y.tolist()):
            return np.array(sorted(set(labels)), object)
        check_classification_targets(y)
    classes = np.unique(y)
    if y.dtype.kind == "f" and not all(label.is_integer() for label in classes.tolist()):
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
    return classes


def checked_labels(estimator: BaseEstimator, y: Any, sample_weight: Vector, class_weight: Any) -> Labels:
    """Encode the labels, and weigh them. "balanced" counts a row of weight 2 as two rows."""
    y = one_for_each_row(estimator, y, len(sample_weight))
    if y.ndim == 2:
        return _label_sets(y, sample_weight, class_weight)
    classes = classes_in(y)
    if 2 * len(classes) > len(y):
        check_classification_targets(y)  # Warns that these look like targets for regression.
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    codes = np.searchsorted(classes, y)
    totals = np.bincount(codes, sample_weight, len(classes))
    factors = class_factors(class_weight, classes, totals)
    weights, kept = sample_weight * factors[codes], totals * factors > 0
    if not kept.all():
        if not kept.any():
            raise ValueError("class_weight leaves no row with any weight. Give weight to the classes in y.")
        if kept.sum() == 1:  # A bootstrap sample may be so. Against an empty class, the fit is a constant model.
            kept[kept.argmin()] = True
        classes, factors, codes = classes[kept], factors[kept], np.where(kept, kept.cumsum() - 1, -1)[codes]
    return Labels(classes, codes, factors, weights)


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Vector:
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight is {class_weight}. Weights must be finite and not negative.")
    return factors


def _label_sets(y: Array, sample_weight: Vector, class_weight: Any) -> Labels:
    """Each column is a problem of its own, whose classes 0 and 1 are what `class_weight` refers to."""
    if type_of_target(y) != "multilabel-indicator" or not np.isin(y, (0, 1)).all():
        raise ValueError(
            f"y has {y.shape[1]} columns, so it must be a multilabel indicator matrix of 0 and 1. For columns "
            "of other labels, wrap the estimator in sklearn.multioutput.MultiOutputClassifier."
        )
    codes = y.astype(np.intp)
    totals = [np.bincount(column, sample_weight, 2) for column in codes.T]
    factors = np.array([class_factors(class_weight, np.arange(2), total) for total in totals])
    labels = np.arange(y.shape[1])
    return Labels(labels, codes, factors, sample_weight[:, None] * factors[labels, codes])
