"""The answer to a dual problem, and its certificate."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.smo.bookkeeping import average_free, measure
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.subproblem import Subproblem

# A screening margin is kept in a byte, whose unit is this share of the SVM's margin.
SCREENING_UNIT = 1 / 64


@dataclass(frozen=True)
class Solution:
    """The coefficients that a solver reached, with what a model needs to know about them."""

    # The rows with a coefficient, and those coefficients: for a row with two variables, their sum.
    support: Indices
    coefficients: Vector
    multipliers: Vector
    # βᵀKβ, which is ‖w‖², and the probable float64 error in Kβ.
    quadratic: float
    noise: float
    certificate: Certificate
    steps: int
    status: Status
    # If it was asked for: for each row with no coefficient, how far outside the margin it lies at the least.
    screening_margins: Array | None = None
    # The linear kernel's w, where the coefficients have too few digits to give it.
    weights: Vector | None = None
    # The methods that found it, in order.
    route: tuple[Route, ...] = ()

    def divided_by(self, margin: float, tol: float) -> "Solution":
        """The same solution in units of `margin`."""
        old = self.certificate
        # A thin margin magnifies the rounding. Where that passes `tol`, a smaller violation proves nothing.
        violation = max(old.kkt_violation, self.noise if self.noise > tol * margin else 0.0) / margin
        certificate = Certificate(violation, old.duality_gap / margin**2, old.objective / margin**2, violation <= tol)
        return replace(
            self,
            coefficients=self.coefficients / margin,
            multipliers=self.multipliers / margin,
            quadratic=self.quadratic / margin**2,
            noise=self.noise / margin,
            certificate=certificate,
            weights=None if self.weights is None else self.weights / margin,
        )


def ridge_rescaling(quadratic: float, objective: float, ratio: float) -> float:
    """The multiple of an optimum under a squared loss that is best once C has been multiplied by `ratio`."""
    both = -2 * objective  # At the optimum this is βᵀ(K + ridge)β, of which the ridge's part is divided by `ratio`.
    return both / (quadratic + (both - quadratic) / ratio) if 0 <= quadratic < both and 0 < ratio < inf else 1.0


def in_bytes(margins: Vector) -> Array:
    """Rounded down to whole units."""
    return np.clip(np.nan_to_num(margins) / SCREENING_UNIT, 0, 255).astype(np.uint8)


def with_screening_margins(solution: Solution, dual: Dual, problem: Subproblem, error: Vector, size: int) -> Solution:
    """For a soft-margin problem, whose gradient is off by no more than `error`. The kernel matrix has `size` rows."""
    margins, own = np.zeros(size, np.uint8), slice(problem.count)
    outside = dual.linear * (solution.multipliers[0] - problem.gradient[own]) - error[own]
    margins[dual.rows] = in_bytes(np.where(problem.beta[own] == 0, outside, 0.0))
    return replace(solution, screening_margins=margins)


def conclude(
    dual: Dual,
    problem: Subproblem,
    tol: float,
    noise: float,
    steps: int,
    status: Status,
    multipliers: Vector | None = None,
) -> Solution:
    """Certify `problem`, whose gradient is exact for the support vectors and near the multipliers."""
    violation, _ = problem.kkt_violation()
    if multipliers is None:
        average_free(problem.state, multipliers := problem.middle.copy())
    if dual.encloses:
        # Rows on the boundary count as inside, so only those at their bound can be out: at most ν of them.
        leeway = 64 * noise + 1e-6 * tol * min(abs(multipliers[0]), 1.0)
        if violation <= tol:
            leeway = min(leeway, (tol - violation) / 2)
        multipliers = np.minimum(multipliers, problem.low - leeway)
        if noise > tol:  # The threshold grows with the kernel's values, and its last digit may be past `tol`.
            violation = max(violation, noise)

    # Under infinite bounds any breach of a constraint would make the gap infinite. A tube's is then taken
    # at the least C that has the same solution; a margin is scaled up until it meets every constraint.
    hard = dual.hard
    limit = float(np.abs(problem.beta).max()) if hard else inf
    quadratic, separable, gap = measure(problem.state, dual.linear, multipliers, limit)
    objective = quadratic / 2 + separable
    if hard and (dual.linear * np.sign(dual.upper + dual.lower) < 0).all():
        met = float((1 - (problem.gradient[: problem.count] - multipliers[0]) / dual.linear).min())
        gap = quadratic / (2 * met**2) + objective if met > 0 else inf
    certificate = Certificate(violation, max(gap, 0.0), objective, violation <= tol)
    return Solution(*problem.net(problem.beta), multipliers, quadratic, noise, certificate, steps, status)
