"""Snap ML and ReHLine behind scikit-learn's linear interface, for the problems that they can solve."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm


class Unsupported(Exception):
    """The library does not solve this problem."""


def _signs(model: Any, y: np.ndarray) -> np.ndarray:
    model.classes_ = np.unique(y)
    if len(model.classes_) > 2 or model.penalty != "l2" or model.class_weight:
        raise Unsupported
    return np.where(y == model.classes_[1], 1.0, -1.0)


def _rehline(model: Any, X: Any, **terms: np.ndarray) -> np.ndarray:
    """The weights that minimise ReHLine's sum of ReLU and rectified Huber terms. A column of ones is the intercept."""
    from rehline import ReHLine

    ones = np.ones((X.shape[0], 1))
    rows = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
    weights = ReHLine(**terms).fit(rows).coef_
    model.n_features_in_, model.intercept_ = X.shape[1], weights[-1:]
    return weights[:-1]


class SnapML:
    class LinearSVC(svm.LinearSVC):
        def fit(self, X: Any, y: np.ndarray) -> Any:
            from snapml import SupportVectorMachine

            peer = SupportVectorMachine(self.loss, regularizer=1 / self.C, fit_intercept=True)
            peer.fit(X, _signs(self, y))
            self.coef_, self.intercept_ = np.reshape(peer.coef_, (1, -1)), np.reshape(peer.intercept_, 1)
            self.n_features_in_ = X.shape[1]
            return self


class ReHLine:
    class LinearSVC(svm.LinearSVC):
        def fit(self, X: Any, y: np.ndarray) -> Any:
            signs = _signs(self, y)[None]
            ones, root = np.ones_like(signs), np.sqrt(2 * self.C)
            if self.loss == "hinge":
                self.coef_ = _rehline(self, X, U=-self.C * signs, V=self.C * ones)[None]
            else:
                self.coef_ = _rehline(self, X, S=-root * signs, T=root * ones, Tau=np.inf * ones)[None]
            return self

    class LinearSVR(svm.LinearSVR):
        def fit(self, X: Any, y: np.ndarray) -> Any:
            if self.loss != "epsilon_insensitive":
                raise Unsupported
            sides = np.array([[1.0], [-1.0]]) * np.ones(len(y))
            self.coef_ = _rehline(self, X, U=-self.C * sides, V=self.C * (sides * y - self.epsilon))
            return self
