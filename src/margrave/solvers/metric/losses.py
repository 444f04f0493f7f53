"""How predictions for a batch's validation rows are judged: by squared error, or by log loss after a softmax."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import softmax

from margrave.arrays import Array, Indices, Vector

# The share of the running mean squared error that carries over from one batch to the next.
MEMORY = 0.7
# The softmax follows the batches by Newton steps of this length, whose Hessian has this ridge.
SOFTMAX_STEP = 0.4
SOFTMAX_RIDGE = 2.0


class Loss(ABC):
    # For each row, how far its target is from the typical one.
    surprise: Vector

    @abstractmethod
    def targets(self, rows: Indices) -> Array:
        """What a least-squares fit aims at, with a column for each output."""

    @abstractmethod
    def gradient(self, predictions: Array, targets: Array, means: Vector, weights: Vector) -> Array:
        """Each row's gradient with respect to its predictions. `means` are those of the targets that were fitted."""


class SquaredError(Loss):
    """Half the logarithm of the mean squared error, so that the gradient keeps its size as the error falls."""

    def __init__(self, y: Array) -> None:
        y = y.reshape(len(y), -1)
        y = (y - y.mean(axis=0)) / np.maximum(np.abs(y).max(axis=0), 1e-300)
        self.y = y / np.maximum(y.std(axis=0), 1e-12)
        self.surprise = np.linalg.norm(self.y, axis=1)
        self.error: float | None = None

    def targets(self, rows: Indices) -> Array:
        return self.y[rows]

    def gradient(self, predictions: Array, targets: Array, means: Vector, weights: Vector) -> Array:
        errors = predictions - targets
        error = float(weights @ np.square(errors).sum(axis=1)) / len(errors) + 1e-6
        self.error = error if self.error is None else MEMORY * self.error + (1 - MEMORY) * error
        return errors / self.error


class LogLoss(Loss):
    """The logits are a multiple of the predicted class indicators, plus a multiple of the classes' log shares."""

    def __init__(self, codes: Indices) -> None:
        self.codes, self.multiples = codes, np.array([4.0, 0.0])
        self.surprise = 1 - np.bincount(codes)[codes] / len(codes)

    def targets(self, rows: Indices) -> Array:
        codes = self.codes[rows]
        return codes[:, None] == np.unique(codes)

    def gradient(self, predictions: Array, targets: Array, means: Vector, weights: Vector) -> Array:
        features = np.array([predictions, np.broadcast_to(np.log(means + 1 / len(targets)), predictions.shape)])
        chances = softmax(np.tensordot(self.multiples, features, 1), axis=1)
        errors, slope = chances - targets, self.multiples[0]
        features = (features - (features * chances).sum(axis=2, keepdims=True)).reshape(2, -1)
        hessian = (features * (chances * weights[:, None]).ravel()) @ features.T + SOFTMAX_RIDGE * np.eye(2)
        self.multiples -= SOFTMAX_STEP * np.linalg.solve(hessian, features @ (errors * weights[:, None]).ravel())
        self.multiples[0] = max(self.multiples[0], 1.0)  # A negative slope would reward wrong predictions.
        return slope * errors
