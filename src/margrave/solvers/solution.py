"""The answer to a dual problem, and its certificate."""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.subproblem import Subproblem


@dataclass(frozen=True)
class Solution:
    """The coefficients that a solver reached, with what a model needs to know about them."""

    # The rows with a coefficient, and those coefficients: for a row with two variables, their sum.
    support: Indices
    coefficients: Vector
    multipliers: Vector
    # βᵀKβ, which is ‖w‖², and the likely float64 error in Kβ.
    quadratic: float
    noise: float
    certificate: Certificate
    steps: int
    status: Status

    def divided_by(self, margin: float, tol: float) -> "Solution":
        """The same solution in units of `margin`."""
        old = self.certificate
        violation = old.kkt_violation / margin
        certificate = Certificate(violation, old.duality_gap / margin**2, old.objective / margin**2, violation <= tol)
        return replace(
            self,
            coefficients=self.coefficients / margin,
            multipliers=self.multipliers / margin,
            quadratic=self.quadratic / margin**2,
            noise=self.noise / margin,
            certificate=certificate,
        )


def conclude(dual: Dual, problem: Subproblem, tol: float, noise: float, steps: int, status: Status) -> Solution:
    """Certify `problem`, whose gradient is exact for the support vectors and near the multipliers."""
    violation, _ = problem.survey()
    beta, gradient = problem.beta[: problem.count], problem.gradient[: problem.count]
    multipliers = problem.multipliers()
    free = (beta > dual.lower) & (beta < dual.upper)
    for group in range(len(multipliers)):
        level = gradient[free if dual.groups is None else free & (dual.groups == group)]
        if len(level):
            multipliers[group] = np.add.reduce(level) / len(level)
    if dual.encloses:
        # Rows on the boundary count as inside, so only those at their bound can be out: at most ν of them.
        leeway = 64 * noise + 1e-6 * tol * min(abs(multipliers[0]), 1.0)
        multipliers = np.minimum(multipliers, problem.low - leeway)

    support = beta.nonzero()[0]
    coefficients, linear = beta[support], dual.linear[support]
    quadratic = float(np.add.reduce(coefficients * (gradient[support] - linear)))
    objective = quadratic / 2 + float(np.add.reduce(coefficients * linear))
    reduced = gradient - (multipliers[0] if dual.groups is None else multipliers[dual.groups.astype(np.intp)])
    room = np.where(reduced > 0, dual.lower, dual.upper) - beta
    gap = _hard_gap(dual, beta, reduced, quadratic, objective) if dual.hard else -np.add.reduce(reduced * room)
    certificate = Certificate(violation, max(float(gap), 0.0), objective, violation <= tol)
    return Solution(*problem.net(problem.beta), multipliers, quadratic, noise, certificate, steps, status)


def _hard_gap(dual: Dual, beta: Vector, reduced: Vector, quadratic: float, objective: float) -> float:
    """The gap under infinite bounds, where any breach of a constraint would make the usual one infinite."""
    side = np.where(dual.upper > 0, 1.0, -1.0)
    demanded = -side * dual.linear
    if (demanded > 0).all():  # A margin: scaling the model up meets every constraint.
        met = float((1 + side * reduced / demanded).min())
        return quadratic / (2 * met**2) + objective if met > 0 else np.inf
    # A tube cannot be met by scaling, so this is the gap at the least C that has the same solution.
    limit = np.abs(beta).max()
    return float(-(reduced * (np.clip(np.where(reduced > 0, dual.lower, dual.upper), -limit, limit) - beta)).sum())
