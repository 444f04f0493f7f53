"""A feasible point of a dual problem, with its gradient and a bound on that gradient's error."""

from dataclasses import dataclass
from math import isclose

import numpy as np

from margrave.arrays import Mask, Vector
from margrave.problems.dual import Dual
from margrave.solvers.kernel.start import feasible, snapped
from margrave.solvers.kernel.subproblem import Subproblem


@dataclass(slots=True)
class Iterate:
    dual: Dual
    problem: Subproblem
    error: Vector
    # A change of the coefficients whose kernel values have yet to be added to the gradient.
    pending: Vector | None
    # The variables to solve for first, if some are known to be the likely support vectors.
    likely: Mask | None = None

    @staticmethod
    def near(dual: Dual, guess: Vector | None) -> "Iterate":
        problem = Subproblem.of(dual, feasible(dual, guess))
        at_zero = guess is None and not any(dual.sums)
        return Iterate(dual, problem, np.zeros(len(problem.rows)), None if at_zero else problem.beta)

    @property
    def beta(self) -> Vector:
        return self.problem.beta[: self.problem.count]

    def move_to(self, dual: Dual, scale: float) -> None:
        """Become a point of another problem on the same variables, with coefficients about `scale` times these.

        The kernel's term of the gradient is scaled with them, so it need not be computed again.
        """
        last, problem, own, self.dual = self.dual, self.problem, slice(self.problem.count), dual
        if last.ridge is not None:
            problem.gradient -= problem.ridge * problem.beta
        problem.gradient[own] = scale * (problem.gradient[own] - last.linear) + dual.linear
        problem.lower[own], problem.upper[own] = dual.lower, dual.upper
        problem.beta[own] = snapped(scale * problem.beta[own], dual)
        self.error *= scale
        if not isclose(scale * last.sums[0], dual.sums[0], rel_tol=1e-13):
            self.pending = -problem.beta
            problem.beta[own] = feasible(dual, problem.beta[own])
            self.pending += problem.beta
        if dual.ridge is not None:
            problem.ridge[own] = dual.ridge
            problem.gradient += problem.ridge * problem.beta
