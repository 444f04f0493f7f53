"""What every fitted model can do."""

from abc import ABC, abstractmethod

import numpy as np

from margrave.arrays import Array, Rows, Vector, row_count, take
from margrave.models.voting import Rule

# Decision values held at a time. With many classes, those of all the rows would dwarf the data.
CHUNK = 1 << 20


def check_width(X: Rows, width: int) -> None:
    """Compiled loops check no bounds, and the check of the input goes by an attribute that users can edit."""
    if X.shape[1] != width:
        raise ValueError(
            f"X has {X.shape[1]} features, but the model was fitted on {width}. Do not edit n_features_in_."
        )


class Model(ABC):
    """Decision functions, one for each binary problem."""

    intercepts: Vector

    @abstractmethod
    def values(self, X: Rows, n_jobs: int | None) -> Array:
        """Float64 decision values, with a row for each problem and a column for each row of `X`."""

    def decide(self, X: Rows, rule: Rule, n_jobs: int | None) -> Array:
        """What `rule` makes of the decision values."""
        return rule(self.values(X, n_jobs), None)[0]


class RowwiseModel(Model):
    """A model that computes each row's values from that row, and so can decide a chunk of rows at a time."""

    def decide(self, X: Rows, rule: Rule, n_jobs: int | None) -> Array:
        count, step = row_count(X), max(CHUNK // len(self.intercepts), 1)
        chunks = [X] if count <= step else (take(X, slice(at, at + step)) for at in range(0, count, step))
        return np.concatenate([rule(self.values(chunk, n_jobs), None)[0] for chunk in chunks])
