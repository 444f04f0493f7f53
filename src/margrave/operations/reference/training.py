"""The data that a model is said to have been trained on, checked against the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d

from margrave.arrays import Array, Indices, Rows, Vector, dense

UNKNOWN = -1  # The class number of a row whose label the model does not have.


def mismatch(detail: str) -> ValueError:
    return ValueError(f"This is not the model's training data: {detail}. Pass the data that it was fitted on.")


@dataclass(frozen=True)
class Training:
    """The caller's arguments. Each method returns one of them, checked."""

    X: Any
    y: ArrayLike | None
    sample_weight: ArrayLike | None

    def __len__(self) -> int:
        return int(self.X.shape[0]) if hasattr(self.X, "shape") else len(self.X)

    def matrix(self, model: BaseEstimator) -> Rows:
        """The rows as a float array or a canonical CSR copy."""
        X = check_array(self.X, accept_sparse="csr", dtype=(np.float64, np.float32), input_name="X")
        if X.shape[1] != model.n_features_in_:
            raise mismatch(f"it has {X.shape[1]} columns, and the model has {model.n_features_in_}")
        if sparse.issparse(X):
            X = sparse.csr_array(X, copy=True)
            X.sum_duplicates()
        return X

    def weights(self) -> Vector:
        weights = np.asarray(1.0 if self.sample_weight is None else self.sample_weight, dtype=np.float64)
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("sample_weight must be finite and not negative.")
        return self._one_per_row(weights, "sample_weight") if weights.ndim else np.full(len(self), weights)

    def targets(self, problems: int) -> Array:
        """The numbers in y, with a row for each problem."""
        y = check_array(self._given_y(), accept_sparse=True, ensure_2d=False, dtype=np.float64, input_name="y")
        targets = (dense(y)).reshape(y.shape[0], -1).T
        if targets.shape != (problems, len(self)):
            raise mismatch(f"y has shape {y.shape}, for {len(self)} rows and {problems} output(s)")
        return targets

    def class_numbers(self, model: BaseEstimator) -> Indices:
        """Each row's place in `classes_`. Only a row of no weight may have a label that is not there."""
        places = {label: place for place, label in enumerate(model.classes_.tolist())}
        labels = self._one_per_row(column_or_1d(self._given_y()), "y").tolist()
        numbers = np.array([places.get(label, UNKNOWN) for label in labels], dtype=np.intp)
        class_weight = model.class_weight if isinstance(model.class_weight, dict) else {}
        for row in np.flatnonzero((numbers == UNKNOWN) & (self.weights() > 0)):
            if class_weight.get(labels[row]) != 0:
                raise mismatch(f"it holds the label {labels[row]!r}, which is not among the model's classes")
        return numbers

    def _given_y(self) -> ArrayLike:
        if self.y is None:
            raise ValueError("y is needed to verify a classifier or a regressor.")
        return self.y

    def _one_per_row(self, values: Array, name: str) -> Array:
        if values.shape != (len(self),):
            raise mismatch(f"{name} has shape {values.shape}, and X has {len(self)} rows")
        return values
