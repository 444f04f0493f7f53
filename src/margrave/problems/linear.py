"""The problems of the linear SVMs, and the few lines that state each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.problems.formulations import quantile_bounds


@dataclass(frozen=True)
class LinearProblem:
    """Minimise ½‖w‖² + total·b + Σ loss(target − w·x − b), or the same with ‖w‖₁.

    A residual costs `upper` for each unit above `epsilon`, and `-lower` for each unit below `-epsilon`; the
    units are squared if `squared`. In the dual, w = Σ βx with Σβ = `total` if the intercept is free, and
    lower ≤ β ≤ upper. With squared losses only the bounds' signs hold.
    """

    targets: Vector
    lower: Vector
    upper: Vector
    epsilon: float = 0.0
    squared: bool = False
    total: float = 0.0

    @cached_property
    def mean_cost(self) -> float:
        return float((self.upper.sum() - self.lower.sum()) / len(self.targets))

    @cached_property
    def two_sided(self) -> bool:
        """Whether rows pay on both sides of their targets, as in a regression."""
        return bool(self.upper @ self.lower)

    @property
    def terms(self) -> tuple[Vector, Vector, Vector, float, bool]:
        """The losses as compiled code takes them."""
        return self.targets, self.lower, self.upper, self.epsilon, self.squared

    @property
    def squared_smoothing(self) -> tuple[float, float, float]:
        """A squared loss's slope as `compiled.linear.losses` takes it: twice the excess, with no cap."""
        return self.epsilon, 2.0, np.inf

    def subset(self, chosen: Indices) -> "LinearProblem":
        return replace(self, targets=self.targets[chosen], lower=self.lower[chosen], upper=self.upper[chosen])

    def clipped(self, beta: Vector) -> Vector:
        """The nearest β that the bounds allow."""
        if self.squared:
            return beta * (np.where(beta > 0, self.upper, self.lower) != 0)
        return np.clip(beta, self.lower, self.upper)

    def scaled(self, factor: float) -> "LinearProblem":
        """The problem with C multiplied by `factor`."""
        return replace(self, lower=factor * self.lower, upper=factor * self.upper)

    def with_offsets(self, offsets: Vector) -> "LinearProblem":
        """The problem in which these fixed terms are added to the scores."""
        return replace(self, targets=self.targets - offsets)


def classification(positive: Mask, cost: Vector, squared: bool) -> LinearProblem:
    """The hinge: a row pays for falling short of its label, ±1, and nothing for passing it."""
    signs = positive.astype(np.float64)
    upper = cost * signs
    signs *= 2
    signs -= 1
    return LinearProblem(signs, upper - cost, upper, squared=squared)


def outputs_of(codes: Indices, classes: int) -> range:
    """The classes, or the labels of an indicator matrix, that each need a problem against the rest."""
    return range(1, 2) if classes == 2 and codes.ndim == 1 else range(classes)


def against_rest(codes: Indices, cost: Array, output: int, squared: bool) -> LinearProblem:
    if codes.ndim == 2:
        return classification(codes[:, output] == 1, cost[:, output], squared)
    return classification(codes == output, cost, squared)


def regression(
    targets: Vector, cost: Vector, epsilon: float, squared: bool, quantile: float | None = None
) -> LinearProblem:
    """A row pays on either side of the tube."""
    return LinearProblem(np.array(targets), *quantile_bounds(cost, quantile), float(epsilon), squared)


def one_class(weights: Vector, nu: float) -> LinearProblem:
    """Schölkopf's separation from the origin, on LIBSVM's scale."""
    zeros = np.zeros(len(weights))
    return LinearProblem(zeros, zeros, weights, total=nu * float(weights.sum()))


@dataclass(frozen=True)
class CrammerSingerProblem:
    """Minimise ½ Σₖ‖wₖ‖² + Σ cost · maxₖ(scoreₖ + marginₖ − the label's score).

    In the dual each row has a point α of the simplex over the classes, and β is cost × ([k = label] − α).
    """

    labels: Indices
    cost: Vector
    classes: int
    # A fixed term in each row's score for each class, if there is one.
    offsets: Array | None = None

    @cached_property
    def mean_cost(self) -> float:
        return float(self.cost.mean())

    @cached_property
    def own(self) -> tuple[Indices, Indices]:
        """Indexes each row's own class, in an array with a column for each class."""
        return np.arange(len(self.labels)), self.labels

    @cached_property
    def margins(self) -> Array:
        """By how much each row's own score should exceed that of each class."""
        margins = np.ones((len(self.labels), self.classes))
        if self.offsets is not None:
            margins += self.offsets - self.offsets[self.own][:, None]
        margins[self.own] = 0.0
        return margins

    def scaled(self, factor: float) -> "CrammerSingerProblem":
        """The problem with C multiplied by `factor`."""
        return replace(self, cost=factor * self.cost)

    def with_offsets(self, offsets: Array) -> "CrammerSingerProblem":
        """The problem in which these fixed terms are added to the scores."""
        return replace(self, offsets=offsets)


Problem = LinearProblem | CrammerSingerProblem
