"""The one quadratic program behind every kernel SVM."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from margrave.arrays import Array, Indices, Vector


@dataclass(frozen=True)
class Dual:
    """Minimise ½ βᵀ(K + diag(ridge))β + linearᵀβ, with lower ≤ β ≤ upper and a fixed sum of β in each group.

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
    # A squared loss has a positive ridge in place of finite bounds: 1 / (2 × cost).
    ridge: Vector | None = None

    @property
    def hard(self) -> bool:
        """Whether nothing holds the coefficients back, as with C = ∞."""
        return self.ridge is None and bool(self.upper[0] - self.lower[0] == inf)

    @property
    def unconstrained(self) -> bool:
        """Whether no variable has a bound, as in least squares. The optimum then solves a linear system."""
        return self.ridge is not None and bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    @property
    def magnitudes(self) -> Vector:
        """How large each coefficient can be: its bound, or under a ridge its size at an error as large as `scale`."""
        widths = self.upper - self.lower
        return widths if self.ridge is None else np.minimum(widths, (self.scale or 1.0) / self.ridge)

    @property
    def costs(self) -> tuple[Vector, Vector]:
        """What the primal charges for a unit of loss on either side, with the signs of `lower` and `upper`."""
        if self.ridge is None:
            return self.lower, self.upper
        return np.sign(self.lower) / (2 * self.ridge), np.sign(self.upper) / (2 * self.ridge)

    @cached_property
    def max_magnitude(self) -> float:
        return float(np.maximum.reduce(self.magnitudes))

    @cached_property
    def scale(self) -> float:
        """The size of the linear term, and so of the gradient."""
        return float(np.maximum.reduce(np.abs(self.linear)))

    @property
    def copies(self) -> int:
        """The variables that each row has."""
        return 2 if len(self.rows) > 1 and self.rows[0] == self.rows[1] else 1

    def spread(self, rows: Indices, coefficients: Vector, size: int) -> Vector:
        """For each variable, its row's entry of `coefficients`, or zero. The kernel matrix has `size` rows."""
        by_row = np.zeros(size)
        by_row[rows] = coefficients
        return by_row[self.rows]

    def part(self, kept: Array) -> "Dual":
        """The problem on some of the variables, with the others at zero."""
        arrays = {name: getattr(self, name) for name in ("rows", "linear", "lower", "upper", "groups", "ridge")}
        return replace(self, **{name: array[kept] for name, array in arrays.items() if array is not None})

    def boxed(self) -> "Dual":
        """A problem with a ridge, within finite bounds that do not hold a convex one back.

        At its optimum, Σ ridge β² ≤ Σ linear² / ridge.
        """
        if self.ridge is None:
            return self
        limit = 2 * np.sqrt((self.linear**2 / self.ridge).sum() / self.ridge)
        return replace(self, lower=np.maximum(self.lower, -limit), upper=np.minimum(self.upper, limit))

    def reweighted(self, factors: Vector) -> "Dual":
        """The problem with each variable's cost multiplied by a positive factor."""
        ridge = None if self.ridge is None else self.ridge / factors
        return replace(self, lower=self.lower * factors, upper=self.upper * factors, ridge=ridge)

    def thinned(self, stride: int) -> "Dual":
        """The problem on one row in `stride`, whose costs grow to stand for the rest."""
        count = len(self.rows) // self.copies // stride
        rows = stride * np.arange(count) + np.random.default_rng(0).integers(stride, size=count)
        # However rare a class is, one of its rows is there.
        rows = np.union1d(rows, np.array([self.lower.argmin(), self.upper.argmax()]) // self.copies)
        part = self.part((self.copies * rows[:, None] + np.arange(self.copies)).ravel())
        if self.ridge is not None:
            return part.reweighted(np.full(len(part.rows), len(self.rows) / len(part.rows)))
        sides = (part.lower, self.lower), (part.upper, self.upper)
        lower, upper = (ends * (whole.sum() / (ends.sum() or 1.0)) for ends, whole in sides)
        return replace(part, lower=lower, upper=upper)
