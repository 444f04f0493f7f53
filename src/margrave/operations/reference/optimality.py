"""How far coefficients are from minimising ½ βᵀ(K + ridge)β + linearᵀβ in a box, with fixed sums."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Vector
from margrave.solvers.certificate import Certificate


@dataclass(frozen=True)
class Group:
    """Coefficients whose sum is fixed, with the objective's gradient at them.

    `rounding` is the relative distance within which a coefficient is at its bound, and a sum is met. `leeway`
    is the rounding that all of the gradient has in common, which cannot be held against a multiplier.
    """

    coefficients: Vector
    gradient: Vector
    lower: Vector
    upper: Vector
    total: float
    rounding: float
    leeway: float = 0.0
    # For a squared loss: each coefficient's term on the diagonal, which `gradient` includes.
    ridge: Vector | None = None

    def extremes(self) -> tuple[float, float]:
        """The highest gradient that can fall and the lowest that can rise, in order of size.

        At the optimum the group's multiplier lies between the two.
        """
        low, high = sorted(self._falling_and_rising())
        return low, high

    def excused(self, multiplier: float) -> float:
        """The multiplier, moved towards where it should be by no more than the leeway."""
        wanted = np.clip(multiplier, *self.extremes())
        return float(np.clip(wanted, multiplier - self.leeway, multiplier + self.leeway))

    def violation(self, multiplier: float) -> float:
        """LIBSVM's stopping measure, or the multiplier's distance from where it should be if that is more."""
        falling, rising = self._falling_and_rising()
        low, high = self.extremes()
        return abs(float(np.max([0.0, falling - rising, low - multiplier, multiplier - high])))

    def gap(self, multiplier: float) -> float:
        reduced = self.gradient - multiplier
        if self.ridge is not None:
            step = self.coefficients - np.clip(self.coefficients - reduced / self.ridge, self.lower, self.upper)
            return float(step @ (reduced - self.ridge * step / 2))
        room = np.where(reduced > 0, self.coefficients - self.lower, self.upper - self.coefficients)
        nonzero = reduced != 0  # Zero times an infinite bound counts as zero.
        return float(np.abs(reduced[nonzero]) @ np.maximum(room[nonzero], 0))

    def infeasibility(self) -> float:
        """The worst breach of a bound or of the sum, relative to the coefficients' size."""
        sizes = np.abs(self.coefficients)
        excess = np.abs(self.coefficients - np.clip(self.coefficients, self.lower, self.upper))
        shortfall = abs(self.coefficients.sum() - self.total)
        of_bounds = np.max(excess[excess != 0] / sizes[excess != 0], initial=0.0)
        return float(np.maximum(of_bounds, shortfall and shortfall / max(sizes.sum(), abs(self.total))))

    def _falling_and_rising(self) -> tuple[float, float]:
        inside = 1 - self.rounding  # Every box has zero at one end, so scaling moves the other end inwards.
        can_fall, can_rise = self.coefficients > self.lower * inside, self.coefficients < self.upper * inside
        falling = np.max(self.gradient[can_fall], initial=-np.inf)
        return float(falling), float(np.min(self.gradient[can_rise], initial=np.inf))


def certify(groups: Sequence[Group], multipliers: Sequence[float], objective: float, tol: float) -> Certificate:
    """The certificate of one problem, given the multiplier that the model implies for each group."""
    pairs = [(group, group.excused(multiplier)) for group, multiplier in zip(groups, multipliers, strict=True)]
    violation = float(np.max([group.violation(multiplier) for group, multiplier in pairs]))
    breaches = [breach for group in groups if not (breach := group.infeasibility()) <= group.rounding]
    if breaches:
        return Certificate(float(np.max([violation, *breaches])), np.inf, float(objective), converged=False)
    gap = sum(group.gap(multiplier) for group, multiplier in pairs)
    return Certificate(violation, gap, float(objective), converged=bool(violation <= tol))
