"""Reads a fitted kernel model's attributes as binary problems over its training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.operations.reference.kernel_values import (
    Kernel,
    LandmarkKernel,
    LinearKernel,
    callable_kernel,
    named_kernel,
)
from margrave.operations.reference.points import pieces
from margrave.operations.reference.training import UNKNOWN, Training, mismatch

# Relative slack on bounds and sums, by the coefficients' size in bytes: room for a long run of updates.
ROUNDING = {8: 1e-9, 4: 1e-5}


@dataclass(frozen=True)
class Binary:
    """One problem of a classifier. The arrays have an entry for each of `rows`."""

    rows: Indices
    signs: Vector
    weights: Vector
    coefficients: Vector
    intercept: float


@dataclass(frozen=True)
class Regression:
    """One target of a regressor."""

    targets: Vector
    coefficients: Vector
    intercept: float


class Fitted:
    """A kernel model beside its training rows, with a row of `coefficients` for each of `dual_coef_`."""

    def __init__(self, model: BaseEstimator, training: Training) -> None:
        if (done := getattr(model, "compression_", None)) and done.n_vectors < done.original_vectors:
            raise ValueError("A compressed model is not the optimum of any training set. Verify the original.")
        if getattr(getattr(model, "certificate_", None), "landmarks", None) and not hasattr(model, "row_coef_"):
            raise ValueError("A slimmed landmark model has lost the coefficients to check. Verify the original.")
        self.model, self.training = model, training
        self.weights = training.weights()
        self.rows = np.arange(len(training))
        trained_on = getattr(model, "shape_fit_", self.rows.shape)[0]
        if trained_on != len(self.rows) or np.any(model.support_ >= len(self.rows)):
            raise mismatch(f"it has {len(self.rows)} rows, and the model was trained on {trained_on}")
        self.support = np.asarray(model.support_, dtype=np.intp)
        self.kernel: Kernel
        if callable(model.kernel):
            self.kernel = callable_kernel(model.kernel, training.X)
        else:
            X = training.matrix(model)
            self.kernel = named_kernel(model, X)
            if model.kernel != "precomputed":
                self.support = self._locate_support(X)
        dual_coef = dense(model.dual_coef_)
        self.rounding = ROUNDING[dual_coef.dtype.itemsize]
        self.landmarks: int | None = None
        self.disagreement = 0.0
        if hasattr(model, "row_coef_"):
            self._approximate(dual_coef)
        else:
            self.coefficients = np.zeros((len(dual_coef), len(self.rows)))
            self.coefficients[:, self.support] = dual_coef

    def _approximate(self, dual_coef: Array) -> None:
        """Turn to the kernel through the landmarks, and see how far `dual_coef_` is from what `row_coef_` implies."""
        exact, self.landmarks = self.kernel, len(self.support)
        self.kernel = kernel = LandmarkKernel(exact.take, exact.block, exact.tile_rows, landmarks=self.support)
        self.coefficients = self.model.row_coef_.toarray()
        errors = dual_coef - [kernel.expansion(self.rows, own) for own in self.coefficients]
        self.disagreement = float(np.abs(errors @ kernel.matrix).max())

    @property
    def from_scikit_learn(self) -> bool:
        return any(kind.__module__.startswith("sklearn.svm.") for kind in type(self.model).__mro__)

    @cached_property
    def leeway(self) -> float:
        """How far rounding alone may set an intercept from the one that the coefficients imply."""
        return self.kernel.level_rounding(self.rows, np.abs(self.coefficients).max(axis=0))

    def values(self, problem: int, rows: Indices, coefficients: Vector, total: float = 0.0) -> Vector:
        """Kβ for one problem. Margrave's linear kernel predicts by `coef_`, whose `disagreement` with β is noted."""
        if not isinstance(self.kernel, LinearKernel) or self.from_scikit_learn:
            return self.kernel.apply(rows, coefficients, total)
        values, apart = self.kernel.judge(self._coef[[problem]], rows, coefficients, total)
        self.disagreement = max(apart, self.disagreement)
        return values

    @cached_property
    def _coef(self) -> Rows:
        return self.model.coef_

    def regressions(self) -> Iterator[Regression]:
        return map(Regression, self.training.targets(len(self.coefficients)), self.coefficients, self.model.intercept_)

    def binaries(self, use_class_weight: bool = True) -> Iterator[Binary]:
        """A classifier's problems, in the order of `intercept_`."""
        multilabel = np.ndim(self.model.class_weight_) == 2  # A pair of weights for each label.
        return self._of_labels() if multilabel else self._of_classes(use_class_weight)

    def _of_labels(self) -> Iterator[Binary]:
        for label, (absent, present) in zip(self.regressions(), self.model.class_weight_, strict=True):
            if not np.isin(label.targets, (0, 1)).all():
                raise mismatch("y is not an indicator matrix of 0 and 1")
            weights = self.weights * np.where(label.targets, present, absent)
            yield Binary(self.rows, 2 * label.targets - 1, weights, label.coefficients, label.intercept)

    def _of_classes(self, use_class_weight: bool) -> Iterator[Binary]:
        numbers = self.training.class_numbers(self.model)
        weights = self.weights * (numbers != UNKNOWN)
        if use_class_weight:
            weights = weights * np.asarray(self.model.class_weight_)[numbers]
        count = len(self.model.classes_)
        present = np.bincount(numbers[weights > 0], minlength=count) > 0
        if not present.all() and count > 2:
            raise mismatch(f"no row of positive weight has the label {self.model.classes_[~present][0]}")
        against_rest = len(self.coefficients) == count if self.landmarks is None else self.model.multi_class == "ovr"
        in_pairs = count > 2 and not against_rest
        problems = self._pairs(numbers, count) if in_pairs else self._against_the_rest(count)
        for (rows, positive, coefficients), intercept in zip(problems, self.model.intercept_, strict=True):
            signs = np.where(numbers[rows] == positive, 1.0, -1.0)
            yield Binary(rows, signs, weights[rows], coefficients, float(intercept))

    def _pairs(self, numbers: Indices, count: int) -> Iterator[tuple[Indices, int, Array]]:
        """LIBSVM's layout: a row's coefficients against the other classes, in their order. Landmarks: by pair."""
        members = [np.flatnonzero(numbers == number) for number in range(count)]
        for number, (first, second) in enumerate(combinations(range(count), 2)):
            one, other = (second - 1, first) if self.landmarks is None else (number, number)
            parts = self.coefficients[one, members[first]], self.coefficients[other, members[second]]
            yield np.concatenate([members[first], members[second]]), first, np.concatenate(parts)

    def _against_the_rest(self, count: int) -> Iterator[tuple[Indices, int, Array]]:
        """A row of coefficients for each class. Two classes have only the second's."""
        for positive, coefficients in enumerate(self.coefficients, start=count - len(self.coefficients)):
            yield self.rows, positive, coefficients

    def _locate_support(self, X: Rows) -> Indices:
        """The support vectors' row numbers, once their values are found at those rows."""
        candidates = [self.support]
        kept = np.flatnonzero(self.weights)
        if self.from_scikit_learn and len(kept) < len(self.rows) and np.all(self.support < len(kept)):
            candidates.append(kept[self.support])  # It numbers the rows after dropping those of no weight.
        for support in candidates:
            if _same_rows(X, support, self.model.support_vectors_):
                return support
        raise mismatch("the rows of X at support_ differ from support_vectors_")


def _same_rows(X: Rows, rows: Indices, vectors: Any) -> bool:
    for piece in pieces(len(rows)):
        given, stored = X[rows[piece]], vectors[piece]
        if sparse.issparse(given) or sparse.issparse(stored):
            given, stored = sparse.csr_array(given), sparse.csr_array(stored)
            stored.resize(given.shape)  # scikit-learn-intelex leaves off the last columns if they are empty.
        if (given != stored).sum():
            return False
    return True
