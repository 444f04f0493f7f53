"""The one quadratic program behind every kernel SVM."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from margrave.arrays import Array, Indices, Vector


@dataclass(frozen=True)
class Dual:
    """Minimise ½ βᵀKβ + linearᵀβ, with lower ≤ β ≤ upper and a fixed sum of β in each group.

    Variable i stands for row `rows[i]` of the kernel matrix. Either each row has one variable, or two side by side.
    Zero lies within every variable's bounds.
    """

    rows: Indices
    linear: Vector
    lower: Vector
    upper: Vector
    sums: tuple[float, ...] = (0.0,)
    # Each variable's group, where there are two.
    groups: Array | None = None
    # For a problem whose solution can shrink to nothing: its size, given the groups' multipliers.
    # The tolerance shrinks with it, since an absolute one would pass anything.
    margin: Callable[[Vector], float] | None = None
    # Whether the multiplier is a threshold that rows under their upper bound must be inside.
    encloses: bool = False

    @property
    def hard(self) -> bool:
        """Whether the bounds are infinite."""
        return bool(self.upper[0] - self.lower[0] == inf)

    @property
    def copies(self) -> int:
        """The variables that each row has."""
        return 2 if len(self.rows) > 1 and self.rows[0] == self.rows[1] else 1

    def spread(self, rows: Indices, coefficients: Vector, size: int) -> Vector:
        """For each variable, its row's entry of `coefficients`, or zero. The kernel matrix has `size` rows."""
        by_row = np.zeros(size)
        by_row[rows] = coefficients
        return by_row[self.rows]
