"""What every fitted model can do."""

from abc import ABC, abstractmethod

from margrave.arrays import Array, Rows
from margrave.models.voting import Rule


class Model(ABC):
    """Decision functions, one for each binary problem."""

    @abstractmethod
    def values(self, X: Rows, n_jobs: int | None) -> Array:
        """Float64 decision values, with a row for each problem and a column for each row of `X`."""

    def decide(self, X: Rows, rule: Rule, n_jobs: int | None) -> Array:
        """What `rule` makes of the decision values."""
        return rule(self.values(X, n_jobs), None)[0]
