"""Settling an estimator's kernel on its training data, and catching data that does not suit it."""

import warnings
from dataclasses import replace
from math import isfinite, sqrt
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Rows, Vector
from margrave.estimators.advice import overflow_error
from margrave.estimators.validation.inputs import checked_rows
from margrave.matrices.canonical import canonical
from margrave.matrices.centres import distant_centre
from margrave.matrices.gram.layout import SPARSE_FROM
from margrave.matrices.kernels.kernel import BIT_KERNELS, KERNELS_WITH_GAMMA, NON_NEGATIVE_KERNELS, Kernel
from margrave.matrices.kernels.table import KERNELS
from margrave.matrices.moments import Moments, moments

# A column swamps the others when it holds SWAMPING_SHARE of the variance, and SWAMPING_RATIO times a typical column's.
SWAMPING_SHARE = 0.3
SWAMPING_RATIO = 400
# The largest asymmetry, relative to the matrix, that is put down to rounding.
ASYMMETRY = 1e-4
# A matrix of up to SYMMETRY_WHOLE rows is compared with its transpose whole, and a larger one on SYMMETRY_ROWS rows.
SYMMETRY_WHOLE = 1000
SYMMETRY_ROWS = 32
# An array of this many bits or more is not converted to floats.
MANY_BITS = 1 << 20


class ScalingWarning(UserWarning):
    """The columns are on such different scales that the kernel sees only some of them."""


def is_supplied(kernel: Any) -> bool:
    """Whether the user gives the kernel's values, as a matrix or through a function."""
    return callable(kernel) or kernel == "precomputed"


def stays_in_bytes(kernel: Any, X: Any) -> bool:
    """Whether these are many rows of bits for a kernel that packs them. As floats they would take eight times more."""
    if kernel not in BIT_KERNELS or type(X) is not np.ndarray or X.ndim != 2 or X.dtype.kind not in "biu":
        return False
    return X.size >= MANY_BITS and len(X) >= SPARSE_FROM and X.min() >= 0 and X.max() <= 1


def rows_for_kernel(estimator: BaseEstimator, kernel: Any, X: Any, *, fitting: bool) -> Rows:
    """`checked_rows` that suit the kernel. A callable gets them as they are, as only it knows what they may be."""
    if callable(kernel):
        return canonical(X)
    if kernel == "precomputed" and sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported. Pass the matrix with .toarray().")
    if stays_in_bytes(kernel, X):
        checked_rows(estimator, X[:1], fitting=fitting)
        return np.ascontiguousarray(X.view(np.uint8) if X.itemsize == 1 else X, np.uint8)
    X = checked_rows(estimator, X, fitting=fitting)
    if kernel in NON_NEGATIVE_KERNELS:
        check_not_negative(X)
    return X


def kernel_for(estimator: BaseEstimator, X: Rows, weights: Vector, centred: bool) -> Kernel:
    """The kernel that the parameters name. `centred` says that moving every row leaves the problem as it is."""
    name, gamma = estimator.kernel, estimator.gamma
    if callable(name) or name not in KERNELS_WITH_GAMMA:
        return Kernel(name, 0.0, origin=distant_centre(X) if name == "linear" and centred else None)
    if gamma == "scale":
        with np.errstate(all="ignore"):
            columns = moments(X, weights)
            if from_radius := KERNELS[name].scale_from_radius:
                columns = replace(columns, mean=np.zeros_like(columns.mean))
            variance = columns.overall_variance
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        gamma = sqrt(gamma) if from_radius else gamma
        if not (isfinite(variance) and isfinite(gamma)):
            raise overflow_error()
        _warn_of_swamping(columns, getattr(estimator, "feature_names_in_", None))
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    return Kernel(name, float(gamma), int(estimator.degree), float(estimator.coef0))


def _warn_of_swamping(columns: Moments, names: Array | None) -> None:
    means = np.sort(columns.mean)
    level = min(means[(len(means) - 1) // 2], means[len(means) // 2], key=abs)  # A median that is one of them.
    shares = columns.variance + (columns.mean - level) ** 2
    worst = shares.argmax()
    if shares[worst] <= SWAMPING_RATIO * shares[shares.argmin()] or shares[worst] <= SWAMPING_SHARE * shares.sum():
        return
    others = shares[(columns.variance > 0) & (np.arange(len(shares)) != worst)]
    if len(others) and shares[worst] > SWAMPING_RATIO * np.median(others):
        column = columns.columns[worst]
        warnings.warn(
            f"Column {column if names is None else repr(names[column])} is about "
            f"{np.sqrt(shares[worst] / np.median(others)):.3g} times a typical column in spread or offset, so it "
            "decides gamma='scale' and the others count for little. Scale the columns first, for example with "
            "make_pipeline(StandardScaler(), model).",
            ScalingWarning,
            stacklevel=6,
        )


def check_not_negative(X: Rows) -> None:
    values = X if isinstance(X, np.ndarray) else X.data
    if values.min(initial=0) < 0:
        raise ValueError(
            f"Negative values in data: the chi2 kernel is for counts and histograms, but X holds {values.min():g}. "
            "Use MinMaxScaler, or another kernel."
        )


def check_kernel_matrix(matrix: Array) -> None:
    """Refuse a matrix that is plainly not a kernel's."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be a square matrix. Input is a {matrix.shape[0]}x{matrix.shape[1]} matrix. "
            "Pass the kernel between every two training rows."
        )
    step = len(matrix) // SYMMETRY_ROWS if len(matrix) > SYMMETRY_WHOLE else 1
    rows = matrix[::step]
    if np.abs(rows - matrix[:, ::step].T).max() > ASYMMETRY * np.abs(rows).max():
        raise ValueError(
            "The kernel matrix is not symmetric. Its rows and columns must be the same samples in the same "
            "order, even if you sort them by class; if they are, pass (K + K.T) / 2."
        )
    if np.abs(matrix.diagonal()).max() <= 1e-6 * matrix[0].max() > 0 and matrix[0].min() >= 0:
        raise ValueError(
            "The kernel matrix has a zero diagonal and positive entries elsewhere, so it looks like a distance "
            "matrix. Pass similarities instead, such as np.exp(-gamma * D**2)."
        )
