"""The rows and targets that a caller gives, in whatever container."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, get_tags

from margrave.arrays import Array, Indices, Rows, Vector, row_count, sampled, take
from margrave.estimators.validation.inputs import checked_weights
from margrave.matrices.canonical import canonical
from margrave.runtime.device import to_host
from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables.columns import Factor
from margrave.workflows.tables.frames import records_of
from margrave.workflows.targets import class_codes


@dataclass(frozen=True)
class FitInput:
    """The arguments of a fit. `pairwise` says that `X` is a kernel matrix, with a column for each row."""

    X: Any
    y: Any
    weights: Vector | None
    pairwise: bool

    @staticmethod
    def of(model: BaseEstimator, X: Any, y: Any, sample_weight: Any) -> "FitInput":
        X, y = (sliceable(to_host(one)) for one in (X, y))
        if isinstance(X, Mapping):
            X = records_of(X)
        if isinstance(X, str) or not (hasattr(X, "shape") or hasattr(X, "__len__")):
            raise TypeError(f"X is a {type(X).__name__}, but it must be the training rows. Read them in first.")
        count, pairwise = row_count(X), get_tags(model).input_tags.pairwise
        if y is not None and row_count(y) != count:
            raise ValueError(f"X has {count:,} rows, but y has {row_count(y):,}. Give one target a row.")
        weights = None if sample_weight is None else checked_weights(to_host(sample_weight), count)
        return FitInput(np.asarray(X) if pairwise else X, y, weights, pairwise)

    def __len__(self) -> int:
        return row_count(self.X)

    def __getitem__(self, rows: Indices | slice) -> "FitInput":
        X = self.X[rows][:, rows] if self.pairwise else take(self.X, rows)
        y, weights = (None if one is None else take(one, rows) for one in (self.y, self.weights))
        return FitInput(X, y, weights, self.pairwise)


def sliceable(X: Any) -> Any:
    """`X` in a form from which rows can be taken, if it is a sparse matrix or a lazy frame."""
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        return frame.collect().to_native()
    return canonical(X)


def at_most(X: Any, size: int) -> Any:
    """A sample of the rows of `X`, if it has more than `size`."""
    X = sliceable(X)
    if isinstance(X, Mapping | str) or not hasattr(X, "__len__"):
        return X
    return X if row_count(X) <= size else take(X, sampled(row_count(X), size))


def matrix_of(rows: Rows) -> Rows:
    """Rows that the SVM has accepted, as an array or a CSR matrix of floats."""
    rows = check_array(rows, accept_sparse="csr", dtype=(np.float64, np.float32), order="C", ensure_all_finite=False)
    return sparse.csr_array(rows) if sparse.issparse(rows) else rows


def codes_among(y: Array, classes: Array) -> Indices:
    """`class_codes`, which refuses labels of which none is a class."""
    if ((codes := class_codes(y, classes)) < 0).all():
        found, known = listed(Factor.of(y).values), listed(classes.tolist(), 20)
        raise ValueError(f"{parameter('y')} holds {found}, but the model's classes are {known}.")
    return codes
