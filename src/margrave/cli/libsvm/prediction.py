"""Predictions from a model's layout, and LIBSVM's figures on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Rows, Vector
from margrave.io.libsvm.layout import Layout
from margrave.io.libsvm.models import estimator_of

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def outputs(layout: Layout, probabilities: bool) -> Callable[[Rows], Array]:
    """A function from rows to a row of output for each. A precomputed kernel's rows start at index 0.

    That is the prediction; or with `probabilities`, the likeliest class and then the probability of each label.
    """
    labels = layout.labels
    if labels is not None and len(labels) == 1:
        return lambda X: np.tile([labels[0], 1.0][: 1 + probabilities], (X.shape[0], 1))
    model = estimator_of(layout)

    def predict(X: Rows) -> Array:
        if layout.kernel.name == "precomputed":
            X = _kernel_values(X, model.n_features_in_)
        if labels is None or not probabilities:
            return model.predict(X)[:, None]
        chances = model.predict_proba(X)[:, model.classes_.searchsorted(labels)]
        return np.column_stack([labels[chances.argmax(axis=1)], chances])

    return predict


def _kernel_values(X: Rows, count: int) -> Array:
    if X.shape[1] <= count:
        raise ValueError(
            f"The model's kernel is precomputed, and needs the value against training row {count}, but the rows "
            f"end at index {X.shape[1] - 1}. Give each its kernel values against every training row."
        )
    return X[:, 1 : count + 1].toarray()


@dataclass
class Tally:
    """Sums over batches of predictions and labels. Those of squares are about the first pair, to keep their digits."""

    rows: int = 0
    correct: int = 0
    _squared_errors: float = 0.0
    _origin: Array | None = None
    _products: Array | float = 0.0

    def add(self, predicted: Vector, labels: Vector) -> None:
        self.rows, self.correct = self.rows + len(labels), self.correct + int((predicted == labels).sum())
        self._squared_errors += float(((predicted - labels) ** 2).sum())
        columns = np.array([predicted, labels, np.ones(len(labels))])
        self._origin = columns[:, :1] * [[1], [1], [0]] if self._origin is None else self._origin
        columns -= self._origin
        self._products = self._products + columns @ columns.T

    @property
    def accuracy(self) -> float:
        """In percent."""
        return 100 * self.correct / self.rows

    @property
    def mean_squared_error(self) -> float:
        return self._squared_errors / self.rows

    @property
    def squared_correlation(self) -> float:
        products = np.asarray(self._products)
        spread = products - np.outer(products[2], products[2]) / self.rows
        with np.errstate(all="ignore"):
            return float(spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1]))
