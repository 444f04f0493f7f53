"""What an Auto model is to predict."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector


@dataclass(frozen=True)
class Target:
    """The targets of the rows that have weight. `strata` are their places among the classes, or all zero."""

    y: Array
    strata: Indices
    weights: Vector | None
    notes: list[str]
    # For a classifier, the labels as `y` has them, and the factor on each in a decision.
    labels: Array | None = None
    class_weights: Vector | None = None

    def weights_of(self, rows: Indices) -> Vector:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]
