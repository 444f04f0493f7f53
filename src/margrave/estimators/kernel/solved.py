"""What a kernel fit finds, held as arrays with an entry for each binary problem, as there may be very many."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from margrave.arrays import Vector
from margrave.models.warm_start import Start
from margrave.problems.merging import Coefficients
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.solution import Solution


@dataclass(frozen=True)
class Outcome:
    """A solution in the scale that the estimator reports, with its intercept and the bound at unit weight."""

    solution: Solution
    intercept: float
    cost: float
    # What ‖w‖ divides to give the width of the margin.
    margin: float


@dataclass(frozen=True)
class Solved:
    """The outcomes of a fit. `status` is that of the problem furthest from its optimum."""

    start: Start
    intercepts: Vector
    margins: Vector
    steps: Vector
    certificate: Certificate
    status: Status
    # The methods that any of the problems used.
    route: tuple[Route, ...]
    # For the problems that have them, the `Solution.weights`.
    weights: dict[int, Vector] = field(default_factory=dict)

    @staticmethod
    def of(outcomes: Sequence[Outcome]) -> "Solved":
        solutions = [outcome.solution for outcome in outcomes]
        problems = np.arange(len(solutions)).repeat([len(one.support) for one in solutions])
        rows = np.concatenate([one.support for one in solutions])
        coefficients = Coefficients(problems, rows, np.concatenate([one.coefficients for one in solutions]))
        numbers = [
            (one.cost, found.quadratic, found.certificate.objective, one.intercept, one.margin, found.steps)
            for one, found in zip(outcomes, solutions, strict=True)
        ]
        costs, quadratics, objectives, intercepts, margins, steps = np.array(numbers, np.float64).T.copy()
        worst = max(solutions, key=lambda one: one.certificate.kkt_violation)
        start = Start(coefficients, costs, quadratics, objectives, worst.screening_margins)
        certificate = Certificate.combine([one.certificate for one in solutions])
        weights = {problem: one.weights for problem, one in enumerate(solutions) if one.weights is not None}
        route = tuple(dict.fromkeys(method for one in solutions for method in one.route))
        return Solved(start, intercepts, margins, steps, certificate, worst.status, route, weights)
