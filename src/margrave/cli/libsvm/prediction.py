"""Predictions from a model's layout, and LIBSVM's figures on them. None of it needs scikit-learn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from margrave.arrays import Array, Rows, Vector
from margrave.cli.output import destination
from margrave.io.libsvm.layout import ModelLayout
from margrave.models.imported import resized
from margrave.models.model import Model
from margrave.models.voting import by_sign

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def write_predictions(
    predict: Callable[[Rows], Array], batches: Iterable[tuple[Rows, Vector]], output_file: str, first_line: str = ""
) -> "RunningScores":
    """`predict` gives each row's prediction, followed by any probabilities."""
    scores = RunningScores()
    with destination(output_file) as file:
        file.write(first_line.encode())
        for X, labels in batches:
            found = predict(X)
            line = "%.17g" + " %g" * (found.shape[1] - 1) + "\n"
            file.write((line * len(found) % tuple(found.ravel().tolist())).encode())
            scores.add(found[:, 0], labels)
    return scores


def predictor_of(layout: ModelLayout, probabilities: bool) -> Callable[[Rows], Array]:
    """A function from rows to a row of output for each. A precomputed kernel's rows start at index 0.

    That is the prediction; or with `probabilities`, the likeliest class and then the probability of each label.
    """
    labels, order = np.asarray(layout.labels), layout.order
    if order and len(labels) == 1:
        return lambda X: np.tile([labels[0], 1.0][: 1 + probabilities], (X.shape[0], 1))
    calibration = layout.calibration(from_file=True) if probabilities else None
    supplied = layout.kernel.name == "precomputed"

    @lru_cache(1)
    def model_for(width: int) -> Model:
        vectors = layout.vectors if supplied else resized(layout.vectors, width)
        return layout.decision(vectors, np.arange(len(layout.support)))

    def predict(X: Rows) -> Array:
        X = _kernel_values(X, int(layout.support.max(initial=0)) + 1) if supplied else X
        model = model_for(X.shape[1])
        if layout.svm_type == "one_class":
            return 2 * model.decide(X, by_sign, None) - 1
        if order is None:
            return model.values(X, None).T
        if calibration is None:
            return np.sort(labels)[model.decide(X, order.by_votes, None), None]
        shares = np.exp(calibration.log_probabilities(model.values(X, None).T))[:, order.classes]
        return np.column_stack([labels[shares.argmax(axis=1)], shares])

    return predict


def _kernel_values(X: Rows, count: int) -> Array:
    if X.shape[1] <= count:
        raise ValueError(
            f"The model's kernel is precomputed, and needs the value against training row {count}, but the rows "
            f"end at index {X.shape[1] - 1}. Give each its kernel values against every training row."
        )
    return X[:, 1 : count + 1].toarray()


@dataclass
class RunningScores:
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

    def prediction_lines(self, regression: bool) -> str:
        if not regression:
            return f"Accuracy = {self.accuracy:g}% ({self.correct}/{self.rows}) (classification)"
        return (
            f"Mean squared error = {self.mean_squared_error:g} (regression)\n"
            f"Squared correlation coefficient = {self.squared_correlation:g} (regression)"
        )

    def validation_lines(self, regression: bool) -> str:
        if not regression:
            return f"Cross Validation Accuracy = {self.accuracy:g}%"
        return (
            f"Cross Validation Mean squared error = {self.mean_squared_error:g}\n"
            f"Cross Validation Squared correlation coefficient = {self.squared_correlation:g}"
        )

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
